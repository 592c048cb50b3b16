"""The mathematics: NIPALS, the SVD, scaling, and the components that they give."""
