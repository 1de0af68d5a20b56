"""Gaussian processes: a prior and a likelihood, an inference, a search and a posterior."""
