"""What the search of `optimise` is told about a process: its starts, samples and rivals."""
