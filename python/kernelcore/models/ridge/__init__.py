"""Kernel ridge regression: exact, cross-validated and on a few centres."""
