"""The VIDEO that Decode Video gives: exact for other nodes, and true in colour once it is saved."""

import os
import tempfile
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from comfy_api.latest import Input, InputImpl

from videocanvas_core.media.clips import VideoFile
from videocanvas_core.media.writer import CRF, write_playable

from .temporary_videos import TemporaryVideo, remove

CONTAINERS = {"mp4": "mp4", "mkv": "matroska", "webm": "webm"}


def as_clip(video: InputImpl.VideoFromFile) -> VideoFile:
    """With the trim and the crop that the host's nodes have noted on it. The crop has no public accessor."""
    source, (start, seconds) = video.get_stream_source(), video.get_active_trim_window()
    crop = getattr(video, "_VideoFromFile__crop", None)
    if isinstance(source, BytesIO):
        return VideoFile(source.getvalue(), "video", start, seconds, crop)
    clip = VideoFile(Path(source), Path(source).name, start, seconds, crop)
    if isinstance(video, FinishedVideo):
        clip.verify = video.temporary.ensure
    return clip


class FinishedVideo(InputImpl.VideoFromFile):
    """A lossless RGB file. The host would copy that, which few players open, or encode it as untagged BT.601."""

    temporary: TemporaryVideo

    @staticmethod
    def of(temporary: TemporaryVideo) -> "FinishedVideo":
        video = FinishedVideo(str(temporary.path))
        video.temporary = temporary
        return video

    def __getattribute__(self, name: str) -> Any:
        """The host opens the file in each of its methods, and keeps gaining more."""
        if name.startswith(("get_", "as_", "save_")):
            self.temporary.ensure()
        return super().__getattribute__(name)

    def save_to(
        self,
        path: str | BytesIO,
        format: str = "auto",
        codec: str = "auto",
        metadata: dict[str, Any] | None = None,
        bit_depth: int | None = None,
        crf: float | None = None,
        **later_options: Any,
    ) -> None:
        clip, fps = as_clip(self), float(self.get_frame_rate())
        write = partial(
            write_playable,
            frames=(rgba[:3] for rgba in clip.read(range(clip.count))),
            size=clip.size,
            fps=fps,
            sound=clip.sound and clip.sound.part(0, round(clip.count / fps * clip.sound.rate)),
        )
        suffix = "" if isinstance(path, BytesIO) else Path(path).suffix[1:].lower()
        container = CONTAINERS.get(suffix, "mp4") if format == "auto" else CONTAINERS.get(format)
        is_plain = bit_depth in (None, 8) and all(value is None for value in later_options.values())
        if container and is_plain and (codec == "auto" or (codec == "h264" and container != "webm")):
            try:
                quality = CRF if crf is None else crf
                write(path, container_format=container, h264=codec == "h264", crf=quality, metadata=metadata)
            except BaseException:
                if not isinstance(path, BytesIO):
                    remove(path)
                raise
            return
        # The host encodes all else, from a copy that is already in BT.709 and has lost nothing more.
        with tempfile.TemporaryDirectory(dir=Path(self.get_stream_source()).parent) as folder:
            write(copy := os.path.join(folder, "copy.mp4"), h264=True, crf=0)
            options = {"metadata": metadata, "bit_depth": bit_depth, "crf": CRF if crf is None else crf}
            InputImpl.VideoFromFile(copy).save_to(path, format, codec, **options, **later_options)

    def as_trimmed(self, *args: Any, **kwargs: Any) -> Input.Video | None:
        return self._like_this(super().as_trimmed(*args, **kwargs))

    def as_cropped(self, *args: Any, **kwargs: Any) -> Input.Video | None:
        return self._like_this(super().as_cropped(*args, **kwargs))

    def _like_this(self, video: Input.Video | None) -> Input.Video | None:
        """The host builds its own class from private fields, which differ between versions."""
        if video is not None and type(video) is InputImpl.VideoFromFile:
            video.__class__, video.temporary = FinishedVideo, self.temporary
        return video
