"""A decoder's frame as a picture: upright, cropped, and converted only where it is asked for."""

from collections.abc import Callable
from functools import cached_property, lru_cache

import av
import numpy
import torch
from av.video.reformatter import VideoReformatter
from torch import Tensor

from ..canvas.mask_filters import MASK_NOISE
from ..canvas.patch import premultiplied
from ..canvas.picture import DecodedPicture, Marks
from ..units.bounds import Bounds
from .colour import BLACK, WHITE, as_written, name_matrix, rgba_of
from .filters import filtered
from .orientation import Orientation

MARGIN = 8  # pixels converted around a part, so that its colours are interpolated as the whole frame's are
Reformatters = Callable[..., VideoReformatter]


def reformatters() -> Reformatters:
    """One for each kind of conversion, as setting one up takes longer than running it."""
    return lru_cache(16)(lambda *_: VideoReformatter())


class ClipPicture(DecodedPicture):
    """With its sides divided by `shrink`, or else only its upright `crop`."""

    def __init__(
        self,
        frame: av.VideoFrame,
        orientation: Orientation,
        crop: Bounds | None,
        shared: Reformatters,
        is_opaque: bool,
        shrink: int = 1,
    ) -> None:
        name_matrix(frame)
        self.frame, self.orientation, self.shared = frame, orientation, shared
        self.is_opaque, self.shrink = is_opaque, shrink
        self.upright = Bounds.of(orientation.size(-(-frame.width // shrink), -(-frame.height // shrink)))
        self.crop = (crop and crop.within(self.upright)) or self.upright
        self.size = self.crop.size

    def _converted(self, stored: Bounds | None, shrink: int = 1) -> Tensor:
        frame = self.frame
        if stored and stored.size != (frame.width, frame.height):
            frame = filtered(frame, "crop", "{}:{}:{}:{}:exact=1".format(*stored.size, *stored[:2]))
        return rgba_of(frame, self.shared(frame.width, frame.height, shrink), shrink).permute(2, 0, 1)

    def _as_rgba(self, channels: Tensor) -> Tensor:
        channels = self.orientation.upright(channels.permute(1, 2, 0)).permute(2, 0, 1)
        if not self.is_opaque:
            return premultiplied(channels.permute(1, 2, 0))
        if channels.is_floating_point():
            return channels
        return torch.from_numpy(numpy.divide(channels.numpy(), 255, dtype=numpy.float32, order="C"))

    def _stored(self, bounds: Bounds) -> Bounds:
        return self.orientation.stored(bounds.moved(*self.crop[:2]), self.upright.size)

    @cached_property
    def _all(self) -> Tensor:
        return self._converted(None, self.shrink)

    def part(self, bounds: Bounds) -> Tensor:
        stored, whole = self._stored(bounds), Bounds(0, 0, self.frame.width, self.frame.height)
        # Where a side is odd, its colours are stretched over it, so a part's would lie elsewhere.
        if self.shrink > 1 or whole.right % 2 or whole.bottom % 2 or stored.area > whole.area / 2:
            return self._as_rgba(stored.cut(self._all))
        read = stored.grown(MARGIN).cells_touched(MARGIN).times(MARGIN).within(whole)
        assert read
        return self._as_rgba(stored.relative_to(read).cut(self._converted(read)))

    @property
    def decoded(self) -> "ClipPicture | None":
        return self if self.is_opaque and self.shrink == 1 else None

    def shrunk(self, bounds: Bounds, step: int) -> Tensor:
        return self.part(bounds) if step == 1 else self._as_rgba(self._converted(self._stored(bounds), step))

    def brightness(self) -> Marks:
        if not (self.decoded and (planes := self.planes())):
            return super().brightness()
        span = WHITE - BLACK
        return Marks.of(planes[0], BLACK + MASK_NOISE * span).changed(lambda luma: (luma.float() - BLACK) / span)

    def planes(self) -> list[Tensor] | None:
        frame = self.frame
        if any(edge % 2 for edge in (frame.width, frame.height, *self.crop)):
            return None
        if (planes := as_written(frame, self.shared("planes"))) is None:
            return None
        crops = self.crop, *[self.crop.cells_touched(2)] * 2
        return [crop.cut(self.orientation.upright(plane)) for crop, plane in zip(crops, planes, strict=True)]
