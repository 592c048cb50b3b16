"""Vectors, and matrices of any size or storage. It knows nothing of PLS."""
