"""What tells whether a fitted process can be trusted."""
