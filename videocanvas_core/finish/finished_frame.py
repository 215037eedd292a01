"""One frame of a result: the sources, what was generated and the overlays, put together only where need be."""

from dataclasses import dataclass

import av
import torch
from torch import Tensor

from ..compose.stack import Stack
from ..media.patching import Patcher
from ..units.bounds import Bounds
from .generated import Generated
from .overlays import Overlays
from .restore import Restorer

TILE = 384  # the side of what is put together at once for a writer


@dataclass(frozen=True, eq=False)
class FinishedFrame:
    """Without a `restorer`, the sources show only where nothing was generated."""

    sources: Stack
    generated: list[Generated]
    overlays: Overlays
    restorer: Restorer | None

    @property
    def bounds(self) -> Bounds:
        return Bounds.of(self.sources.canvas.size)

    def part(self, bounds: Bounds) -> Tensor:
        """[3, h, w]."""
        made = [(each, inside) for each in self.generated if (inside := (each.only or each.bounds).within(bounds))]
        if (top := max((n for n, (_, inside) in enumerate(made) if inside == bounds), default=-1)) >= 0:
            result = self._made(*made[top])
        else:
            source = self.sources.frame(bounds)
            result = source.rgba[:3] if source else torch.zeros(3, *bounds.size[::-1])
        result = result.clone() if made[top + 1 :] else result
        for each, inside in made[top + 1 :]:
            inside.relative_to(bounds).cut(result).copy_(self._made(each, inside))
        return self.overlays.over(result, bounds)

    def _made(self, generated: Generated, bounds: Bounds) -> Tensor:
        pixels = generated.part(bounds)
        return self.restorer(pixels, self.sources, bounds) if self.restorer else pixels

    def whole(self) -> Tensor:
        return self.part(self.bounds)

    def for_writing(self, patcher: Patcher) -> Tensor | av.VideoFrame:
        """A clip goes from its decoder to the encoder as it is, but for the parts that differ from it."""
        if self.sources.base is None:
            return self.whole()
        base, pairs = self.sources.layers[self.sources.base], self.bounds.cells_touched(2)
        # Four pixels share a colour, so all is counted in squares of two.
        plain, clip, rest = base.bounds.cells_filled(2), base.picture.decoded, [pairs]
        frame = patcher.blank()
        if plain and clip and not (base.origin[0] % 2 or base.origin[1] % 2) and (planes := clip.planes()):
            patcher.copy(frame, plain.times(2), planes, base.own(plain.times(2)))
            made = () if self.restorer else (each.bounds for each in self.generated)
            changes = *self.sources.changes, *made, *(layer.bounds for layer, _ in self.overlays.layers)
            rest = [*pairs.around(plain), *(each.cells_touched(2) for each in changes)]
        for part in rest if sum(each.area for each in rest) < pairs.area else [pairs]:
            for tile in part.tiles(TILE // 2):
                if inside := tile.times(2).within(self.bounds):
                    patcher.draw(frame, inside, self.part(inside))
        return frame
