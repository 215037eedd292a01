"""What a render starts from: nothing, or another node's LATENT with its noise mask and guides."""

from dataclasses import dataclass, replace
from itertools import zip_longest

import torch
from torch import Tensor

from videocanvas_core.encode.streams import Stream
from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.planned_shot import PlannedShot
from videocanvas_core.plan.render_plan import PlannedWindow, RenderPlan
from videocanvas_core.take.shots import Shot
from videocanvas_core.take.take import TakePlan

from ..host.latents import Latent, Options, masked_streams, plan_of
from .encode import Conditions


@dataclass(frozen=True, eq=False)
class Start:
    """`streams` are the whole picture and any sound. `guides` are the latents that other nodes appended to it."""

    conditions: Conditions
    options: Options  # the positive conditioning's, which describe the guides
    streams: list[Stream]
    guides: Stream
    batch_index: list[int] | None

    @staticmethod
    def of(conditions: Conditions, latent: Latent | None, options: Options) -> "Start":
        plan, family = conditions.plan, conditions.backbone.family
        blank, *_ = plan.blank().values()
        latent = latent or {"samples": torch.zeros(blank.shape)}
        (video, *others), source, count = masked_streams(latent), plan_of(latent), blank.shape[2]
        guides = conditions.backbone.route.guide_latents(options, plan.timeline)
        if source and source.lead:
            video = Stream(source.own(video.latents), source.own(video.mask))
        _check_length(video.latents, plan, guides, source, is_given=bool(video.latents.any()) or bool(guides))
        draft = source.timelines[0] if source else None
        video = _without_padding(video, plan.timeline, draft)
        if len(video.latents) > 1 and len(plan.windows) > 1:
            raise CanvasError("A batch of latents must fit in one window. Queue long videos one seed at a time.")
        _, *blanks = plan.blank(len(video.latents)).values()
        if len(others) > len(blanks):
            raise CanvasError(f"The latent holds sound, which {family.name} cannot hear. Connect only its picture.")
        empty = [Stream.free(blank, family.sound.axis) for blank in blanks if family.sound]
        streams = [video.select(range(count)), *(_fitted(given, own) for own, given in zip_longest(empty, others))]
        return Start(
            conditions, options, streams, video.select(range(count, count + guides)), latent.get("batch_index")
        )

    def window(self, planned: PlannedWindow) -> list[Stream]:
        """Its part of each stream. Any guides that fall in it follow the first."""
        route, timeline = self.conditions.backbone.route, planned.setting.timeline
        first, *others = (stream.select(cut.latents) for stream, cut in zip(self.streams, planned.cuts, strict=True))
        guides = self.guides.select(route.guide_latents_in(self.options, timeline, planned.window))
        return [first.followed_by(guides), *others]


def _check_length(video: Tensor, plan: RenderPlan, guides: int, source: TakePlan | None, is_given: bool) -> None:
    timeline, family, channels, count = (
        plan.timeline,
        plan.setting.family,
        plan.timeline.grid.channels,
        plan.take.latent_count,
    )
    if video.ndim != 5 or video.shape[1] != channels:
        raise CanvasError(
            f"The latent is not a video of {family.name}. To give sound, join it to a video latent with "
            "ComfyUI's Concat AV Latent node."
        )
    shots, given = plan.take.shots, source.shots if source else [Shot(0, range(1))]
    if is_given and not (len(shots) == len(given) and all(map(Shot.begins_like, shots, given))):
        raise CanvasError(
            "The latent has other cuts or another focus than the canvas. Start from one that was sampled with the same."
        )
    own_guides = not guides and source is not None and source.latent_count == count <= video.shape[2]
    if video.shape[2] == count + guides or own_guides:
        return
    time = timeline.grid.time
    if guides:
        raise CanvasError(
            f"The conditioning holds {family.guide_node}'s guides, and the latent does not match them. Start that node "
            f"from a latent of {time.length(count)} frames, and connect its latent to the sampler."
        )
    raise CanvasError(
        f"The latent is {time.length(video.shape[2])} frames long, but the canvas needs {time.length(count)}. Change "
        f"its length, or if {family.guide_node} made it, connect that node's positive and negative too."
    )


def _without_padding(video: Stream, timeline: PlannedShot, draft: PlannedShot | None) -> Stream:
    """An upscaled draft brings its padding, enlarged. Nothing else is cropped."""
    pad, (width, height) = timeline.grid.pad, timeline.padded_size
    found = [side * timeline.grid.latent_pixels for side in video.latents.shape[:2:-1]]
    if found == [width, height]:
        return video
    # Save Latent drops the draft's canvas; it is then taken to be half the size.
    small = draft.size if draft else [max(1, round(side / 2)) for side in timeline.size]
    for have, need, before in zip(found, timeline.size, small, strict=True):
        factor = have / pad(before) if draft else 2
        if have != round(factor * pad(before)) or have < pad(need) or abs(before * factor - need) > factor:
            raise CanvasError(
                f"The latent is {found[0]}x{found[1]} px, but the canvas is sampled at {width}x{height}. Set scale on "
                "Encode Conditions to match it."
            )
    *_, rows, columns = timeline.latent_shape
    return Stream(video.latents[..., :rows, :columns], video.mask[..., :rows, :columns])


def _fitted(given: Stream | None, empty: Stream) -> Stream:
    """Sound ends with the canvas, as a clip does, and the model goes on where it ends early."""
    if given is None:
        return replace(empty, latents=empty.latents.clone(memory_format=torch.contiguous_format))
    have, need = ([side for axis, side in enumerate(s.latents.shape) if axis != empty.axis] for s in (given, empty))
    if have != need:
        raise CanvasError("The latent's sound belongs to another model. Encode it with this model's audio VAE.")
    return replace(given, axis=empty.axis).followed_by(empty).select(range(empty.latents.shape[empty.axis]))
