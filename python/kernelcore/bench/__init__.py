"""The benchmark: run ``python -m kernelcore.bench``."""
