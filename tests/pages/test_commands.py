import csv

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from benchmarks.pages import examples_of, save_examples
from benchmarks.pages_drawings import FAMILIES, drawing
from benchmarks.pages_text import FONTS, render
from congeal.files.examples import PLACEMENT_KEY
from congeal.files.glyphs import read_glyphs
from congeal.files.tables import read_text_table
from congeal.pages import table_text
from tests.folders import contents

FONT = FONTS[3]
TEXTS = [
    "Oscar's cows, Zoe's zoo:\nSo (x = 7) was Vi's vow.",
    "We saw six, Cox saw one;\nit's over.",
]


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_examples(tmp_path / "examples", *examples_of(FONT, "loose"))
    for number, text in enumerate(TEXTS):
        Image.fromarray(render(text, FONT).image).save(f"{number}.png")
    return tmp_path


def test_read_writes_text_table_crops_and_overlays(cli, work):
    assert cli("read", "examples", "0.png", "1.png").exit_code == 0
    output = work / "congeal-read"
    text = (output / "text.txt").read_text()
    assert text == "\n\n".join(TEXTS) + "\n"
    table = read_text_table(output / "glyphs.csv")
    assert {"page", "line", "x", "y", "width", "height", "confidence", "status"} < set(table)
    assert table_text(table) == text
    crops = read_glyphs(output / "glyphs.npz")
    assert len(list(crops)) == len(table)
    assert (crops.placement[table["label"] == "'", 1] > 0.5).all()
    for row in rows(output / "pages.csv"):
        assert Image.open(output / row["overlay"]).size == Image.open(row["page"]).size


def test_examples_with_a_placement_in_the_png(cli, work):
    glyphs, _ = examples_of(FONT, "placed")
    save_examples(work / "tight", *examples_of(FONT, "tight"))
    for path, placement in zip(
        sorted((work / "tight").glob("*/*"), key=lambda p: int(p.stem)),
        glyphs.placement,
        strict=True,
    ):
        notes = PngImagePlugin.PngInfo()
        notes.add_text(PLACEMENT_KEY, "{},{}".format(*placement))
        picture = Image.open(path)
        picture.resize((picture.width * 40 // picture.height, 40)).save(path, pnginfo=notes)
    cli("read", "tight", "0.png")
    assert (work / "congeal-read" / "text.txt").read_text().strip() == TEXTS[0]


def test_one_bad_page_does_not_stop_the_rest(cli, work):
    (work / "cut.png").write_bytes((work / "0.png").read_bytes()[:900])
    Image.new("L", (90, 60), 240).save("blank.png")
    result = cli("read", "examples", "cut.png", "blank.png", "1.png", "missing.pdf", "-o", "out")
    assert result.exit_code == 1
    assert "cut.png" in result.output
    pages = rows(work / "out" / "pages.csv")
    assert [row["status"] for row in pages] == ["unreadable", "done", "done", "unreadable"]
    assert len(read_glyphs(work / "out" / "glyphs.npz")) == int(pages[2]["found"])
    assert (work / "out" / "text.txt").read_text().strip() == TEXTS[1]


def test_earlier_results_survive_a_run_that_reads_nothing(cli, work):
    cli("read", "examples", "0.png", "-o", "out")
    before = contents(work / "out")
    assert cli("read", "examples", "missing.png", "-o", "out").exit_code == 2
    assert contents(work / "out") == before


def test_a_rerun_neither_reads_nor_keeps_old_overlays(cli, work):
    (work / "book").mkdir()
    (work / "0.png").rename("book/0.png")
    cli("read", "examples", "1.png", "book", "-o", "book/out")
    cli("read", "examples", "book", "-o", "book/out")
    assert [row["page"] for row in rows(work / "book/out/pages.csv")] == ["book/0.png"]
    assert len(list((work / "book/out/overlays").iterdir())) == 1


def test_read_a_pdf(cli, work):
    pytest.importorskip("pypdfium2")
    first, second = (Image.open(f"{number}.png") for number in (0, 1))
    first.save("book.pdf", resolution=300, save_all=True, append_images=[second], quality=95)
    assert cli("read", "examples", "book.pdf").exit_code == 0
    assert (work / "congeal-read" / "text.txt").read_text() == "\n\n".join(TEXTS) + "\n"


def test_a_scheduler_gives_the_same_files(cli, work):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client:
        for command, examples, table in [
            ("read", "examples", "glyphs.csv"),
            ("find", "examples/w", "matches.csv"),
        ]:
            arguments = command, examples, "0.png", "1.png", "-o"
            cli(*arguments, "here")
            with distributed.get_task_stream(client) as tasks:
                cli(*arguments, "there", "--scheduler", cluster.scheduler_address)
            assert len(tasks.data) >= 2
            assert len(rows(work / "here" / table)) > 4
            assert rows(work / "there" / table) == rows(work / "here" / table)


def test_find_one_symbol_or_several(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = drawing(FAMILIES["diode"], (800, 700), 6, lines=3, seed=1)
    Image.fromarray(plan.image).save("plan.png")
    (tmp_path / "symbols").mkdir()
    for name, example in zip(["diode", "=1+1", "<b>", "007"], plan.examples, strict=True):
        Image.fromarray(example).save(f"symbols/{name}.png")
    assert cli("find", "symbols/diode.png", "plan.png", "--rotate").exit_code == 0
    found = rows(tmp_path / "congeal-find" / "matches.csv")
    scales = sorted(float(row["scale"]) for row in found)
    np.testing.assert_allclose(scales, np.sort(abs(plan.pose[plan.kind == 0])), atol=0.05)
    cli("find", "symbols", "plan.png", "--rotate")
    table = read_text_table(tmp_path / "congeal-find" / "matches.csv")
    assert table["label"].value_counts().to_dict() == {"diode": 6, "=1+1": 2, "<b>": 2, "007": 2}


def test_find_names_a_flat_example_and_accepts_blank_paper(cli, work):
    Image.new("L", (90, 60), 240).save("blank.png")
    result = cli("find", "blank.png", "0.png")
    assert result.exit_code == 2
    assert "blank.png is blank" in result.output
    assert cli("find", "examples/A", "blank.png").exit_code == 0
    assert rows(work / "congeal-find" / "matches.csv") == []


def test_find_does_not_write_overlays_among_its_examples(cli, work):
    before = contents(work)
    result = cli("find", "examples", "0.png", "-o", "examples/out")
    assert (result.exit_code, "taken for examples" in result.output) == (2, True)
    assert contents(work) == before
