"""The native engine: arrays in, arrays out, computed by NumPy and the kernels."""
