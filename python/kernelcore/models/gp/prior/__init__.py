"""The mean of a prior, which is a trend. Its covariance is a source of kernel matrices."""
