"""Radial basis function interpolation, with SciPy's interface."""
