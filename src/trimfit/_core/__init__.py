"""Typed Cython over the C core: converts arguments, releases the GIL, raises on a status."""
