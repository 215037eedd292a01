"""The forms in which known content may reach a model."""

from dataclasses import dataclass, replace

from ..compose.frames import Fill

TOUCHED = 1e-3
COVERED = 0.99


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's method: every frame zero-padded, encoded alone and appended whole."""

    prune: bool = False  # drop the tokens outside the coverage
    pack: bool = False  # encode runs of frames as video
    own_slots: bool = True  # without `in_place`, a packed run may lie off the target's grid to save tokens
    in_place: bool = False  # let content on the target's grid take the target's tokens
    opening_in_place: bool = False  # with `in_place`, so does a whole first frame, though lone or weak
    append: bool = True  # False where the model reads nothing but its target
    outside: bool = True  # context may sit before the window
    ahead: bool = True  # with `outside`, after it too
    reach: int | None = None  # how many frames off; by default, a window's length
    fill: Fill = "grey"
    channels: bool = False  # no tokens at all, but a control video and its mask
    whole_slots: bool = False  # the paper's ablation: round each position up to its latent

    def limited_to(self, method: str) -> "Recipe":
        """This recipe's fill with the savings that a named method allows. Each includes the ones before it."""
        if method == "whole_slots":
            return replace(self.limited_to("in_context"), whole_slots=True)
        rank = TOKEN_METHODS.index(method)
        fill = self.fill if rank else "grey"
        return replace(self, prune=rank > 0, pack=rank > 1, in_place=rank > 2, fill=fill)

    def __str__(self) -> str:
        if self.channels:
            return "channels (a control video and its mask)"
        forms = {"pruned": self.prune, "packed": self.pack, "in place": self.in_place, "whole slots": self.whole_slots}
        chosen = ", ".join(name for name, used in forms.items() if used) or "padded stills, as in the paper"
        return f"in context ({chosen}; {self.fill} fill)" if self.append else "in place only"


# For weights that only ever saw whole frames, and none outside the video. The experiment is in docs/measurements.md.
STOCK_RECIPE = Recipe(prune=True, pack=True, in_place=True, outside=False, fill="edge")
TOKEN_METHODS = ("in_context", "pruned", "packed", "in_place")
METHODS = ("auto", *TOKEN_METHODS, "channels", "whole_slots")
