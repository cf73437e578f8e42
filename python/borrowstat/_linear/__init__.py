"""Linear models for every feature, and their tests."""
