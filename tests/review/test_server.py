import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from benchmarks.discovery_review import reviewing, serving
from congeal.files.tables import read_text_table
from congeal.review.server import listen

LABEL = ("label", "examples", "images.npy")


def answer_of(client, **changes):
    sitting = client.post("/api/view", json={"kind": "questions"}).json()["sitting"]
    return {"sitting": sitting, "action": "answer", "rows": [0], "labels": ["x"]} | changes


def test_other_sites_and_bad_requests_change_nothing(digits):
    with reviewing(*LABEL) as session, serving(session) as client:
        assert client.base_url.host == "127.0.0.1"
        answer = answer_of(client)
        for headers in (
            {"Origin": "https://example.org"},
            {"Origin": "http://127.0.0.1"},
            {"Origin": "null"},
            {"Host": "example.org"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert client.post("/api/edit", json=answer, headers=headers).status_code == 403
            assert client.get("/", headers=headers).status_code == 403
        assert client.post("/api/edit", data={"action": "undo"}).status_code == 415
        assert client.post("/api/edit", json="x" * (1 << 20)).status_code == 413
        for changes in ({"rows": [-1]}, {"rows": [0, 1]}, {"labels": [7]}, {"sitting": "old"}):
            assert client.post("/api/edit", json=answer | changes).status_code == 400
        assert not Path("label/corrections.json").exists()
        assert client.post("/api/edit", json=answer).json()["isChange"]
        assert "frame-ancestors 'none'" in client.get("/").headers["content-security-policy"]


def test_a_port_in_use_is_named(cli, tmp_path):
    with listen(0) as taken:
        result = cli("review", tmp_path, "--port", taken.getsockname()[1])
    assert (result.exit_code, "Cannot use port" in result.output) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("ending", "status"), [("SIGKILL", -9), ("SIGINT", 0)])
def test_a_correction_outlives_the_command(cli, digits, ending, status):
    cli(*LABEL, "-o", "label")
    command = [sys.executable, "-m", "congeal", "review", "label", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[4]
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                client.post("/api/edit", json=answer_of(client)).raise_for_status()
        finally:
            process.send_signal(getattr(signal, ending))
        assert process.wait() == status
    cli(*LABEL, "-o", "label")
    assert read_text_table(Path("label/labels.csv"))["label"].iat[0] == "x"
