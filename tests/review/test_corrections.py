"""Corrections to the results of `label` and `read`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.discovery_review import reviewing
from benchmarks.pages_text import FONTS, render
from congeal import InputError, Recognizer
from congeal.cli.options import recognizer_parameters
from congeal.files.tables import read_text_table
from congeal.review.opening import open_session
from congeal.sample import load_digits

LABEL = ("label", "examples", "images.npy")


def saved_labels():
    return read_text_table(Path("label/labels.csv"))["label"].to_numpy(str)


def test_the_first_questions_find_the_symbol_with_no_example(digits):
    with reviewing(*LABEL) as session:
        before = np.mean(session.result.label == digits)
        for _ in range(4):
            rows = session.questions(1).tolist()
            session.answer(rows, digits[rows].tolist())
        assert np.mean(session.result.label[digits == "7"] == "7") > 0.7
        assert np.mean(saved_labels() == digits) > before + 0.07


def test_a_round_of_questions_leaves_out_neighbours_and_what_was_passed(digits):
    with reviewing(*LABEL) as session:
        asked = session.questions(100)
        assert 0 < len(asked) < np.sum(session.result.status != "accepted")
        assert asked[0] not in session.questions(100, passed=[asked[0]])


def test_undo_restores_labels_and_files(digits):
    with reviewing(*LABEL) as session:
        before = Path("label/labels.csv").read_bytes()
        session.answer([3, 4], ["x", "y"])
        session.rename("1", "one")
        assert {"x", "y", "one"} < set(saved_labels())
        session.undo()
        assert "one" not in saved_labels()
        session.undo()
        assert Path("label/labels.csv").read_bytes() == before
        assert not session.can_undo


def test_a_rerun_follows_corrected_images_by_their_content(cli, digits):
    with reviewing(*LABEL) as session:
        session.answer([np.argmax(digits == "7")], ["seven"])
        session.rename("0", "=1+1")
    reviewed = Path("label/labels.csv").read_text()
    assert "'=1+1" in reviewed
    assert "1 answer" in cli(*LABEL, "-o", "label").output
    assert Path("label/labels.csv").read_text() == reviewed
    np.save("images.npy", np.load("images.npy")[::-1])
    cli(*LABEL, "-o", "label")
    assert saved_labels()[::-1][np.argmax(digits == "7")] == "seven"


def test_a_correction_is_an_example_for_other_images(cli, digits):
    with reviewing(*LABEL) as session:
        session.answer(np.flatnonzero(digits == "7")[:2].tolist(), ["7", "7"])
    images, truth = load_digits()
    np.save("others.npy", images[300:450])
    with reviewing("label", "examples", "others.npy") as session:
        assert np.mean(saved_labels()[truth[300:450] == 7] == "7") > 0.7
        session.rename("7", "seven")
        assert np.mean(saved_labels()[truth[300:450] == 7] == "seven") > 0.7


def test_a_crash_between_saving_and_writing_loses_nothing(digits, monkeypatch):
    with reviewing(*LABEL) as session:
        monkeypatch.setattr(session.results, "write", lambda *_: 1 / 0)
        monkeypatch.setattr(session, "close", lambda: None)
        with pytest.raises(ZeroDivisionError):
            session.answer([5], ["x"])
    assert saved_labels()[5] != "x"
    with open_session(Path("label"), recognizer_parameters, 1) as session:
        assert saved_labels()[5] == "x"
        session.forget([5])
        assert saved_labels()[5] != "x"


def test_a_table_that_could_not_be_written_is_written_on_closing(digits):
    with reviewing(*LABEL) as session:
        table = Path("label/labels.csv")
        table.unlink()
        table.mkdir()
        with pytest.raises(OSError, match=r"labels\.csv"):
            session.answer([5], ["x"])
        assert session.can_undo
        table.rmdir()
    assert saved_labels()[5] == "x"


def test_a_second_review_cannot_write_over_the_first(digits):
    with (
        reviewing(*LABEL) as first,
        open_session(Path("label"), recognizer_parameters, 1) as second,
    ):
        first.answer([0], ["a"])
        with pytest.raises(InputError, match="Another run or review"):
            second.answer([1], ["b"])
    assert saved_labels()[0] == "a"


def test_a_damaged_file_of_corrections_stops_a_rerun_and_stays(cli, digits):
    Path("label").mkdir()
    Path("label/corrections.json").write_text('{"format": 1, "answers": {"a')
    result = cli(*LABEL, "-o", "label")
    assert (result.exit_code, "Repair it" in result.output) == (2, True)
    assert Path("label/corrections.json").read_text().endswith('{"a')


def test_results_open_after_moving_and_name_what_has_gone(cli, digits, tmp_path, monkeypatch):
    cli(*LABEL, "-o", "label")
    monkeypatch.chdir(tmp_path.parent)
    moved = tmp_path.rename(tmp_path.with_name(f"{tmp_path.name}-moved"))
    with open_session(moved / "label", recognizer_parameters, 1) as session:
        assert len(session.result) == len(digits)
    shutil.rmtree(moved / "examples")
    assert "examples has gone" in cli("review", moved / "label").output
    assert "is not the output" in cli("review", moved).output


def test_classes_with_one_name_are_one_class():
    images, truth = load_digits()
    # More classes than an image has candidates, so that merging leaves it too few.
    collection = Recognizer().fit(images[:40], range(40)).collect(images[100:300])
    merged = collection.label(names=truth[:40])
    assert np.mean(merged.label == truth[100:300]) > 0.93
    assert (merged.label != merged.runner_up).all()
    assert merged.confidence.mean() > collection.label().confidence.mean()


def test_a_correction_on_a_page_respects_size_and_survives_a_rerun(cli, text, letters):
    command, result = ("read", letters, "page.png"), Path("read/text.txt")
    with reviewing(*command) as session:
        overlay = next(Path("read/overlays").iterdir())
        drawn = overlay.read_bytes()
        assert "O" not in result.read_text()
        session.answer([0], ["O"])
        assert result.read_text() == text
    assert overlay.read_bytes() != drawn
    cli(*command, "-o", "read")
    assert result.read_text() == text
    Image.fromarray(render("Our host, Otto, cooks oats.", FONTS[0]).image).save("next.png")
    cli("read", letters, "next.png", "-o", "read")
    assert result.read_text() == "Our host, Otto, cooks oats.\n"


def test_what_is_not_a_glyph_leaves_the_text(text, letters):
    with reviewing("read", letters, "page.png") as session:
        session.rename(",", "(ignore)")
    assert "ox " in Path("read/text.txt").read_text()
    assert "(ignore)" in Path("read/glyphs.csv").read_text()


def test_results_are_not_written_among_the_examples(cli, text, letters):
    assert cli("read", letters, "page.png", "-o", f"{letters}/out").exit_code == 2
    assert not Path(letters, "out").exists()
