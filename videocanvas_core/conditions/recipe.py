from ..encode.recipe import Recipe

__all__ = ["Recipe"]
