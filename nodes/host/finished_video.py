"""The VIDEO that Decode Video gives: exact for other nodes, and true in colour once it is saved."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from fractions import Fraction
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import folder_paths
import torch
from comfy_api.latest import Input, InputImpl, Types
from torch import Tensor

from videocanvas_core.canvas.patch import Patch, each_of
from videocanvas_core.compose.warp import resized
from videocanvas_core.media.clips import VideoFile
from videocanvas_core.media.formats import CRF, INTERMEDIATE, playable
from videocanvas_core.media.writer import Video, levels, write_video
from videocanvas_core.units.frame_rates import exact_rate

from .output_files import named_output
from .temporary_videos import TemporaryVideo, temporary_folder

CONTAINERS = {"mp4": "mp4", "mkv": "matroska", "webm": "webm"}


def as_clip(video: InputImpl.VideoFromFile) -> VideoFile:
    """With the trim and the crop that the host's nodes have noted on it. The crop has no public accessor."""
    source, (start, seconds) = video.get_stream_source(), video.get_active_trim_window()
    crop = getattr(video, "_VideoFromFile__crop", None)
    if isinstance(source, BytesIO):
        return VideoFile(source.getvalue(), "video", start, seconds, crop)
    clip = VideoFile(Path(source), Path(source).name, start, seconds, crop)
    if isinstance(video, FileBackedVideo):
        clip.verify = video.temporary.ensure
    return clip


def as_video(clip: Patch) -> Video:
    """At a steady frame rate, and over black."""
    fps = float(exact_rate(clip.fps or 24))
    indices = [clip.index_at(t, fps) for t in range(clip.length(fps))]
    sound = clip.sound and clip.sound.part(0, round(len(indices) / fps * clip.sound.rate))

    def frames() -> Iterator[Tensor]:
        return (resized(rgba, *clip.size)[:3] for rgba in each_of(clip.read, indices))

    return Video(clip.size, fps, len(indices), frames, sound)


class FileBackedVideo(InputImpl.VideoFromFile):
    """A lossless RGB file, which is written when it is first needed.

    The host would copy that, which few players open, or encode it as untagged BT.601.
    """

    temporary: TemporaryVideo

    def __init__(self, temporary: TemporaryVideo, like: InputImpl.VideoFromFile | None = None) -> None:
        """With any trim and crop of another."""
        super().__init__(str(temporary.path))
        self.__dict__.update(vars(like) if like else {}, temporary=temporary)

    def __getattribute__(self, name: str) -> Any:
        """The host opens the file in each of its methods, and keeps gaining more.

        Only a call needs it: a server asks every output whether it has `get_models`.
        """
        found = super().__getattribute__(name)
        if not name.startswith(("get_", "as_", "save_")) or getattr(found, "__module__", None) == __name__:
            return found

        def with_the_file(*args: Any, **kwargs: Any) -> Any:
            self.temporary.ensure()
            return found(*args, **kwargs)

        return with_the_file

    @property
    def video(self) -> Video:
        return as_video(as_clip(self))

    def get_bit_depth(self) -> int:
        """What other nodes should save it at: few players open H.264 of more."""
        return 8

    def get_color_space(self) -> str:
        """The host's name for SDR in BT.709."""
        return "sRGB"

    def save_to(self, path: str | BytesIO, *args: Any, **kwargs: Any) -> None:
        _save(self.video, path, *args, **kwargs)

    def as_trimmed(self, *args: Any, **kwargs: Any) -> Input.Video | None:
        self.temporary.ensure()
        return self._like_this(super().as_trimmed(*args, **kwargs))

    def as_cropped(self, *args: Any, **kwargs: Any) -> Input.Video | None:
        self.temporary.ensure()
        return self._like_this(super().as_cropped(*args, **kwargs))

    def _like_this(self, video: Input.Video | None) -> Input.Video | None:
        """The host gives a video of its own class."""
        return FileBackedVideo(self.temporary, video) if type(video) is InputImpl.VideoFromFile else video


class FinishedVideo(FileBackedVideo):
    """A whole one. Its frames go straight from the decoder to whoever asks, with no file between."""

    def __init__(self, video: Video, on_saved: Callable[[list[Path]], None] = lambda _: None) -> None:
        super().__init__(TemporaryVideo(partial(write_video, form=INTERMEDIATE, video=video)))
        self.whole, self.on_saved = video, on_saved

    @property
    def video(self) -> Video:
        return self.whole

    def save_to(self, path: str | BytesIO, *args: Any, **kwargs: Any) -> None:
        super().save_to(path, *args, **kwargs)
        if not isinstance(path, BytesIO) and Path(path).is_relative_to(folder_paths.get_output_directory()):
            self.on_saved([Path(path)])

    def get_dimensions(self) -> tuple[int, int]:
        return self.whole.size

    def get_frame_count(self) -> int:
        return self.whole.count

    def get_frame_rate(self) -> Fraction:
        return exact_rate(self.whole.fps)

    def get_duration(self) -> float:
        return self.whole.count / self.whole.fps

    def get_components(self) -> Types.VideoComponents:
        """At the 16 bits that a master holds."""
        video = self.whole
        images = torch.empty(video.count, *video.size[::-1], 3)
        for image, pixels in zip(images, video.frames(), strict=True):
            image.copy_(levels(pixels, 65535).div_(65535).permute(1, 2, 0))
        audio = video.sound and {"waveform": video.sound.read()[None], "sample_rate": video.sound.rate}
        return Types.VideoComponents(images=images, frame_rate=self.get_frame_rate(), audio=audio)


def _save(
    video: Video,
    path: str | BytesIO,
    format: str = "auto",
    codec: str = "auto",
    metadata: dict[str, Any] | None = None,
    bit_depth: int | None = None,
    crf: float | None = None,
    **later_options: Any,
) -> None:
    suffix, crf = "" if isinstance(path, BytesIO) else Path(path).suffix, CRF if crf is None else crf
    container = CONTAINERS.get(suffix[1:].lower(), "mp4") if format == "auto" else CONTAINERS.get(format)
    is_plain = bit_depth in (None, 8) and all(value is None for value in later_options.values())
    with nullcontext(path) if isinstance(path, BytesIO) else named_output(Path(path)) as target:
        if container and is_plain and (codec == "auto" or (codec == "h264" and container != "webm")):
            write_video(target, playable(video.size, container, crf, h264=codec == "h264"), video, metadata)
            return
        # The host encodes all else, from a copy that is already in BT.709 and has lost nothing more.
        with tempfile.TemporaryDirectory(dir=temporary_folder()) as folder:
            write_video(copy := Path(folder, "copy.mp4"), playable(video.size, crf=0, h264=True), video)
            options = {"metadata": metadata, "bit_depth": bit_depth, "crf": crf, **later_options}
            if isinstance(target, BytesIO):
                InputImpl.VideoFromFile(str(copy)).save_to(target, format, codec, **options)
            else:  # it goes by the suffix
                InputImpl.VideoFromFile(str(copy)).save_to(f"{target}{suffix}", format, codec, **options)
                Path(f"{target}{suffix}").rename(target)
