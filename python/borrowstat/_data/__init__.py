"""Matrices and their samples: how they are read, matched by label, and checked for scale."""
