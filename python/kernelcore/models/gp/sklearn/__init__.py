"""scikit-learn's two Gaussian processes, as adapters over the same parts."""
