"""The sketch model's world: soft discs and squares over a gradient, seen by a fixed or moving camera."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor

PROMPTS = ("any", "left", "right", "up", "down")
PROMPT_WIDTH = 16
EDGE_WIDTH = 3.0
MARGIN = 12.0


def prompt_vector(prompt: str) -> Tensor:
    """The one-token text embedding [1, 1, PROMPT_WIDTH] that stands for a prompt."""
    return 4 * torch.eye(PROMPT_WIDTH)[PROMPTS.index(prompt)].view(1, 1, -1)


@dataclass(frozen=True)
class Shape:
    square: bool
    radius: float
    colour: tuple[float, ...]
    start: tuple[float, float]
    velocity: tuple[float, float]


@dataclass(frozen=True)
class Scene:
    """A clip of any length. `pan` is how far the picture moves each frame, in pixels."""

    width: int
    height: int
    base: tuple[float, ...]
    waves: tuple[tuple[float, ...], ...]  # each: x and y frequency, phase, then RGB amplitude
    shapes: tuple[Shape, ...]
    pan: tuple[float, float] = (0.0, 0.0)
    zoom: float = 1.0

    @property
    def fixed_camera(self) -> bool:
        return self.pan == (0.0, 0.0) and self.zoom == 1

    @property
    def direction(self) -> str:
        """The prompt that describes the pan."""
        dx, dy = self.pan
        if dx == dy == 0:
            return "any"
        return ("left", "right")[dx > 0] if abs(dx) > abs(dy) else ("up", "down")[dy > 0]

    def render(self, frames: Sequence[int]) -> Tensor:
        """Pixels [frame, 3, height, width] in 0..1."""
        t = torch.tensor(frames, dtype=torch.float32).view(-1, 1, 1)
        camera_t = t[:1] if self.fixed_camera else t
        x = _world_axis(self.width, self.pan[0], self.zoom, camera_t)
        y = _world_axis(self.height, self.pan[1], self.zoom, camera_t).transpose(1, 2)
        pixels = torch.tensor(self.base).view(1, 3, 1, 1)
        for fx, fy, phase, *amplitude in self.waves:
            pixels = pixels + torch.tensor(amplitude).view(3, 1, 1) * torch.sin(fx * x + fy * y + phase)[:, None]
        pixels = pixels.clamp(0, 1).expand(len(frames), -1, -1, -1).contiguous()
        for shape in self.shapes:
            dx, dy = (
                _distance(axis, start + speed * t, side, shape.radius, bounce=self.fixed_camera)
                for axis, start, speed, side in zip(
                    (x, y), shape.start, shape.velocity, (self.width, self.height), strict=True
                )
            )
            distance = torch.maximum(dx, dy) * 1.12 if shape.square else (dx * dx + dy * dy).sqrt_()
            alpha = ((shape.radius - distance) / EDGE_WIDTH + 0.5).clamp_(0, 1)
            pixels.lerp_(torch.tensor(shape.colour).view(1, 3, 1, 1), alpha[:, None])
        return pixels


def _world_axis(side: int, pan: float, zoom: float, t: Tensor) -> Tensor:
    return (torch.arange(side) + 0.5 - side / 2) / zoom**t + side / 2 - pan * t


def _distance(axis: Tensor, centre: Tensor, side: int, radius: float, bounce: bool) -> Tensor:
    """Shapes bounce off a fixed camera's edges; under a moving one the world repeats, so it never empties."""
    if bounce:
        room = side - 2 * radius
        return (axis - (side - radius - ((centre - radius) % (2 * room) - room).abs())).abs()
    period = side + 2 * MARGIN
    return ((axis - centre + period / 2) % period - period / 2).abs()


def _heading(rng: Random, low: float, high: float) -> tuple[float, float]:
    angle, speed = rng.uniform(0, math.tau), rng.uniform(low, high)
    return speed * math.cos(angle), speed * math.sin(angle)


def random_scene(rng: Random, width: int, height: int, moving_camera: bool = False) -> Scene:
    """Two or three shapes of radius 5 to 9 px that move 2 to 3 px a frame."""
    base = tuple(rng.uniform(0.2, 0.8) for _ in range(3))
    waves = tuple(
        (*_heading(rng, low, high), rng.uniform(0, math.tau), *(rng.uniform(-size, size) for _ in range(3)))
        for low, high, size in ((0.02, 0.04, 0.2), (0.06, 0.14, 0.06))
    )
    frozen = moving_camera and rng.random() < 0.7
    shapes: list[Shape] = []
    count = rng.randint(2, 3) + moving_camera
    while len(shapes) < count:
        colour = tuple(rng.uniform(0.05, 0.95) for _ in range(3))
        if math.dist(colour, base) > 0.35:
            radius = rng.uniform(5, 9)
            start = rng.uniform(radius, width - radius), rng.uniform(radius, height - radius)
            velocity = (0.0, 0.0) if frozen else _heading(rng, 2, 3)
            shapes.append(Shape(rng.random() < 0.5, radius, colour, start, velocity))
    if not moving_camera:
        return Scene(width, height, base, waves, tuple(shapes))
    if rng.random() < 0.3:
        return Scene(width, height, base, waves, tuple(shapes), zoom=math.exp(rng.uniform(-0.015, 0.015)))
    return Scene(width, height, base, waves, tuple(shapes), pan=_heading(rng, 0.5, 2.5))
