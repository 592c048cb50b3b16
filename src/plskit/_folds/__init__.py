"""Which rows depend on each other, and the folds that respect that."""
