"""Formulas, contrasts, the numeric model that they give, and the guards on a design."""
