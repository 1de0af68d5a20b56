"""The choice and the search of the kernel for tables."""
