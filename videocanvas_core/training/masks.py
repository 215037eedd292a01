"""Random regions for training conditions."""

import math
from random import Random

import torch
from torch import Tensor
from torch.nn import functional


def random_rectangle(rng: Random, width: int, height: int, least_area: float = 0.2) -> Tensor:
    """A mask [height, width] of one crop that covers `least_area` to all of the frame (paper, appendix B)."""
    area = rng.uniform(least_area, 1)
    across = area ** rng.uniform(0.25, 0.75)
    columns, rows = math.ceil(width * across), math.ceil(height * area / across)
    x, y = rng.randint(0, width - columns), rng.randint(0, height - rows)
    mask = torch.zeros(height, width)
    mask[y : y + rows, x : x + columns] = 1
    return mask


def random_blob(rng: Random, width: int, height: int) -> Tensor:
    """An irregular mask [height, width] that covers 20% to 80% of the frame."""
    knots = torch.tensor([rng.random() for _ in range(9)]).view(1, 1, 3, 3)
    field = functional.interpolate(knots, (height, width), mode="bicubic", align_corners=True)[0, 0]
    return (field > field[::4, ::4].quantile(rng.uniform(0.2, 0.8))).float()
