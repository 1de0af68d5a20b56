"""Turns what users pass into validated samples, targets and outputs."""
