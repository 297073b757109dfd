"""Dask arrays and a scheduler give the answers of one machine."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from benchmarks.planted import copies, photograph
from congeal import Congealer
from congeal.alignment import streaming
from congeal.images import as_images
from congeal.sample import load_digits

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

ROUNDING = 2e-3  # A kernel rounds differently when it is loaded than when it is first compiled.
VIEWS = copies(photograph("camera"), 1.5, seed=0, count=60)[0][:, :48]
VIEWS[7] = 0
DIGITS = load_digits()[0][load_digits()[1] == 5][:60]


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """So that most of the images are aligned where their blocks lie."""
    monkeypatch.setattr(streaming, "SAMPLE_IMAGES", 20)


def uneven(array):
    return da.from_array(array, ((1, 0, 40, 19), 20, 17))


def of_unknown_length(array):
    padded = da.from_array(np.concatenate([array[:25], array]), (25, -1, 20))
    return padded[da.arange(len(padded), chunks=25) >= 25]


def check_same(images, lazy, mask=None, lazy_mask=None):
    here, there = Congealer().fit(images, mask=mask), Congealer().fit(lazy, mask=lazy_mask)
    assert_allclose(there.transforms_.matrix, here.transforms_.matrix, atol=ROUNDING)
    assert_array_equal(there.status_, here.status_)
    assert_allclose(there.mean_, here.mean_, atol=1e-3 * images.max())
    aligned = there.transform(lazy)
    assert isinstance(aligned, da.Array)
    assert_array_equal(aligned.compute(), there.apply(images), strict=True)


@pytest.mark.parametrize("chunking", [uneven, of_unknown_length])
@pytest.mark.parametrize("images", [VIEWS, DIGITS], ids=["copies", "digits"])
def test_any_chunking_gives_the_same_answers(images, chunking):
    check_same(images, chunking(images))


def test_masks_and_flattened_rows_may_be_lazy_too():
    masks = np.arange(64) > np.arange(60)[:, None, None] // 4 + np.zeros((48, 1))
    check_same(VIEWS, uneven(VIEWS), masks, of_unknown_length(masks))
    check_same(VIEWS, uneven(VIEWS), masks[-1], masks[-1])
    rows, aligner = DIGITS.reshape(60, -1), Congealer(image_shape=(28, 28))
    aligned = aligner.fit_transform(da.from_array(rows, (25, 100))).compute()
    assert_array_equal(aligned, aligner.apply(rows))


def test_worker_processes_agree_even_when_one_dies(cli, cluster, die_once, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scans").mkdir()
    tifffile.imwrite("scans/stack.tif", DIGITS[:40])
    for number in range(40, 60):
        Image.fromarray(DIGITS[number]).save(f"scans/{number}.png")
    cli("align", "scans", "-o", "here")
    with distributed.Client(cluster):
        check_same(VIEWS, of_unknown_length(VIEWS).map_blocks(die_once, 2, meta=VIEWS[:0]))
    done_before = cluster.scheduler.n_tasks
    result = cli("align", "scans", "-o", "there", "--scheduler", cluster.scheduler_address)
    assert cluster.scheduler.n_tasks > done_before
    assert (tmp_path / "died").exists()
    assert result.exit_code == 0
    here, there = (pd.read_csv(f"{folder}/transforms.csv") for folder in ("here", "there"))
    pd.testing.assert_frame_equal(there, here, atol=ROUNDING)
    here, there = (np.array(list(as_images(f"{folder}/aligned"))) for folder in ("here", "there"))
    assert_allclose(there.astype(int), here, atol=1)
