"""The public names of `encode`. See docs/library.md."""
