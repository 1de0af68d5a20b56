"""The ways from a process and its observations to the evidence and a posterior."""
