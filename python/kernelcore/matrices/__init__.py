"""Kernel matrices behind one protocol, and the public calls that are one matrix each."""
