"""Wan's models."""

from dataclasses import replace

from videocanvas_core.encode.family import Family, Training
from videocanvas_core.encode.references import ReferenceRecipe
from videocanvas_core.units.time_grids import TimeGrid, TokenGrid

WAN_GRID = TokenGrid(TimeGrid(4), latent_pixels=8, token_latents=2, channels=16)
TRAINING = Training(
    # The picture's own layers in every block, and those that tell a clean token from a noisy one.
    lora_layers=r"blocks\.\d+\.((self|cross)_attn\.[qkvo]|ffn\.[02])|time_projection\.1",
    marked_layer="head.head",
    blocks="blocks",
    text_encoder="WAN",
    known_by="head.modulation",
)
TEXT_TO_VIDEO = Family(
    "Wan text-to-video",
    "Wan",
    ("WAN21",),
    WAN_GRID,
    window=81,
    shortest=49,
    context=9,
    units_per_frame=1 / WAN_GRID.time.stride,
    training=TRAINING,
    vae_code=(".wan.", "taehv"),
    uncut={"context_latents": "Wan context latents", "time_dim_concat": "Wan's appended frames"},
)
IMAGE_TO_VIDEO = replace(
    TEXT_TO_VIDEO, name="Wan image-to-video", training=None, reads={"concat_latent_image": "Wan's start or end images"}
)
VACE = replace(
    TEXT_TO_VIDEO,
    name="Wan VACE",
    kinds=("WAN21_Vace",),
    roles=("picture", "reference", "control"),
    reference_kinds=("picture",),
    references=ReferenceRecipe(
        lambda found: ["which the prompt should describe in words"] * len(found),
        lambda found, shape, _: len(found) * shape.rows * shape.columns,
    ),
    reads={"vace_frames": "WanVaceToVideo's control video"},
)
FIVE_BILLION = replace(
    TEXT_TO_VIDEO,
    name="Wan 2.2 5B",
    short_name="Wan 5B",
    kinds=("WAN22",),
    grid=replace(WAN_GRID, latent_pixels=16, channels=48),
    window=121,
)
FAMILIES = TEXT_TO_VIDEO, IMAGE_TO_VIDEO, VACE, FIVE_BILLION
