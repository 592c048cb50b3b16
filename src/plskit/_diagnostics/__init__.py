"""Functions that read a fitted result: importance, distances, outliers, performance."""
