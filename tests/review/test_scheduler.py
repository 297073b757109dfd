from pathlib import Path

import pytest

from benchmarks.discovery_review import reviewing

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    settings = {"n_workers": 1, "threads_per_worker": 2, "processes": False, "protocol": "tcp"}
    with distributed.LocalCluster(**settings, dashboard_address=None, host="127.0.0.1") as local:
        yield local


@pytest.mark.parametrize(
    ("command", "table"),
    [
        ("label examples images.npy", "labels.csv"),
        ("read examples page.png", "glyphs.csv"),
        ("discover page.png", "groups.csv"),
    ],
)
def test_a_rerun_on_a_scheduler_gives_the_corrected_result(
    cli, cluster, digits, text, command, table
):
    command = command.split()
    with reviewing(*command) as session:
        session.answer([2], ["x"])
    path, tasks = Path(command[0], table), cluster.scheduler.n_tasks
    reviewed = path.read_text()
    path.unlink()
    result = cli(*command, "-o", command[0], "--scheduler", cluster.scheduler_address)
    assert result.exit_code == 0
    assert cluster.scheduler.n_tasks > tasks
    assert path.read_text() == reviewed
