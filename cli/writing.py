"""Text and pictures that are whole under their final name."""

from pathlib import Path
from typing import Any

from PIL import Image

from videocanvas_core.whole_files import written_whole


def write_text(path: Path, text: str) -> None:
    with written_whole(path) as partial:
        partial.write_text(text, "utf-8")


def write_png(path: Path, image: Image.Image, **options: Any) -> None:
    with written_whole(path) as partial:
        image.save(partial, "PNG", **options)
