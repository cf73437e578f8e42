"""Tests of sets of features."""
