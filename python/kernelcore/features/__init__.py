"""Explicit and approximate feature maps."""
