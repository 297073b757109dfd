import csv
import html
import subprocess
import sys

import numpy as np
import pytest

from congeal.sample import load_digits
from tests.glyphs import letter, letters, save


def rows(folder):
    with (folder / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def labels(folder):
    return [row["label"] for row in rows(folder)]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, character in enumerate("ABCK"):
        save(letter(character), tmp_path / "flat" / f"{character}.png")
        save(letter(character), tmp_path / "nested" / character / "one.png")
        save(255 - letter(character, 30, 50, 5), tmp_path / "scans" / f"{number}.png")


def test_label_writes_a_table_and_a_page(cli, tmp_path):
    result = cli("label", "nested", "scans", "-o", "out")
    assert result.exit_code == 0
    assert "4 images: 4 accepted" in result.output
    first = rows(tmp_path / "out")[0]
    assert list(first) == ["file", "label", "confidence", "status", "runner_up", "example"]
    assert (first["file"], first["example"]) == ("scans/0.png", "nested/A/one.png")
    page = (tmp_path / "out" / "report.html").read_text()
    assert page.count("<figure") == 4
    assert "http" not in page.partition("base64")[0]


@pytest.mark.parametrize(
    "table",
    [
        "file,label\nflat/A.png,A\nflat/B.png,B\nflat/C.png,C\nflat/K.png,K\n",
        "\ufeffMy examples\r\n\r\nLabel;File\r\nA;flat\\A.png\r\nB;flat/B.png\r\n;\r\n"
        "C; flat/C.png\r\nK;flat/K.png\r\n",
    ],
)
def test_every_form_of_examples_gives_the_same_labels(cli, tmp_path, table):
    (tmp_path / "list.CSV").write_text(table, "utf-8", newline="")
    np.savez(tmp_path / "arrays.npz", images=letters("ABCK"), labels=list("ABCK"))
    assert cli("fit", "flat", "-o", "model.congeal").exit_code == 0
    for examples in ("flat", "list.CSV", "arrays.npz", "model.congeal"):
        assert cli("label", examples, "scans", "-o", examples + "-out").exit_code == 0
        assert labels(tmp_path / f"{examples}-out") == list("ABCK")


def test_a_model_never_replaces_an_image(cli, tmp_path):
    before = (tmp_path / "flat" / "A.png").read_bytes()
    assert cli("fit", "flat", "-o", "flat/A.png").exit_code == 2
    assert (tmp_path / "flat" / "A.png").read_bytes() == before


def test_a_bad_file_gets_its_own_row(cli, tmp_path):
    save(np.full((30, 30), 255, np.uint8), tmp_path / "scans" / "blank.png")
    (tmp_path / "scans" / "cut.png").write_bytes((tmp_path / "flat" / "A.png").read_bytes()[:200])
    (tmp_path / "scans" / "text.jpg").write_text("not a picture")
    result = cli("label", "flat", "scans", "missing.png", "-o", "out")
    statuses = [row["status"] for row in rows(tmp_path / "out")]
    assert statuses == ["accepted"] * 4 + ["blank"] + ["unreadable"] * 3
    assert result.exit_code == 1
    assert "4 accepted, 1 blank, 3 unreadable" in result.output
    assert "Cannot read scans/cut.png" in result.output


def test_labels_stay_text(cli, tmp_path):
    names = ["=1+1", "<b>", "007", "NA", "a", "A", 'say "é", twice']
    with (tmp_path / "list.csv").open("w", encoding="utf-8", newline="") as file:
        paths = [save(letter(c), tmp_path / "odd" / f"{c}.png") for c in "ABCDEGH"]
        csv.writer(file).writerows([("file", "label"), *zip(paths, names, strict=True)])
    cli("label", "list.csv", "odd", "-o", "out")
    assert labels(tmp_path / "out") == ["'=1+1", *names[1:]]
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "<b>" not in page
    assert all(f"<bdi>{name}</bdi>" in html.unescape(page) for name in names)
    # The table that was written is itself a list of examples.
    cli("label", "out/labels.csv", "odd", "-o", "again")
    assert labels(tmp_path / "again") == labels(tmp_path / "out")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("label", "flat", "nowhere"), "None of the inputs could be read"),
        (("label", "flat", "empty"), "no images in empty"),
        (("label", "empty", "scans"), "no images in empty"),
        (("label", "flat/A.png", "scans"), "has no labels"),
        (("label", "notes.csv", "scans"), "needs one column 'file' and one 'label'"),
        (("label", "notes.bin", "scans"), "not a congeal model"),
        (("label", "out/labels.csv", "scans"), "would replace the input"),
    ],
)
def test_bad_input_is_named_and_earlier_results_stay(cli, tmp_path, arguments, message):
    (tmp_path / "empty").mkdir()
    for name in ("notes.csv", "notes.bin"):
        (tmp_path / name).write_text("a,b\n1,2\n")
    cli("label", "flat", "scans", "-o", "out")
    before = rows(tmp_path / "out")
    result = cli(*arguments, "-o", "out")
    assert (result.exit_code, rows(tmp_path / "out")) == (2, before)
    assert message in result.output


def test_an_interruption_leaves_the_earlier_result_whole(cli, tmp_path, monkeypatch):
    cli("label", "flat", "scans", "-o", "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}

    def half_written(self, path, **options):
        path.write_text("file,lab")
        raise KeyboardInterrupt

    monkeypatch.setattr("pandas.DataFrame.to_csv", half_written)
    assert cli("label", "flat", "nested", "-o", "out").exit_code == 130
    assert {p: p.read_bytes() for p in (tmp_path / "out").rglob("*") if p.is_file()} == before


def test_the_demo_reports_its_true_accuracy_in_a_small_page(cli, tmp_path):
    output = cli("demo", "-o", "out").output
    right = np.sum(np.array(labels(tmp_path / "out"), int) == load_digits()[1]) - 10
    assert right / 1990 > 0.97
    assert f"Accuracy: {right / 1990:.1%}" in output
    assert (tmp_path / "out" / "report.html").read_text().count("<figure") < 1000


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "congeal", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "label" in done.stdout
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "sklearn", "matplotlib", "pandas"}
