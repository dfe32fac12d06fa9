"""The edges of masks, and the distances between them. They run on the CPU, natively or on NumPy."""
