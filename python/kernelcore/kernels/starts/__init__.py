"""The values that the data suggest for the parameters of a kernel."""
