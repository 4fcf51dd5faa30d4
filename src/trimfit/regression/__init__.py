"""High-breakdown regression. The public names are at the top of the package."""
