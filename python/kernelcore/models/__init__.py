"""Estimators. Each family has a folder, with its own solver."""
