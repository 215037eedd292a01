"""From a canvas to pixels and sound, and back over a generated video."""

from .layers import compose

__all__ = ["compose"]
