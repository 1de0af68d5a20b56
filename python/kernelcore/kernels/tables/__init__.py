"""How kernels read data frames and labels."""
