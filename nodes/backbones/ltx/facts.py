"""LTX's models. The stills are as in each one's image-to-video template."""

from dataclasses import replace

from videocanvas_core.encode.family import Family, Training
from videocanvas_core.encode.recipe import STOCK_RECIPE
from videocanvas_core.encode.stills import StillRecipe
from videocanvas_core.units.time_grids import TimeGrid, TokenGrid

LTX_GRID = TokenGrid(TimeGrid(8), latent_pixels=32, token_latents=1, channels=128)
GUIDE_OPTIONS = COORDINATES, ENTRIES = "keyframe_idxs", "guide_attention_entries"
GENERATED = {"generated_keyframes": "LTX's generated keyframes"}

LTX_VIDEO = Family(
    "LTX-Video",
    "LTX",
    ("LTXV",),
    LTX_GRID,
    window=257,
    shortest=97,
    context=25,
    units_per_frame=1,
    areas=(768 * 512, 1280 * 720),
    draft_scale=0.5,
    roles=("picture", "reference", "control"),
    reference_kinds=("picture",),
    control_shrink=1,
    # Lightricks' own long-video sampler shows each window one reference, a latent before its start.
    stock_recipe=replace(STOCK_RECIPE, opening_in_place=True, outside=True, ahead=False, reach=LTX_GRID.time.stride),
    stills=StillRecipe(33),  # its template has no compression, so it gets Lightricks' own
    training=Training(
        lora_layers=r"transformer_blocks\.\d+\.(attn[12]\.to_([qkv]|out\.0)|ff\.net\.(0\.proj|2))",
        marked_layer="proj_out",
        blocks="transformer_blocks",
        text_encoder="LTXV",
        known_by="patchify_proj.weight",
    ),
    reads={COORDINATES: "LTXVAddGuide's guides", **GENERATED},
    uncut=GENERATED,
    describes_latent=GUIDE_OPTIONS,
    guide_node="LTXVAddGuide",
)
LTX_2 = replace(
    LTX_VIDEO,
    name="LTX-2",
    kinds=("LTXAV",),
    window=241,
    areas=(768 * 512, 1920 * 1088),
    roles=("picture", "sound", "reference", "control"),
    reference_kinds=("picture", "voice"),
    stills=StillRecipe(33, True, "area", opening_cropped=True),
    audio_vae_code=("lightricks", "ltx"),
    splitting_node="LTXVSeparateAVLatent",
)
LTX_2_3 = replace(LTX_2, name="LTX-2.3", stills=replace(LTX_2.stills, crf=18, filter_with_sound="lanczos"))
LTX_2_5 = replace(LTX_2, name="LTX-2.5", stills=StillRecipe(18, True, "lanczos"))
FAMILIES = LTX_VIDEO, LTX_2, LTX_2_3, LTX_2_5
