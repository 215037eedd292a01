"""Files as devices and editors save them.

The variants are made with the ffmpeg program, not with our reader's library.
"""

import subprocess

import numpy
import pytest
import torch
from comfy_api.latest import InputImpl
from PIL import Image, ImageCms

from videocanvas.nodes.canvas_nodes import LoadCanvasPatch, VideoCanvasPatch
from videocanvas.tests.support.cards import COLOURS, assert_card, bar, card, displayed, encode
from videocanvas_core.errors import CanvasError
from videocanvas_core.media import hdr
from videocanvas_core.media.files import open_patch


@pytest.mark.parametrize("suffix", ["mov", "mkv", "ts"])
@pytest.mark.parametrize(("transfer", "grey"), [("smpte2084", False), ("arib-std-b67", True)])
def test_hdr_is_tone_mapped(tmp_path, suffix, transfer, grey):
    """HLG is tried on greys, since zscale applies its gamma to each channel where BT.2100 applies it to luminance."""
    convert = f"zscale=tin=709:pin=709:min=gbr:rin=pc:t={transfer}:p=2020:m=2020_ncl:r=tv:npl=203"
    filters = f"{'format=gray,' * grey}format=gbrp16le,{convert},format=yuv420p10le"
    tags = f"-color_trc {transfer} -color_primaries bt2020 -colorspace bt2020nc"
    path = encode(
        tmp_path / f"hdr.{suffix}", f"-vf {filters} -c:v libx265 -x265-params log-level=0:qp=4", tags, frames=2
    )
    assert_card(open_patch(path), [[0.299 * r + 0.587 * g + 0.114 * b] * 3 for r, g, b in COLOURS] if grey else COLOURS)


@pytest.mark.parametrize("transfer", [hdr.PQ, hdr.HLG])
def test_hdr_highlights_keep_their_order_below_white(transfer):
    ramp = hdr.tone_mapped(torch.linspace(0, 1, 50).expand(3, -1), transfer)[1]
    assert ramp[0] == 0 and (ramp.diff() > 0).all() and 0.99 < ramp[-1] <= 1


@pytest.mark.parametrize(
    ("mode", "name"), [("CMYK", "a.jpg"), ("CMYK", "a.tiff"), ("P", "a.png"), ("P", "a.gif"), ("RGB", "a.bmp")]
)
def test_other_colour_modes(tmp_path, mode, name):
    image = Image.fromarray(card())
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / name)
    assert_card(open_patch(tmp_path / name))


@pytest.mark.parametrize("suffix", ["gif", "webp", "png"])
def test_an_animation_keeps_each_frames_own_delay(tmp_path, suffix):
    first, *rest = (Image.fromarray(card(frame)) for frame in range(3))
    first.save(
        path := tmp_path / f"a.{suffix}", save_all=True, append_images=rest, duration=[100, 300, 200], lossless=True
    )
    assert [bar(rgba) for rgba in displayed(open_patch(path), range(6), 10)] == [0, 1, 1, 1, 2, 2]


def test_pixels_that_are_not_square(tmp_path):
    assert_card(open_patch(encode(tmp_path / "a.mp4", "-vf scale=48:64,setsar=2 -pix_fmt yuv420p", frames=2)))


def test_a_clip_of_10_bits_with_alpha(tmp_path):
    path = encode(tmp_path / "a.mov", "-c:v prores_ks -profile:v 4444 -pix_fmt yuva444p10le", frames=2, alpha=True)
    assert_card(open_patch(path), transparent=3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientations(tmp_path, orientation, suffix):
    upright, across = card(), card().swapaxes(0, 1)
    stored = [
        upright,
        upright[:, ::-1],
        upright[::-1, ::-1],
        upright[::-1],
        across,
        across[::-1],
        across[::-1, ::-1],
        across[:, ::-1],
    ]
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored[orientation - 1]).save(path := tmp_path / f"photo.{suffix}", exif=exif)
    assert_card(open_patch(path))


