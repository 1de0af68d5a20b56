"""Gaussian processes: a kernel, a noise model and a solver."""
