"""Plain NumPy and SciPy versions of the algorithms, for cross-checks."""
