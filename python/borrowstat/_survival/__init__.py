"""Cox models, Kaplan–Meier curves and the log-rank test."""
