"""The recogniser and the commands on worker processes, one of which dies."""

import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from congeal import Recognizer
from congeal.cluster import connected_to
from congeal.images import ImageSet
from congeal.sample import load_digits
from tests.glyphs import save

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

DIGITS, TRUTH = load_digits()


@pytest.fixture(scope="module")
def model():
    return Recognizer().fit(DIGITS[:20], TRUTH[:20])


def test_predict_takes_any_chunking_and_unknown_row_counts(cluster, model):
    lazy = da.from_array(DIGITS[:300], ((1, 199, 100), 14, 28))
    kept = lazy[da.from_array(np.arange(300) % 3 > 0, lazy.chunks[:1])]
    with distributed.Client(cluster):
        labels, chances = da.compute(model.predict(kept), model.predict_proba(lazy))
    assert_array_equal(labels, model.predict(DIGITS[:300][np.arange(300) % 3 > 0]))
    assert_allclose(chances, model.predict_proba(DIGITS[:300]), atol=1e-3)


def test_label_gives_the_same_file_with_a_scheduler(cluster, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(300):
        save(DIGITS[number], tmp_path / "scans" / f"{number}.png")
    (tmp_path / "scans" / "bad.png").write_text("no picture")
    np.savez("examples.npz", images=DIGITS[-20:], labels=TRUTH[-20:])
    cli("label", "examples.npz", "scans", "-o", "here")
    with distributed.Client(cluster) as client, distributed.get_task_stream(client) as tasks:
        cli(
            "label",
            "examples.npz",
            "scans",
            "-o",
            "there",
            "--scheduler",
            cluster.scheduler_address,
        )
    assert len(tasks.data) >= 3
    here, there = (pd.read_csv(tmp_path / folder / "labels.csv") for folder in ("here", "there"))
    pd.testing.assert_frame_equal(here, there, atol=1e-3)


def test_a_worker_may_die_in_the_middle(cluster, model, tmp_path):
    died, digits = tmp_path / "died", DIGITS[:500]

    class Deadly:
        name = "deadly"

        def __len__(self):
            return len(digits)

        def read(self, positions):
            if 300 in positions and not died.exists():
                died.touch()
                os._exit(1)
            return digits[positions]

    with connected_to(cluster.scheduler_address):
        result = model.label(ImageSet.from_sources([Deadly()]))
    assert died.exists()
    assert_allclose(result.confidence, model.label(digits).confidence, atol=1e-3)
