"""The sketch model is a small Wan, with a grid and a VAE of the same shape, and a few words for prompts."""

from dataclasses import replace

from ..wan.facts import TEXT_TO_VIDEO, TRAINING
from .loading import SKETCH_KEY, TRANSFORMER, WEIGHTS, load_sketch, sketch_conditioning

SKETCH = replace(
    TEXT_TO_VIDEO,
    name="the sketch model",
    window=33,
    shortest=17,
    sides=(48, 80),
    areas=(64 * 64, 80 * 80),
    file_mark=SKETCH_KEY,
    own_text=sketch_conditioning,
    training=replace(
        TRAINING,
        side=64,
        is_small=True,
        weights=WEIGHTS / TRANSFORMER,
        loader="VideoCanvasSketchModel",
        own_vae=lambda: load_sketch()[1],
    ),
)
FAMILIES = (SKETCH,)
