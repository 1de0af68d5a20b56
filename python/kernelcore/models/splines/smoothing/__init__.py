"""Chooses one smoothing from the data. A point's shift here is its share of that one."""
