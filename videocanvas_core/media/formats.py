"""The kinds of video file that the pack writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

CRF = 18


@dataclass(frozen=True)
class Format:
    suffix: str
    container: str
    codec: str
    pixels: str
    sound_codec: str
    options: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_deep(self) -> bool:
        """Whether it holds more than 8 bits."""
        return self.pixels.endswith(("le", "be"))

    @property
    def is_rgb(self) -> bool:
        return not self.pixels.startswith("yuv")


def playable(size: tuple[int, int], container: str = "mp4", crf: float = CRF, h264: bool = False) -> Format:
    """H.264, unless that is not insisted on and the size is odd or the file WebM.

    H.264 can have an odd side only in 4:4:4, which Chromium alone plays; VP9 has no such limit.
    """
    odd, webm = bool(size[0] % 2 or size[1] % 2), container == "webm"
    # With AVX-512, x264 otherwise gives another file each time for the same frames.
    options = {"crf": f"{crf:g}", "x264-params": "cpu-independent=1"}
    # At 4K, its 40 frames of look-ahead would take over a gigabyte, and each thread a frame of its own.
    if size[0] * size[1] > 1920 * 1088:
        options["x264-params"] += ":rc-lookahead=8:sliced-threads=1"
    plain = Format(f".{container}", container, "libx264", "yuv420p", "libopus" if webm else "aac", options)
    if webm or (odd and not h264):
        # In one pass its lag gains nothing, and all that it holds is encoded at the end, where Cancel cannot stop it.
        options = {"crf": str(round(crf)), "b": "0", "cpu-used": "4", "row-mt": "1", "lag-in-frames": "0"}
        return replace(plain, codec="libvpx-vp9", options=options)
    return replace(plain, pixels="yuv444p") if odd else plain


PRORES = Format(".mov", "mov", "prores_ks", "yuv422p10le", "pcm_s24le", {"profile": "3", "vendor": "apl0"})
PRORES_4444 = replace(PRORES, pixels="yuv444p10le", options={"profile": "4", "vendor": "apl0"})
LOSSLESS = Format(".mkv", "matroska", "ffv1", "gbrp16le", "flac", {"level": "3", "g": "1"})
# Exact, with exact timestamps, and readable by ComfyUI's own nodes.
INTERMEDIATE = Format(".mp4", "mp4", "png", "rgb48be", "flac", {"compression_level": "1", "pred": "up"})

MASTERS = {"prores": PRORES, "prores_4444": PRORES_4444, "lossless": LOSSLESS}
SUFFIXES = {"mp4": ".mp4", "webm": ".webm"} | {name: master.suffix for name, master in MASTERS.items()}
