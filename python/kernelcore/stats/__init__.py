"""Densities, and tests that compare distributions."""
