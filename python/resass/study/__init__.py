"""Hash-pinned studies of conversions. See docs/studies.md."""
