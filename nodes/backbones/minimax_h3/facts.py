"""MiniMax H3, which packs text, conditions, sound and picture into one sequence."""

from videocanvas_core.encode.family import Family
from videocanvas_core.encode.stills import StillRecipe
from videocanvas_core.units.time_grids import TimeGrid, TokenGrid

H3_TIME = TimeGrid(4, chunk=5)
NATIVE_FPS = 24
SOUND_RATE = 40  # also the units a second of the time axis

# It cannot be trained: the host's fused norm-and-RoPE kernel has no backward pass.
H3 = Family(
    "MiniMax H3",
    "H3",
    ("MiniMaxH3",),
    TokenGrid(H3_TIME, latent_pixels=16, token_latents=2, channels=24),
    window=243,
    shortest=124,
    context=22,
    units_per_frame=SOUND_RATE / NATIVE_FPS,
    fps=NATIVE_FPS,
    areas=(640 * 640, 1344 * 768),
    roles=("picture", "sound", "reference", "control"),
    reference_kinds=("picture", "clip", "voice"),
    audio_vae_code=("minimax",),
    has_control_net=True,
    stills=StillRecipe(lanczos=True),
    reads={"minimax_keyframes": "H3 keyframes", "minimax_refs": "H3 references"},
    of_the_text=("minimax_token_tags",),
)
FAMILIES = (H3,)
