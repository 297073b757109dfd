import os

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from benchmarks.data import DATA
from congeal.cli import app

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    if not DATA.is_dir():
        pytest.skip(f"the public data sets are not in {DATA}")
    return DATA


@pytest.fixture(scope="module")
def cluster():
    """Two Dask worker processes on loopback."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers:
        yield workers


@pytest.fixture
def die_once(tmp_path):
    """For `map_blocks`: ends the first worker to reach block `at`, and leaves a file "died"."""
    marker = tmp_path / "died"

    def pass_on(block, at, block_id=None):
        if block_id[0] == at and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    return pass_on


@pytest.fixture
def cli():
    """Run a command in this process. An unexpected exception fails the test."""

    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    return run
