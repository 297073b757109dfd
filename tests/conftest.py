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


@pytest.fixture
def cli():
    """Run a command in this process. An unexpected exception fails the test."""

    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    return run
