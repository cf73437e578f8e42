"""The steps of a study before and after the test: preprocessing, clusters and survival."""
