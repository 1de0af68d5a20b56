"""The empirical variogram."""
