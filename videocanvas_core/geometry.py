"""A public name of `units`. See docs/library.md."""

from .units.poses import Box

__all__ = ["Box"]
