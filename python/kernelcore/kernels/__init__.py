"""Kernels: their classes, algebra, parameters and names, and their formulas for the core."""
