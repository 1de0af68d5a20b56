"""The search for the likeliest parameters of a model. It knows no parameter by its name."""
