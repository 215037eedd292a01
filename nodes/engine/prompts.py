"""Each window's conditioning: its text, and its share of whatever other nodes have attached."""

from collections.abc import Callable, Mapping
from typing import Any

from videocanvas_core.errors import CanvasError
from videocanvas_core.render.windows import Window

from ..backbones.base import WindowContent
from ..backbones.sketch.loading import sketch_conditioning
from .attach import Conditioning
from .encode import Conditions

OF_THE_TEXT = ("attention_mask", "minimax_token_tags")
# Only some families read these. The host would pass over them in silence.
OF_A_FAMILY = {
    "concat_latent_image": "Wan's start or end images",
    "vace_frames": "WanVaceToVideo's control video",
    "keyframe_idxs": "LTXVAddGuide's guides",
    "generated_keyframes": "LTX's generated keyframes",
    "minimax_keyframes": "H3 keyframes",
    "minimax_refs": "H3 references",
}
# These run along the video, and cannot be cut into windows.
UNCUT = {
    "control": "a ControlNet",
    "context_latents": "Wan context latents",
    "time_dim_concat": "Wan's appended frames",
    "generated_keyframes": OF_A_FAMILY["generated_keyframes"],
}


class Prompts:
    """`given` holds "positive", and a guider's other conditionings. `text`, if any, replaces the positive's.

    Whatever cannot be honoured in some window is refused on construction, before anything is sampled.
    """

    def __init__(self, conditions: Conditions, given: Mapping[str, Conditioning], text: str, clip: Any) -> None:
        if not given.get("positive"):
            raise CanvasError("This guider has no positive conditioning. Use another guider, or cfg on the sampler.")
        self.timeline, self.backbone, self.given = conditions.timeline, conditions.backbone, given
        self.text, self.clip, self.options = text if text.strip() else None, clip, given["positive"][0][1]
        self.with_pictures = clip is not None and self.backbone.shows_pictures(self.options, self.text is not None)
        self._encoded: dict[str, Conditioning] = {}
        for window in self.timeline.windows:
            self.identity(window)

    def identity(self, window: Window) -> object:
        """All that decides a window's conditioning, apart from the frames that it knows."""
        text = self._text(window)
        if text is not None and self.with_pictures:
            return self._cut(window, self.given["positive"]), self.clip, text, self.clip.tokenize(text)
        return self._cut(window, self._positive(window))

    def of(self, window: Window, known: Callable[[], WindowContent]) -> dict[str, Conditioning]:
        text = self._text(window)
        if text is None or not self.with_pictures:
            return self._cut(window, self._positive(window))
        tokens = self.backbone.tokenize(self.clip, text, known(), self.timeline.canvas.fps)
        return self._cut(window, self._replaced(self.clip.encode_from_tokens_scheduled(tokens)))

    def _text(self, window: Window) -> str | None:
        if prompt := self.timeline.prompt(window):
            return None if prompt.conditioning else prompt.text
        return self.text

    def _positive(self, window: Window) -> Conditioning:
        prompt, text = self.timeline.prompt(window), self._text(window)
        if text is None:
            return self._replaced(prompt.conditioning) if prompt else self.given["positive"]
        if text not in self._encoded:
            if self.clip is None and not self.backbone.sketch:
                whose = f"The prompt for {prompt}" if prompt else "The sampler's prompt"
                raise CanvasError(f"{whose} is text. Connect the model's text encoder to the clip input.")
            self._encoded[text] = (
                self.clip.encode_from_tokens_scheduled(self.clip.tokenize(text))
                if self.clip is not None
                else sketch_conditioning(text)
            )
        return self._replaced(self._encoded[text])

    def _replaced(self, text: Conditioning) -> Conditioning:
        """Another text, with whatever else rides on the positive conditioning."""
        kept = {name: value for name, value in self.options.items() if name not in OF_THE_TEXT}
        return [[embedding, kept | options] for embedding, options in text]

    def _cut(self, window: Window, positive: Conditioning) -> dict[str, Conditioning]:
        return {
            name: [[embedding, self._in_window(options, window)] for embedding, options in conditioning]
            for name, conditioning in {**self.given, "positive": positive}.items()
        }

    def _in_window(self, options: dict[str, Any], window: Window) -> dict[str, Any]:
        backbone, timeline = self.backbone, self.timeline
        # There is one latent for all of them.
        options = options | {name: self.options[name] for name in backbone.describes_latent if name in self.options}
        present = {name for name, value in options.items() if value is not None}
        for name in present & OF_A_FAMILY.keys() - backbone.reads:
            raise CanvasError(f"The conditioning holds {OF_A_FAMILY[name]}, which {backbone.name} cannot read.")
        cut = len(window.latents) < timeline.latent_shape[1]
        if "area" in present and (cut or timeline.canvas.placements):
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
        return options | backbone.in_window(options, timeline, window)
