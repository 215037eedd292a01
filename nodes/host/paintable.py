"""A picture as ComfyUI's mask editor can open it. That ignores a photo's orientation, and reads few formats."""

from pathlib import Path

from PIL import ExifTags, Image

from videocanvas_core.whole_files import written_whole

from .inputs import file_fingerprint, input_path, load_patch
from .output_files import listed
from .previews import pillow_image
from .temporary_videos import temporary_folder

PLAIN = (".png", ".jpg", ".jpeg", ".webp", ".bmp")
MOST_PIXELS = 50_000_000


def paintable(name: str) -> dict[str, str] | None:
    """The file itself if it can be, and else an upright copy in the temp folder. None for a clip or a sound."""
    patch, path = load_patch(name), input_path(name)
    if not (patch.has_picture and patch.is_still and path.is_file()):
        return None
    if path.suffix.lower() in PLAIN and not _is_turned(path):
        return listed(path, next((kind for kind in ("output", "temp") if name.endswith(f"[{kind}]")), "input"))
    if patch.size[0] * patch.size[1] > MOST_PIXELS:
        return None
    if not (copy := temporary_folder() / f"videocanvas_{file_fingerprint(name)[:16]}.png").exists():
        with written_whole(copy) as written:
            pillow_image(next(patch.read([0]))).save(written, "PNG", compress_level=1)
    return listed(copy, "temp")


def _is_turned(path: Path) -> bool:
    with Image.open(path) as image:
        return image.getexif().get(ExifTags.Base.Orientation, 1) != 1
