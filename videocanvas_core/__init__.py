"""The VideoCanvas library: canvases, condition tokens and windows. It never imports ComfyUI."""

__version__ = "0.5.0"
