"""Hash-pinned studies of conversions. See docs/reference/studies.md."""