@pytest.mark.parametrize(
    ("suffix", "pixel_format"),
    [
        ("png", "gray"),
        ("png", "gray16be"),
        ("tiff", "gray16le"),
        ("pgm", "gray16be"),
        ("png", "ya8"),
        ("png", "ya16be"),
    ],
)
def test_grey(tmp_path, suffix, pixel_format):
    path = encode(tmp_path / f"grey.{suffix}", f"-pix_fmt {pixel_format}", frames=1, alpha="ya" in pixel_format)
    greys = [[0.299 * r + 0.587 * g + 0.114 * b] * 3 for r, g, b in COLOURS]
    assert_card(open_patch(path), greys, 3 if "ya" in pixel_format else None)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.png", "-pix_fmt rgba64be -frames:v 1"),
        ("a.tiff", "-frames:v 1"),
        ("a.webm", "-c:v libvpx-vp9 -pix_fmt yuva420p"),
        ("a.mov", "-c:v qtrle"),
        ("a.mkv", "-c:v ffv1"),
        ("a.apng", ""),
        ("a.tga", "-frames:v 1"),
    ],
)
def test_alpha(tmp_path, name, options):
    assert_card(open_patch(encode(tmp_path / name, options, alpha=True)), transparent=3)


@pytest.mark.parametrize(
    ("matrix", "tag"),
    [
        ("bt601", "smpte170m"),
        ("bt601", "bt470bg"),
        ("bt709", "bt709"),
        ("bt2020", "bt2020nc"),
        ("smpte240m", "smpte240m"),
    ],
)
@pytest.mark.parametrize("levels", ["tv", "pc"])
def test_colour_matrices(tmp_path, matrix, tag, levels):
    options = (
        f"-vf scale=out_color_matrix={matrix}:out_range={levels} -pix_fmt yuv420p -colorspace {tag} "
        f"-color_range {levels}"
    )
    assert_card(open_patch(encode(tmp_path / "a.mp4", options, frames=2)), tolerance=4)


@pytest.mark.parametrize(
    "matrix", [(0, 1, -1, 0), (-1, 0, 0, -1), (0, -1, 1, 0), (-1, 0, 0, 1), (1, 0, 0, -1), (0, 1, 1, 0)]
)
def test_turned_and_mirrored_clips(tmp_path, matrix):
    a, b, c, d = matrix
    data = bytearray(encode(path := tmp_path / "a.mp4", "-pix_fmt yuv420p", frames=2).read_bytes())
    at = data.index(b"tkhd") + 44
    data[at : at + 20] = (numpy.array([a, b, 0, c, d]) << 16).astype(">i4").tobytes()
    path.write_bytes(data)
    # The track's matrix takes the stored point (x, y) to (ax + cy, bx + dy).
    patch = open_patch(path)
    assert patch.size == ((64, 96) if b else (96, 64))
    for colour, (x, y) in zip(COLOURS, [(-24, -12), (24, -12), (-24, 16), (24, 16)], strict=True):
        at = patch.size[1] // 2 + b * x + d * y, patch.size[0] // 2 + a * x + c * y
        assert (displayed(patch)[0][:3, at[0], at[1]] * 255).tolist() == pytest.approx(colour, abs=6)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-g 12 -bf 3"),
        ("a.mp4", "-g 12 -x264-params open-gop=1"),
        ("a.mp4", "-output_ts_offset 7.3"),
        ("a.mkv", "-g 12 -output_ts_offset 7.3"),
        ("a.webm", "-g 12 -deadline realtime"),
        ("a.ts", "-c:v libx264 -g 12"),
        ("a.avi", "-c:v libx264 -bf 2"),
        ("a.flv", "-c:v libx264"),
    ],
)
def test_any_range_of_any_container_whatever_its_first_timestamp(tmp_path, name, options):
    patch = open_patch(encode(tmp_path / name, "-pix_fmt yuv420p", options, frames=90))
    assert (patch.count, patch.length(24)) == (90, 90)
    for frames in (range(3), range(59, 63), range(88, 90)):
        assert [bar(rgba) for rgba in displayed(patch, frames)] == [t % 30 for t in frames]


