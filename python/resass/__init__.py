"""Runs the kernels that resass converted. See docs/python.md."""
