import numpy as np
import pytest
from PIL import Image

import congeal
from congeal.files.pairs import read_pairs
from congeal.operators.patterns import edges


@pytest.fixture
def folders(tmp_path):
    """Noise images, and partners that hold their horizontal differences."""
    rng = np.random.default_rng(0)
    for folder in "ab":
        (tmp_path / folder).mkdir()
    for name in ("one", "two"):
        image = rng.integers(0, 128, (90, 120), np.uint8)
        Image.fromarray(image).save(tmp_path / "a" / f"{name}.png")
        Image.fromarray(128 + image - np.roll(image, 1, 1)).save(tmp_path / "b" / f"{name}.BMP")
    return tmp_path / "a", tmp_path / "b"


def test_a_generator_gives_operators_that_measure_an_image_and_can_be_used_again(cli, tmp_path):
    edge = 128 + 60 * edges(np.array([0.6]), np.zeros(1), size=41)[0]
    Image.fromarray(edge.astype(np.uint8)).save(picture := tmp_path / "edge.png")
    first, second = tmp_path / "first", tmp_path / "second"
    result = cli("operators", "orientation", "--pairs", 10_000, "--apply", picture, "-o", first)
    assert result.exit_code == 0
    assert "fresh pairs: 0.9" in result.output
    assert "Quadrature filters" in (first / "report.html").read_text()
    maps = np.load(first / "responses.npz")
    assert maps["responses"].shape == (8, 41, 41)
    assert maps["value"][20, 20] == pytest.approx(0.6, abs=0.03)
    again = cli("operators", first / "operators.congeal", "--apply", picture, "-o", second)
    assert again.exit_code == 0
    assert np.array_equal(np.load(second / "responses.npz")["value"], maps["value"])


def test_two_folders_are_paired_by_name_and_failures_are_named(cli, folders, tmp_path):
    a, b = folders
    (a / "alone.png").write_bytes((a / "one.png").read_bytes())
    for folder in folders:
        (folder / "broken.png").write_bytes(b"not an image")
    result = cli("operators", a, b, "--features", "identity", "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert "alone.png" in result.output
    assert "broken.png" in result.output
    assert congeal.load(tmp_path / "out" / "operators.congeal").correlations_.min() > 0.999


def test_small_images_are_the_patches_whatever_their_bit_depth(tmp_path):
    pixels = np.arange(21, dtype=np.uint8).reshape(3, 7)
    for folder, image in {"a": pixels, "b": pixels.astype(np.uint16) * 257}.items():
        (tmp_path / folder).mkdir()
        Image.fromarray(image).save(tmp_path / folder / "patch.png")
    a, b, problems = read_pairs(tmp_path / "a", tmp_path / "b")
    assert a.shape == (1, 3, 7)
    assert np.allclose(a, b)
    assert not problems


def test_mistakes_get_one_line_and_write_nothing(cli, folders, tmp_path):
    a, b = folders
    (empty := tmp_path / "empty").mkdir()
    for arguments, message in [
        (["colour"], "one of orientation"),
        ([a], "two folders"),
        ([a, empty], "has the name of"),
        ([a, b, "--size", 7], "too few"),
        (["orientation", "--size", 40], "limit"),
        (["disparity", "--size", 4, "--pairs", 2000, "--apply", a / "one.png"], "2 channels"),
    ]:
        result = cli("operators", *arguments, "-o", tmp_path / "out")
        assert (result.exit_code, message in result.output) == (2, True), result.output
    assert not (tmp_path / "out").exists()
