"""The sketch model: its synthetic world, and the fast training-time twins of its two networks."""

from ...units.time_grids import TimeGrid, TokenGrid

SKETCH_GRID = TokenGrid(TimeGrid(4), latent_pixels=8, token_latents=2, channels=16)
