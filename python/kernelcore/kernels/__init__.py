"""The kernel classes that users write, with their algebra and their parameters."""
