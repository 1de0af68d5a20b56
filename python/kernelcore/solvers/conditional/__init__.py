"""The systems of splines, whose kernels may be only conditionally definite."""
