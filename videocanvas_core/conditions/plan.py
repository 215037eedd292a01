from ..encode.pieces import Footprint, plan_pieces

__all__ = ["Footprint", "plan_pieces"]
