"""Matrices and their sample sheets."""
