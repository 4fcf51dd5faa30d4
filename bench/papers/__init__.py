"""Both papers' experiments, through the public API: python -m bench.papers"""
