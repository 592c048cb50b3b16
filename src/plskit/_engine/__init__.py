"""One fit or many: the training set, the recipe, the splits, and the routes to their models."""
