"""Fixed effects, which are projected out of the weights' constraints, the outcome model and the curve."""