def test_a_clip_cut_without_encoding_starts_where_a_player_starts_it(tmp_path):
    whole = encode(tmp_path / "a.mp4", "-pix_fmt yuv420p")
    subprocess.run(
        ["ffmpeg", "-v", "error", "-ss", "0.25", "-i", whole, "-c", "copy", cut := tmp_path / "cut.mp4"], check=True
    )
    assert (open_patch(cut).count, bar(displayed(open_patch(cut))[0])) == (18, 6)


def test_a_title_that_is_not_utf_8(tmp_path):
    data = encode(path := tmp_path / "a.mp4", "-pix_fmt yuv420p -metadata title=cafX").read_bytes()
    path.write_bytes(data.replace(b"cafX", b"caf\xe9"))
    assert_card(open_patch(path))


def test_a_video_socket_keeps_its_trim(tmp_path):
    video = InputImpl.VideoFromFile(str(encode(tmp_path / "a.mp4", "-pix_fmt yuv420p")), start_time=0.25, duration=0.5)
    for source in (video, InputImpl.VideoFromComponents(video.get_components())):
        (patch,) = VideoCanvasPatch.execute(source).args
        assert [bar(rgba) for rgba in displayed(patch, range(patch.length(24)))] == list(range(6, 18))


def test_wrong_extensions_profiles_and_a_phones_second_picture(tmp_path):
    assert open_patch(encode(tmp_path / "a.mp4", "-pix_fmt yuv420p").rename(tmp_path / "clip.png")).count == 24
    image = Image.fromarray(card())
    image.save(
        tmp_path / "still.mp4", "JPEG", icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    )
    image.save(tmp_path / "phone.jpg", "MPO", save_all=True, append_images=[image.resize((8, 8))])
    for name in ("still.mp4", "phone.jpg"):
        assert_card(patch := open_patch(tmp_path / name))
        assert patch.is_still


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.png", "-frames:v 1"),
        ("a.jpg", "-frames:v 1"),
        ("a.gif", ""),
        ("a.mp4", ""),
        ("a.mp4", "-movflags faststart -g 1"),
        ("a.mkv", "-g 1"),
        ("a.webm", "-g 1"),
    ],
)
def test_a_truncated_file_is_named(tmp_path, name, options):
    data = encode(path := tmp_path / name, options).read_bytes()
    path.write_bytes(data[: len(data) * 2 // 3])
    with pytest.raises(CanvasError, match=f"{name} is damaged"):
        open_patch(path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(64), "damaged"),
        (b"", "damaged"),
        (b"ffconcat version 1.0\nfile other.mp4\n", "no picture, video or sound"),
        (b"P6 90000 90000 255 ", "250,000,000 pixels"),
    ],
)
def test_refused_by_name(tmp_path, data, message):
    encode(tmp_path / "other.mp4", frames=2)
    (path := tmp_path / "IMG_1.jpg").write_bytes(data)
    with pytest.raises(CanvasError, match=f"IMG_1.jpg .*{message}"):
        open_patch(path)


def test_names_resolve_only_inside_the_input_folder(input_folder):
    (input_folder / "sub").mkdir(exist_ok=True)
    for path in (input_folder / "sub" / "a.png", outside := input_folder.parent / "secret.png"):
        Image.fromarray(card()).save(path)
    assert_card(LoadCanvasPatch.execute("sub\\a.png").args[0])
    for name in ("../secret.png", "sub\\..\\..\\secret.png", str(outside), "C:\\secret.png", "../secret.png [output]"):
        assert "is not a file inside" in LoadCanvasPatch.validate_inputs(name)
        with pytest.raises(CanvasError, match="is not a file inside"):
            LoadCanvasPatch.execute(name)
    assert "gone.png is missing" in LoadCanvasPatch.validate_inputs("gone.png")


def test_a_mask_marks_what_to_keep_or_to_generate():
    mask = torch.zeros(1, 32, 48)
    mask[:, 16:, 24:] = 1
    pixels = torch.from_numpy(card())[None] / 255
    assert_card(VideoCanvasPatch.execute(pixels, mask).args[0], transparent=3)
    assert_card(VideoCanvasPatch.execute(pixels, 1 - mask, "keep").args[0], transparent=3)
