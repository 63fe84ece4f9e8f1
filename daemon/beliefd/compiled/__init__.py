"""What kernels are written with: a decorator, records passed by pointer, and lanes."""
