"""What a render starts from: nothing, a draft, or another node's LATENT with its noise mask and guides."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

import torch
from torch import Tensor

from videocanvas_core.encode.streams import Stream
from videocanvas_core.errors import CanvasError
from videocanvas_core.plan.planned_shot import PlannedShot, PlannedTrack
from videocanvas_core.plan.render_plan import PlannedWindow, RenderPlan
from videocanvas_core.take.take import FinishedShot, Take

from ..host.latents import KEY, LEAD, Latent, Options, masked_streams, take_of
from .encode import Conditions


@dataclass(frozen=True, eq=False)
class Start:
    """`streams` has those of each shot that is sampled. `guides` are the latents that other nodes appended."""

    conditions: Conditions
    options: Options  # the positive conditioning's, which describe the guides
    streams: dict[PlannedShot | PlannedTrack, Stream]
    guides: Stream | None
    batch_index: list[int] | None

    @staticmethod
    def of(conditions: Conditions, latent: Latent | None, options: Options) -> "Start":
        plan, family = conditions.plan, conditions.backbone.family
        if not plan.windows:
            return Start(conditions, options, {}, None, None)
        guides, draft = conditions.backbone.route.guide_latents(options, plan.shots[0]), None
        if latent and KEY in latent:
            draft = take_of(latent)
        count = sum(shot.count for shot in (draft or plan).shots)
        nothing = torch.zeros(()).expand(1, *plan.shots[0].latent_shape._replace(latents=count))
        video, *sounds = masked_streams(latent) if latent else [Stream.free(nothing)]
        video = video.part(range(latent.get(LEAD, 0), len(video))) if latent and len(video) > count else video
        _check_length(video.latents, plan, count, guides, draft)
        if len(video.latents) > 1 and len(plan.windows) > 1:
            raise CanvasError("A batch of latents must fit in one window. Queue long videos one seed at a time.")
        if sounds and not family.sound:
            raise CanvasError(f"The latent holds sound, which {family.name} cannot hear. Connect only its picture.")
        streams = dict(_streams(plan, video if latent else None, next(iter(sounds), None), draft))
        appended = None
        if guides:
            first = draft.shots[0] if draft else None
            appended = _without_padding(video.part(range(count, count + guides)), plan.shots[0], first)
        return Start(conditions, options, streams, appended, (latent or {}).get("batch_index"))

    def window(self, planned: PlannedWindow) -> list[Stream]:
        """Its part of each stream. Any guides that fall in it follow the first."""
        shot, route = planned.shot, self.conditions.backbone.route
        first, *others = (self.streams[owner].select(own.latents) for owner, own in planned.slices.items())
        if self.guides:
            first = first.followed_by(self.guides.select(route.guide_latents_in(self.options, shot, planned.window)))
        return [first, *others]


def _streams(
    plan: RenderPlan, video: Stream | None, sound: Stream | None, draft: Take | None
) -> Iterator[tuple[PlannedShot | PlannedTrack, Stream]]:
    """Another node's `sound` is that of the whole canvas."""
    blank, grid = plan.blank(len(video.latents) if video else 1), plan.family.sound
    drafted = {(shot.start, shot.shown.start, shot.region): shot for shot in draft.shots} if draft else {}
    for shot, offset in zip(plan.shots, accumulate((shot.count for shot in plan.shots), initial=0), strict=False):
        if not shot.todo:
            continue
        if old := drafted.get((shot.start, shot.shown.start, shot.region)):
            own, given, start = old.picture, old.track.stream if old.track else None, old.start - old.sound_lead
        else:
            own, given, start = video.part(range(offset, len(video))) if video else Stream.free(blank[shot]), sound, 0
        yield shot, _without_padding(own.part(range(shot.count)), shot, old)
        if shot.track and grid:
            skipped = round((shot.track.start - start) / plan.canvas.fps * grid.rate)
            yield shot.track, _fitted(given, skipped, Stream.free(blank[shot.track], grid.axis))


def _check_length(video: Tensor, plan: RenderPlan, count: int, guides: int, draft: Take | None) -> None:
    family, time = plan.family, plan.family.grid.time
    if video.ndim != 5 or video.shape[1] != family.grid.channels:
        raise CanvasError(
            f"The latent is not a video of {family.name}. To give sound, join it to a video latent with "
            "ComfyUI's Concat AV Latent node."
        )
    if not draft and not plan.is_one_video and (guides or (any(video.stride()) and video.any())):
        raise CanvasError(
            "The latent has other cuts or another focus than the canvas. Start from one that was sampled with the same."
        )
    if video.shape[2] == count + guides or (draft and not guides):
        return
    if guides:
        raise CanvasError(
            f"The conditioning holds {family.guide_node}'s guides, and the latent does not match them. Start that node "
            f"from a latent of {time.length(count)} frames, and connect its latent to the sampler."
        )
    raise CanvasError(
        f"The latent is {time.length(video.shape[2])} frames long, but the canvas needs {time.length(count)}. Change "
        f"its length, or if {family.guide_node} made it, connect that node's positive and negative too."
    )


def _without_padding(video: Stream, shot: PlannedShot, draft: FinishedShot | None) -> Stream:
    """An upscaled draft brings its padding, enlarged. Nothing else is cropped."""
    pad, (width, height) = shot.grid.pad, shot.padded_size
    found = [side * shot.grid.latent_pixels for side in video.latents.shape[:2:-1]]
    if draft and draft.count < shot.count:
        raise CanvasError("The latent is shorter than the loop needs. Give both stages the same context.")
    if found == [width, height]:
        return video
    # Save Latent drops the draft's canvas; it is then taken to be half the size.
    small = draft.size if draft else [max(1, round(side / 2)) for side in shot.size]
    for have, need, before in zip(found, shot.size, small, strict=True):
        factor = have / pad(before) if draft else 2
        if have != round(factor * pad(before)) or have < pad(need) or abs(before * factor - need) > factor:
            raise CanvasError(
                f"The latent is {found[0]}x{found[1]} px, but the canvas is sampled at {width}x{height}. Set scale on "
                "Encode Conditions to match it."
            )
    *_, rows, columns = shot.latent_shape
    return Stream(video.latents[..., :rows, :columns], video.mask[..., :rows, :columns])


def _fitted(given: Stream | None, skipped: int, empty: Stream) -> Stream:
    """From its latent `skipped` on. The model goes on where it ends early."""
    if given is None:
        return empty
    have, need = ([side for axis, side in enumerate(s.latents.shape) if axis != empty.axis] for s in (given, empty))
    if have != need:
        raise CanvasError("The latent's sound belongs to another model. Encode it with this model's audio VAE.")
    padded = (given := replace(given, axis=empty.axis)).followed_by(empty)
    return padded.select([k if 0 <= k < len(given) else len(given) for k in range(skipped, skipped + len(empty))])
