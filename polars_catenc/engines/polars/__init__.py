"""The Polars engine. Sums for each level are small, and are handled in NumPy."""
