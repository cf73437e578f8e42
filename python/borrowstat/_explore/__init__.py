"""Looks at the samples: quality, principal components, clusters and Fisher's test."""
