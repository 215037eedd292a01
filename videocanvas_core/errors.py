"""The one error that is the artist's to fix."""


class CanvasError(ValueError):
    """Bad input. The message names the placement or file, and the way out."""
