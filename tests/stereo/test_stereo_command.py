"""congeal stereo."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import congeal
from benchmarks.stereo_scenes import plane_pair, random_texture


@pytest.fixture
def pair(tmp_path):
    views = plane_pair(random_texture((60, 120), np.random.default_rng(0)), -3, 0.02, 0.1)[:2]
    paths = tmp_path / "<b>left.png", tmp_path / "right.png"
    for path, view in zip(paths, views, strict=True):
        Image.fromarray((30000 + 500 * view).astype(np.uint16)).save(path)
    return paths


def read_pfm(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def test_the_files_hold_what_the_library_returns(cli, pair, tmp_path):
    assert cli("stereo", *pair, "-o", tmp_path / "out").exit_code == 0
    depth = congeal.disparity(*pair)
    assert_array_equal(read_pfm(tmp_path / "out/disparity.pfm"), depth.disparity)
    assert_array_equal(read_pfm(tmp_path / "out/certainty.pfm"), depth.certainty)
    assert_array_equal(congeal.read_image(tmp_path / "out/valid.png") > 0, depth.valid)
    assert congeal.read_image(tmp_path / "out/disparity.png").ndim == 3
    assert "&lt;b&gt;left.png" in (tmp_path / "out/report.html").read_text()


def test_an_absent_layer_is_infinite_and_a_later_run_leaves_none_behind(cli, pair, tmp_path):
    arguments = "stereo", *pair, "-o", tmp_path, "--min-disparity", -8, "--max-disparity", 12
    assert "from -8 to 12" in cli(*arguments, "--layers", 2).output
    assert np.isposinf(read_pfm(tmp_path / "disparity-2.pfm")).all()
    cli(*arguments)
    assert not list(tmp_path.glob("*-2.pfm"))


def test_an_input_is_never_replaced(cli, pair, tmp_path):
    left = pair[0].rename(tmp_path / "valid.png")
    before = left.read_bytes()
    result = cli("stereo", left, pair[1], "-o", tmp_path)
    assert (result.exit_code, left.read_bytes()) == (2, before)


def test_bad_input_gets_a_message_and_writes_nothing(cli, pair, tmp_path):
    Image.new("L", (120, 60)).save(pair[1])
    result = cli("stereo", *pair, "-o", tmp_path / "out")
    assert result.exit_code == 2
    assert "right view is blank" in result.output
    assert not (tmp_path / "out").exists()
