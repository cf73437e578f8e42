"""The steps from raw values to a matrix that can be tested."""
