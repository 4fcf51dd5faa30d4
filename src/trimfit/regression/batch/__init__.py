"""Many curves at once: on threads, from a long table, or on Dask."""
