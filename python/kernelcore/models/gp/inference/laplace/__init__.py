"""Laplace's approximation, as a layer over dense, neighbour and state-space inference."""
