"""Loading the core, and the limits, costs, progress, interruption and storage of any call."""
