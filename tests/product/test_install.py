"""What a wheel holds, and that the core needs no extra."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.glyphs import letters

ROOT = Path(__file__).parents[2]
EXTRAS = ["dask", "distributed", "onnx", "pypdfium2", "skimage", "starlette", "torch", "uvicorn"]


def without_extras(folder, *arguments):
    """Run a command where a module in the working folder hides each extra, and fails to import."""
    for name in EXTRAS:
        (folder / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    command = [sys.executable, "-m", "congeal", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("core")
    (folder / "book.pdf").write_bytes(b"%PDF-1.4")
    np.savez(folder / "few.npz", images=letters("AB"), labels=["A", "B"])
    return folder, without_extras(folder, "demo", "-o", "out")


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    source = ROOT / "src"
    files = {
        path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {path.relative_to(source).as_posix() for path in files} <= set(archive.namelist())


def test_the_demo_needs_no_extra(demo):
    assert (demo[1].returncode, demo[1].stderr) == (0, "")


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("dask", ["label", "few.npz", "few.npz", "--scheduler", "unused"]),
        ("pdf", ["discover", "book.pdf"]),
        ("review", ["review", "out", "--no-browser"]),
        ("train", ["train", "out"]),
    ],
)
def test_a_missing_extra_is_named(demo, extra, arguments):
    done = without_extras(demo[0], *arguments)
    assert done.returncode == 2
    assert f"This needs the '{extra}' extra" in done.stderr
    assert "Traceback" not in done.stderr
