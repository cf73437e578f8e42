"""Chromosomes, regions and loci."""
