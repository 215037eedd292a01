"""What the artist arranges: patches, their placements and the canvas."""

from .canvas import Canvas

__all__ = ["Canvas"]
