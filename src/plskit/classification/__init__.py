"""PLS discriminant analysis."""
