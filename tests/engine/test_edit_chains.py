"""Over any chain of edits, redos and locks: what is locked is delivered as it was, and so is an untouched shot."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest
import torch

from videocanvas.nodes.host.latents import latent_of, take_of
from videocanvas.tests.support.films import Clip, canvas_of, changed, spans
from videocanvas.tests.support.random_models import random_prompt
from videocanvas_core.errors import CanvasError
from videocanvas_core.plan import arranging, focus, regions
from videocanvas_core.take.redo import Redo
from videocanvas_core.take.take import FinishedShot
from videocanvas_core.take.take_file import TakeFile

pytestmark = pytest.mark.usefixtures("inference")
AUDIO = {"ltx2_3": "ltx_audio", "ltx2_5": "ltx_audio", "h3": "h3_audio"}
FAMILIES = ["sketch", "wan", "vace", "wan22_i2v", "wan_5b", "ltxv", "ltx2_3", "ltx2_5", "h3"]
METHODS = {"wan": "in_place", "vace": "channels", "wan_5b": "packed"}
SLOW = ("wan", "vace", "wan22_i2v", "wan_5b")  # their VAEs are
CUT_FADE = 240  # samples


def _hole(rng, clip):
    first = rng.randrange(clip.length - 3)
    x, y, last = rng.uniform(0.05, 0.85), rng.uniform(0.1, 0.8), first + rng.randint(2, 14)
    if rng.random() < 0.6:
        return {"shapes": (*clip.shapes, (x, y, 0.07, first, last))}
    return {"erasers": (*clip.erasers, (x, y, first, last - first))}


def _loses_a_hole(clip):
    return any(hole[-2] >= clip.length - 1 for hole in (*clip.shapes, *clip.erasers))


def _new_clip(rng, name):
    clip = Clip(name, rng.randint(26, 60), rng.random() < 0.5, rng.random() < 0.4, rng.random() < 0.3)
    return replace(clip, **_hole(rng, clip)) if clip.footage else clip


def _edited(rng, film):
    """A film with one edit, and the name of any shot that it is allowed to change."""
    clip = film[index := rng.randrange(len(film))]
    kinds = ["shorten", "swap", "lengthen", "reword", "cut-out", "add" if len(film) < 4 else "delete", "delete"]
    match rng.choice(kinds + ["hole", "hole", "widen"] * clip.footage):
        case "shorten":
            return changed(film, index, length=max(22, clip.length - rng.randint(1, 12))), None
        case "swap":
            return rng.sample(film, len(film)), None
        case "delete" if len(film) > 2:
            return film[:index] + film[index + 1 :], None
        case "add":
            return [*film[:index], new := _new_clip(rng, rng.randint(10, 98)), *film[index:]], new.name
        case "lengthen":
            return changed(film, index, length=min(80, clip.length + rng.randint(1, 20))), clip.name
        case "hole":
            return changed(film, index, **_hole(rng, clip)), clip.name
        case "widen" if clip.shapes:
            (x, y, radius, *times), *others = clip.shapes
            return changed(film, index, shapes=((x, y, radius * 1.5, *times), *others)), clip.name
        case "cut-out":
            held = rng.uniform(0, 0.6), rng.uniform(0, 0.3), rng.randrange(clip.length - 4), rng.randint(3, 12)
            return changed(film, index, cut_outs=(held,)), clip.name
    return changed(film, index, words=clip.words + 1), clip.name


class Chain:
    def __init__(self, p, family, audio, folder, seed):
        self.p, self.family, self.audio, self.folder, self.rng = p, family, audio, folder, Random(f"{family} {seed}")
        self.film, self.loop, self.locked = [_new_clip(self.rng, name) for name in range(3)], False, range(0)
        self.restore, self.seen = self.rng.choice(["auto", "auto", "off"]), Counter()
        self.latent = p.sample(self.conditions(self.film, self.loop), steps=1)
        self.delivered = self.deliver(self.latent)

    def words(self, number):
        return self.p.conditioning if self.family == "sketch" else random_prompt(self.family, number)

    def conditions(self, film, loop):
        canvas = canvas_of(film, self.words, loop, (96, 48) if self.family in SLOW else (192, 96))
        return self.p.encode(canvas, METHODS.get(self.family, "auto"), window=41, context=9, **self.audio)

    def deliver(self, latent):
        parts = self.p.decode(latent, self.restore, **self.audio).get_components()
        sound = parts.audio["waveform"][0] if parts.audio else torch.zeros(2, 2000 * len(parts.images))
        return parts.images, sound, (parts.audio["sample_rate"] if parts.audio else 48_000) / 24

    def assert_same(self, delivered, before, after, what):
        """But for the fade at each cut."""
        (frames, sound, step), (new_frames, new_sound, new_step) = self.delivered, delivered
        assert torch.equal(frames[before.start : before.stop], new_frames[after.start : after.stop]), f"frames {what}"
        if step == new_step:
            old, new = (
                wave[:, round(span.start * step) :][:, CUT_FADE : int(len(span) * step) - CUT_FADE]
                for wave, span in ((sound, before), (new_sound, after))
            )
            assert torch.allclose(old, new, atol=1e-6), f"sound {what}"

    def step(self, number):
        rng, film, loop, touched, redo = self.rng, self.film, self.loop, set(), ()
        length, draw = spans(film)[-1].stop, rng.random()
        if rng.random() < 0.4:
            self.locked = range(first := rng.randrange(length), min(length, first + rng.choice([0, 5, 20, 60])))
        if number == 1:  # so that even one chain moves a shot
            film, self.locked = changed(film, 0, length=film[0].length - 4), range(0)
        elif draw < 0.3:  # often right beside the lock
            first = rng.choice([rng.randrange(length), self.locked.stop % length, max(0, self.locked.start - 8)])
            redo = (range(first, min(length, first + 8)),)
            touched = {clip.name for clip, span in zip(film, spans(film), strict=True) if set(span) & set(redo[0])}
        elif draw < 0.4:
            loop = not loop
        else:
            film, name = _edited(rng, film)
            touched = {name}
        locked = range(self.locked.start, min(self.locked.stop, length, spans(film)[-1].stop))
        try:
            conditions = self.conditions(film, loop)
            request = conditions.request(take_of(self.latent), Redo(redo, (locked,)))
            latent = self.p.sample(conditions := conditions.for_request(request), number, steps=1)
        except CanvasError as error:
            assert (locked and "under a lock" in str(error)) or (redo and "nothing to redo" in str(error)), error
            self.seen["refused"] += 1
            return
        if number % 2:
            TakeFile.of(take_of(latent), lambda _: None, {}).write(path := self.folder / "a.safetensors")
            latent = latent_of(TakeFile.read(path, "a").take(lambda _: path, "a"))
        self.check(film, loop, touched, locked, conditions.plan, delivered := self.deliver(latent))
        self.film, self.loop, self.latent, self.delivered = film, loop, latent, delivered

    def check(self, film, loop, touched, locked, plan, delivered):
        before = dict(zip((clip.name for clip in self.film), spans(self.film), strict=True))
        if loop or self.loop:  # the first and the last run into each other
            touched |= {each[end].name for each in (film, self.film) for end in (0, -1)}
        if self.restore == "off":  # footage that is shortened until it has no hole shows its source again
            was_longer = (c for c in film if c.footage and c.length < len(before.get(c.name, ())))
            touched |= {c.name for c in was_longer if _loses_a_hole(c)}
        for clip, span in zip(film, spans(film), strict=True):
            if own := range(max(span.start, locked.start), min(span.stop, locked.stop)):
                self.assert_same(delivered, own, own, f"locked on {own}")
                self.seen["locked while sampling"] += bool(plan.windows)
            old = before.get(clip.name)
            # Under a lock, a shot stays where it was, and is brought up to date later.
            is_held = set(locked) & {*span, *(old or ())} and old != span
            if clip.name not in touched and not is_held and not take_of(self.latent).stale:
                assert not set(span).intersection(plan.sampled_frames), f"{clip} was sampled"
                self.assert_same(delivered, old[: len(span)], span, f"of {clip}")
                self.seen["moved" if old.start != span.start else "untouched"] += 1


@pytest.fixture
def chains(sketch, tiny, vaes, tmp_path, monkeypatch):
    """With regions that are small enough for these canvases."""
    monkeypatch.setattr(focus, "Framing", lambda canvas, _, step: regions.Framing(canvas, canvas.width**2 // 9, step))

    def run(family, seeds):
        p, seen = sketch if family == "sketch" else tiny(family), Counter()
        for seed in seeds:
            chain = Chain(p, family, {"audio_vae": vaes(AUDIO[family])} if family in AUDIO else {}, tmp_path, seed)
            for number in range(1, 8):
                chain.step(number)
            seen += chain.seen
        return seen

    return run


@pytest.mark.parametrize("family", FAMILIES)
def test_what_is_locked_or_untouched_is_delivered_as_it_was(chains, family):
    seen = chains(family, range(1 if family in SLOW else 2 if family == "h3" else 5))
    assert seen["untouched"] and seen["moved"]


@pytest.mark.parametrize("guard", ["the check of locks", "frozen latents"])
def test_the_chains_notice_a_missing_guard(chains, monkeypatch, guard):
    if guard == "frozen latents":
        monkeypatch.setattr(FinishedShot, "frozen_on", lambda *_: ())
    else:
        monkeypatch.setattr(arranging, "check_locks", lambda *_: None)
    with pytest.raises(AssertionError, match="locked on"):
        chains("sketch", range(6))
