"""How an observation depends on the latent function."""
