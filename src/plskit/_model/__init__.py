"""What a fit leaves: the decomposition, the model, its limits and its file."""
