"""The engine for NVIDIA GPUs, on CuPy. Importing any of its modules imports that."""
