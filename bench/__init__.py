"""Benchmarks and simulations. Run them from the repository root: python -m bench."""
