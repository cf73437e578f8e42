"""p-values, their adjustment, and ranked tables."""
