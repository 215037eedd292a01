"""Takes through the pack's own nodes."""

from pathlib import Path

import folder_paths

from videocanvas.nodes.host.latents import streams_of
from videocanvas.nodes.take_nodes import VideoCanvasLoadTake, VideoCanvasRedo, VideoCanvasSaveTake


def saved(latent, prefix="takes/test"):
    (file,) = VideoCanvasSaveTake.execute(latent, prefix).ui["takes"]
    return f"{file['subfolder']}/{file['filename']} [output]"


def path_of(name):
    return Path(folder_paths.get_annotated_filepath(name))


def loaded(name):
    return VideoCanvasLoadTake.execute(name).args[0]


def changed(before, after, stream=0):
    old, new = (streams_of(latent["samples"])[stream] for latent in (before, after))
    count = min(old.shape[2], new.shape[2])
    return (old[:, :, :count] != new[:, :, :count]).any(1).flatten(2).any(2)[0].nonzero().flatten().tolist()


def redone(p, conditions, latent, *args, **options):
    (again,), report = VideoCanvasRedo.execute(conditions, latent, *args, **options).args
    return p.sample(again, 5), report
