"""The pack as it is installed, and the example in the library's page."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from PIL import Image

from videocanvas.tests.support import ROOT
from videocanvas_core import __version__
from videocanvas_core.media.files import open_patch


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A wheel built from a git URL, installed away from the checkout."""
    folder = tmp_path_factory.mktemp("installed")
    shutil.copytree(
        ROOT,
        source := folder / "source",
        ignore=shutil.ignore_patterns(".*", "node_modules", "output", "build", "*.egg-info", "__pycache__"),
    )
    for arguments in ("init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -qm test"):
        subprocess.run(["git", *arguments.split()], cwd=source, check=True)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, f"git+{source.as_uri()}"], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", folder / "site", *folder.glob("*.whl")], check=True)
    return folder


def python(installed, folder, *arguments, **variables):
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(installed / "site"), os.environ.get("PYTHONPATH", "")]),
        **variables,
    }
    return subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def test_the_wheel_adds_two_packages_and_nothing_else(installed):
    with zipfile.ZipFile(next(installed.glob("*.whl"))) as wheel:
        assert {name.partition("/")[0] for name in wheel.namelist()} == {
            "videocanvas",
            "videocanvas_core",
            f"videocanvas-{__version__}.dist-info",
        }
        assert [name for name in wheel.namelist() if name.endswith("errors.py")] == ["videocanvas_core/errors.py"]
        assert not [name for name in wheel.namelist() if {"benchmarks", "tests"} & set(name.split("/"))]


def test_the_example_renders_away_from_the_checkout(installed, tmp_path):
    assert python(installed, tmp_path, "-c", "import videocanvas; print(videocanvas.__file__)").startswith(
        str(installed)
    )
    python(installed, tmp_path, installed / "site" / "bin" / "videocanvas", "render", "--example", "-o", "out.mp4")
    assert open_patch(tmp_path / "out.mp4").count == 33 and (tmp_path / "out_sheet.png").is_file()


def test_the_librarys_documented_example_needs_no_comfyui(installed, tmp_path):
    code, printed = re.findall(r"```\w*\n(.*?)```", (ROOT / "docs" / "library.md").read_text("utf-8"), re.DOTALL)[:2]
    Image.new("RGB", (64, 64), "red").save(tmp_path / "logo.png")
    assert (
        python(installed, tmp_path, "-c", f"{code}\nimport sys; assert 'comfy' not in sys.modules", COMFYUI_PATH="")
        == printed
    )
