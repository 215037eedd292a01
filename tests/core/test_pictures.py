"""Stills and sequences that are unusual, but not damaged."""

import struct
import sys

import numpy
import pillow_heif
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from videocanvas.nodes.canvas_nodes import LoadCanvasPatch
from videocanvas.nodes.host.inputs import input_files
from videocanvas.tests.support.cards import assert_card, bar, card, displayed, encode, ffmpeg
from videocanvas_core.errors import CanvasError
from videocanvas_core.media.files import open_patch

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# Swapping these tags makes a profile in which the stored red shows as blue.
SWAPPED = SRGB.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def with_hole():
    pixels = numpy.dstack([card(), numpy.full((64, 96), 255, numpy.uint8)])
    pixels[32:, 48:, 3] = 0
    return Image.fromarray(pixels)


def test_large_or_broken_metadata(tmp_path):
    image, text = Image.fromarray(card()), PngImagePlugin.PngInfo()
    text.add_text("workflow", "x" * 3_000_000, zip=True)
    image.save(tmp_path / "text.png", pnginfo=text)
    image.save(tmp_path / "exif.png", exif=b"Exif\0\0not a directory")
    Image.fromarray(card()[..., ::-1]).save(tmp_path / "profile.png", icc_profile=SWAPPED + bytes(3_000_000))
    image.save(jpeg := tmp_path / "no_end.jpg", quality=95)
    jpeg.write_bytes(jpeg.read_bytes()[:-2])
    for path in tmp_path.iterdir():
        assert_card(open_patch(path))


def test_a_clip_of_pngs_with_a_profile_does_not_end_the_process(tmp_path):
    for index in range(3):
        Image.fromarray(card()).save(tmp_path / f"{index}.png", icc_profile=SRGB)
    ffmpeg("-i %d.png -c copy a.mov", tmp_path)
    for _ in range(10):
        assert_card(open_patch(tmp_path / "a.mov"))


@pytest.mark.parametrize("suffix", ["dpx", "sgi", "pcx", "qoi", "pam"])
def test_what_only_ffmpeg_opens(tmp_path, suffix):
    assert_card(open_patch(encode(tmp_path / f"a.{suffix}", frames=1)))


@pytest.mark.parametrize("depth", ["half", "float"])
def test_exr_is_linear_light_times_alpha(tmp_path, depth):
    pixels = numpy.array(with_hole(), numpy.float32) / 255
    pixels[..., :3] = ((pixels[..., :3] + 0.055) / 1.055) ** 2.4 * pixels[..., 3:]
    planes = pixels.transpose(2, 0, 1)[[1, 2, 0, 3]].tobytes()
    ffmpeg(f"-f rawvideo -pix_fmt gbrapf32le -s 96x64 -i - -format {depth} a.exr", tmp_path, planes)
    assert_card(open_patch(tmp_path / "a.exr"), transparent=3, tolerance=1)


def test_avif_alpha_also_as_early_encoders_wrote_it(tmp_path):
    with_hole().save(path := tmp_path / "a.avif", quality=95)
    assert_card(open_patch(path), transparent=3)
    data = bytearray(path.read_bytes())
    at = data.index(b"ipma") + 12
    at += 3 + data[at + 2]  # from the picture's list of properties to the alpha's, whose first is its size
    data[at + 3] = data[at + 4]
    path.write_bytes(data)
    assert_card(open_patch(path), transparent=3)


def test_an_avif_shows_only_its_clean_aperture(tmp_path):
    padded = numpy.pad(card(), ((4, 12), (20, 4), (0, 0)))
    # The profile's box is as long as an aperture's, which then takes its place.
    Image.fromarray(padded).save(path := tmp_path / "a.avif", quality=95, icc_profile=bytes(28))
    aperture = b"clap" + struct.pack(">8i", 96, 1, 64, 1, 8, 1, -4, 1)
    data = bytearray(path.read_bytes().replace(b"colrprof" + bytes(28), aperture))
    path.write_bytes(data)
    assert_card(open_patch(path))


def test_an_apngs_poster_is_no_frame(tmp_path):
    frames = [Image.fromarray(card(t)) for t in range(1, 4)]
    poster = Image.new("RGB", (96, 64))
    poster.save(path := tmp_path / "a.png", save_all=True, append_images=frames, default_image=True, duration=125)
    assert [bar(rgba) for rgba in displayed(open_patch(path), range(3), 8)] == [1, 2, 3] and open_patch(path).count == 3


def test_a_transparent_value_in_16_bit_grey(tmp_path):
    grey = numpy.full((16, 16), 30000, numpy.uint16)
    grey[8:] = 300
    Image.fromarray(grey).save(path := tmp_path / "a.png", transparency=300)
    assert displayed(open_patch(path))[0][3].sum() == 128


def test_a_panorama(tmp_path):
    Image.new("RGB", (9000, 400), "red").save(path := tmp_path / "a.jpg")
    assert open_patch(path).size == (9000, 400)


def test_heic_upright_and_the_command_that_installs_its_reader(tmp_path, monkeypatch):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = pillow_heif.from_pillow(Image.fromarray(card().swapaxes(0, 1)[::-1]))
    photo.save(path := tmp_path / "IMG_1.HEIC", quality=95, exif=exif.tobytes())
    assert_card(open_patch(path))
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(CanvasError, match="-m pip install pillow-heif"):
        open_patch(path)


def test_a_numbered_sequence_is_a_clip(input_folder):
    (folder := input_folder / "shot").mkdir()
    for t in range(4):
        Image.fromarray(card(t)).save(folder / f"a_{998 + t:03}.png")
    assert "shot/a_###.png" in input_files() and LoadCanvasPatch.validate_inputs("shot/a_###.png") is True
    for name in ("shot/a_###.png", "shot\\a_%03d.png"):
        assert [bar(rgba) for rgba in displayed(LoadCanvasPatch.execute(name).args[0], range(4))] == [0, 1, 2, 3]
    before = LoadCanvasPatch.fingerprint_inputs("shot/a_###.png")
    Image.fromarray(card(9)).save(folder / "a_1000.png")
    assert LoadCanvasPatch.fingerprint_inputs("shot/a_###.png") != before
    (folder / "a_1000.png").unlink()
    assert "no frame 1000" in LoadCanvasPatch.validate_inputs("shot/a_###.png")
