"""GWAS summary statistics, and their join."""
