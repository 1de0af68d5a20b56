"""The kinds of kernel matrix, their sources, and the public calls that are one matrix each."""
