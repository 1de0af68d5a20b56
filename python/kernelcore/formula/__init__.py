"""What a kernel computes: a typed tree with no data in it, its traits, and one fold over it."""
