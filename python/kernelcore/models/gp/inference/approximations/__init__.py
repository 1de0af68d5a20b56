"""Approximations of the covariance of noisy observations at distinct sites, in linear time."""
