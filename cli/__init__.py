"""The `videocanvas` command."""
