"""Kernels, their selection by name, and Gram matrices."""
