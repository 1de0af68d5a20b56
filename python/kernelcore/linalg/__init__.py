"""Factorisations and iterations on any matrix. Nothing here knows a model."""
