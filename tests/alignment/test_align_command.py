import tracemalloc

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import congeal
from benchmarks.planted import copies, corner_errors, photograph
from congeal import Affine
from congeal.alignment import streaming
from congeal.files import aligned as files
from congeal.images import as_images
from tests.folders import contents

VIEWS, TRUTH = copies(photograph("camera"), 1, seed=0, count=12)
BYTES = (VIEWS * 200).clip(0, 255).astype(np.uint8)


@pytest.fixture(autouse=True)
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scans" / "more").mkdir(parents=True)
    for number, image in enumerate(BYTES):
        Image.fromarray(image).save(f"scans/{'more/' * (number > 9)}{number}.png")


def test_a_folder_gives_images_a_table_and_a_report(cli, tmp_path):
    Image.new("L", (64, 64), 9).save("scans/x<b>.png")
    (tmp_path / "scans" / "y.png").write_text("no picture")
    result = cli("align", "scans", "-o", "out")
    assert result.exit_code == 1
    assert "Aligned 12 of 14 images; flagged 1 blank, 1 unreadable." in result.output
    assert "Cannot read scans/y.png" in result.output

    table = pd.read_csv("out/transforms.csv", keep_default_na=False)
    assert table.status.tolist() == ["aligned"] * 12 + ["blank", "unreadable"]
    assert table.aligned.tolist()[-3:] == ["aligned/more/11.png", "aligned/x<b>.png", ""]
    found = Affine(table.loc[:11, "m00":"m12"].to_numpy().reshape(-1, 2, 3))
    assert corner_errors(found, TRUTH).max() < 0.3
    aligner = congeal.load("out/aligner.congeal")
    written = [congeal.read_image(f"out/{name}") for name in table.aligned[:13]]
    assert_array_equal(written, aligner.apply("scans")[:13])
    assert_allclose(tifffile.imread("out/mean.tif"), aligner.mean_, rtol=1e-6)
    report = (tmp_path / "out" / "report.html").read_text()
    assert report.count("<img") == 4
    assert "x&lt;b&gt;.png" in report


@pytest.mark.parametrize("channels", [(), (3,)])
def test_a_tiff_stack_comes_back_page_for_page_in_its_own_depth(cli, channels):
    stack = (np.multiply.outer(BYTES[:3], np.ones(channels)) * 200 + 1000).astype(np.uint16)
    tifffile.imwrite("stack.tif", stack, photometric="rgb" if channels else "minisblack")
    assert cli("align", "stack.tif", "-o", "out", "--motion", "rigid", "--fill", 0).exit_code == 0
    expected = congeal.Congealer("rigid", fill=0).fit_transform(stack)
    assert_array_equal(tifffile.imread("out/aligned/stack.tif"), expected, strict=True)
    assert pd.read_csv("out/transforms.csv").aligned[2] == "aligned/stack.tif#2"


def test_an_unreadable_page_keeps_its_place_and_a_mask_is_used(cli):
    stack = VIEWS.copy()
    stack[0, 0, 0] = np.nan
    stack[:, :, :20] += 5 * np.random.default_rng(0).random((64, 20))
    np.save("stack.npy", stack)
    Image.fromarray(np.tile(np.arange(64) >= 20, (64, 1))).save("mask.png")
    assert cli("align", "stack.npy", "-o", "out", "--mask", "mask.png").exit_code == 1
    assert tifffile.imread("out/aligned/stack.tif").any(axis=(1, 2)).tolist() == [0] + [1] * 11
    found = congeal.load("out/aligner.congeal").transforms_
    assert corner_errors(found[1:], TRUTH[1:]).max() < 0.5


def test_a_stack_streams(monkeypatch, tmp_path):
    monkeypatch.setattr(streaming, "SAMPLE_IMAGES", 12)
    stack = np.tile(VIEWS.repeat(2, axis=1).repeat(2, axis=2), (32, 1, 1))
    tifffile.imwrite("stack.tif", stack)
    aligner = congeal.Congealer(n_jobs=1).fit(stack[:12])  # Loading the kernels takes memory too.
    tracemalloc.start()
    images = as_images("stack.tif")
    files.write_aligned(tmp_path, images, aligner.fit(images).alignment_, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stack.nbytes / 2
    assert tifffile.imread("aligned/stack.tif").shape == stack.shape


def test_a_second_run_takes_no_results_for_inputs_and_names_stay_distinct(cli, tmp_path):
    for name in ("1.bmp", "1.JPG"):
        Image.fromarray(BYTES[1]).save(f"scans/{name}")
    cli("align", "scans", "-o", "scans/out")
    assert len(list((tmp_path / "scans/out/aligned").rglob("*.png"))) == 14
    (tmp_path / "scans" / "2.png").unlink()
    result = cli("align", "scans", "-o", "scans/out")
    assert "Aligned 13 of 13" in result.output
    assert "also holds 1 file from an earlier run" in result.output


def test_refusals_and_interruptions_leave_earlier_results_whole(cli, tmp_path, monkeypatch):
    cli("align", "scans", "-o", "out")
    before = contents(tmp_path)
    for arguments, message in [
        (["out/aligned"], "could replace the input"),
        (["scans/0.png"], "two or more"),
        (["missing.png"], "Cannot read missing.png"),
        (["scans", "--motion", "wobbly"], "motion must be one of"),
        (["scans", "--fill", "grey"], "--fill must be"),
        (["scans", "--fill", "300"], "cannot be filled"),
    ]:
        result = cli("align", *arguments, "-o", "out")
        assert (result.exit_code, message in result.output) == (2, True)

    def stopping_early(*arguments):
        yield from encode(*arguments)[:5]
        raise KeyboardInterrupt

    encode = files._warp_and_encode
    monkeypatch.setattr(files, "_warp_and_encode", stopping_early)
    assert cli("align", "scans", "-o", "out", "--motion", "rigid").exit_code == 130
    assert contents(tmp_path) == before
