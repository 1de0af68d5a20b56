"""The base of every model and feature map."""
