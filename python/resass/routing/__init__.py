"""Sends a framework's calls to converted kernels. See docs/reference/exec.md.

resass-exec loads this folder into any Python, under another name. So it imports nothing else of
the package.
"""
