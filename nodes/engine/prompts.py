"""Each window's conditioning: its text, and its share of whatever other nodes have attached."""

from collections.abc import Iterable, Mapping
from typing import Any

from comfy.sd import CLIP

from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.render_plan import PlannedWindow
from videocanvas_core.plan.roles.base import WindowInputs

from ..backbones.base import Loaded
from ..backbones.registry import FAMILIES
from ..host.latents import Conditioning
from .encode import Conditions

OF_THE_TEXT = {"attention_mask", *(name for family in FAMILIES for name in family.of_the_text)}
# Only some families read these. The host would pass over them in silence.
OF_A_FAMILY = {name: words for family in FAMILIES for name, words in family.reads.items()}
UNCUT = {"control": "a ControlNet"} | {name: words for family in FAMILIES for name, words in family.uncut.items()}


def runs_along_the_video(given: Iterable[Conditioning]) -> bool:
    """Whether other nodes have attached something that was made for the whole canvas."""
    names = {
        name for entries in given for _, options in entries for name, value in options.items() if value is not None
    }
    return bool(names & {"mask", "area", *OF_A_FAMILY, *UNCUT})


class Prompts:
    """`given` holds "positive", and a guider's other conditionings. `text`, if any, replaces the positive's.

    Whatever cannot be honoured in some window is refused on construction, before anything is sampled.
    """

    def __init__(
        self,
        conditions: Conditions,
        given: Mapping[str, Conditioning],
        text: str,
        clip: CLIP | None,
        sampled: Loaded,
    ) -> None:
        if not given.get("positive"):
            raise CanvasError("This guider has no positive conditioning. Use another guider, or cfg on the sampler.")
        self.given = given
        self.family, self.route = conditions.backbone.family, conditions.backbone.route
        self.text, self.clip, self.options = text if text.strip() else None, clip, given["positive"][0][1]
        self.with_pictures = clip is not None and self.route.shows_pictures(self.options, self.text is not None)
        self._encoded: dict[str, Conditioning] = {}
        self._last: tuple[object, Conditioning] = None, []
        for planned in conditions.plan.windows:
            self.route.check_window(planned, sampled, self.with_pictures and self._text(planned) is not None)
            self.identity(planned)

    def identity(self, planned: PlannedWindow) -> object:
        """All that decides a window's conditioning, apart from the frames that it knows."""
        text = self._text(planned)
        if text is not None and self.clip is not None and self.with_pictures:
            return self._cut(planned, self.given["positive"]), self.clip, text, self.clip.tokenize(text)
        return self._cut(planned, self._positive(planned))

    def of(self, planned: PlannedWindow, inputs: WindowInputs) -> dict[str, Conditioning]:
        text = self._text(planned)
        if text is None or self.clip is None or not self.with_pictures:
            return self._cut(planned, self._positive(planned))
        # Beside references, the encoder sees nothing that changes from window to window, and it is slow to load.
        key = text, planned.window.length, [reference.key for reference in planned.references]
        if not planned.references or key != self._last[0]:
            self._last = (
                key,
                self.clip.encode_from_tokens_scheduled(self.route.tokenize(self.clip, text, planned, inputs)),
            )
        return self._cut(planned, self._replaced(self._last[1]))

    def _text(self, planned: PlannedWindow) -> str | None:
        if prompt := planned.prompt:
            return None if prompt.conditioning else prompt.text
        return self.text

    def _positive(self, planned: PlannedWindow) -> Conditioning:
        prompt, text = planned.prompt, self._text(planned)
        if text is None:
            return self._replaced(prompt.conditioning) if prompt else self.given["positive"]
        if text not in self._encoded:
            if self.clip is not None:
                self._encoded[text] = self.clip.encode_from_tokens_scheduled(self.clip.tokenize(text))
            elif self.family.own_text:
                self._encoded[text] = self.family.own_text(text)
            else:
                whose = f"The prompt for {prompt}" if prompt else "The sampler's prompt"
                raise CanvasError(f"{whose} is text. Connect the model's text encoder to the clip input.")
        return self._replaced(self._encoded[text])

    def _replaced(self, text: Conditioning) -> Conditioning:
        """Another text, with whatever else rides on the positive conditioning."""
        kept = {name: value for name, value in self.options.items() if name not in OF_THE_TEXT}
        return [[embedding, kept | options] for embedding, options in text]

    def _cut(self, planned: PlannedWindow, positive: Conditioning) -> dict[str, Conditioning]:
        return {
            name: [[embedding, self._in_window(options, planned)] for embedding, options in conditioning]
            for name, conditioning in {**self.given, "positive": positive}.items()
        }

    def _in_window(self, options: dict[str, Any], planned: PlannedWindow) -> dict[str, Any]:
        family, shot, window = self.family, planned.shot, planned.window
        # There is one latent for all of them.
        options = options | {name: self.options[name] for name in family.describes_latent if name in self.options}
        present = {name for name, value in options.items() if value is not None}
        for name in present & OF_A_FAMILY.keys() - family.reads.keys():
            raise CanvasError(f"The conditioning holds {OF_A_FAMILY[name]}, which {family.name} cannot read.")
        cut = len(window.latents) < shot.count or not shot.is_whole
        if "area" in present and (cut or any(p.guides for p in shot.canvas.placements)):
            raise CanvasError(
                "The conditioning is limited to an area, which would cut up the canvas. Use Conditioning (Set Mask)."
            )
        uncut = [UNCUT[name] for name in present & UNCUT.keys()]
        uncut += ["a mask that changes over time"] if "mask" in present and options["mask"].shape[-3] > 1 else []
        if cut and uncut:
            raise CanvasError(
                f"The conditioning holds {uncut[0]}, which cannot be cut into windows. Remove it, or raise window on "
                "Encode Conditions until the canvas fits in one."
            )
        return options | dict(self.route.in_window(options, shot, window))
