"""`congeal discover`, the naming of its groups, and its folders as examples."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.discovery_review import reviewing
from benchmarks.pages_text import FONTS, render
from congeal import InputError
from congeal.files.examples import read_examples
from congeal.files.tables import read_text_table

DISCOVER = ("discover", "images.npy", "-k", "12")


def groups():
    return read_text_table(Path("discover/groups.csv"))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*.png")}


def name_every_group(session, truth):
    for row in np.flatnonzero(groups()["representative"] == "True"):
        session.rename(str(session.result.label[row]), truth[row])


def test_from_a_page_to_text_and_on_to_the_next_page(cli, text):
    with reviewing("discover", "page.png") as session:
        assert set(Path("discover/text.txt").read_text()) == {"\ufffd", " ", "\n"}
        name_every_group(session, "".join(text.split()))
    assert Path("discover/text.txt").read_text() == text
    assert "group-" not in Path("discover/report.html").read_text()
    following = "Otto's cat was not, Oscar."
    Image.fromarray(render(following, FONTS[0], 48).image).save("next.png")
    cli("read", "discover", "next.png")
    assert Path("congeal-read/text.txt").read_text().strip() == following


def test_labels_that_a_single_answer_overturns_are_asked_about(text):
    truth = np.array(list("".join(text.split())))
    with reviewing("discover", "page.png") as session:
        name_every_group(session, truth)
        before = session.result
        session.answer([np.flatnonzero(truth == "o")[1]], ["slip"])
        alike = (truth == "o") & ~session.answered
        assert set(truth[session.result.label == "slip"]) == {"o"}
        assert set(session.result.status[alike]) == {"doubtful"}
        assert alike[session.questions(3)].any()

        # The same holds however sure the recogniser is that they follow the answer.
        sure = replace(
            before,
            label=np.where(alike, "slip", before.label),
            confidence=np.ones(len(truth)),
            example=alike.astype(int),
        )
        result = session.results.where_taught(before, sure, 1, session.corrections)
        assert set(before.status[alike]) == {"accepted"}
        assert set(result.label[alike] + " " + result.status[alike]) == {"slip doubtful"}


def test_joined_pieces_are_one_glyph_and_no_example(cli, text):
    with reviewing("discover", "page.png") as session:
        name_every_group(session, "".join(text.split()))
        with pytest.raises(InputError, match="neighbours"):
            session.join([1, 3], "x")
        session.join([1, 2], "x")
        session.join([3, 4], "y")
        session.forget([3, 4])
        session.rename("x", "z")
    cli("discover", "page.png", "-o", "discover")
    assert Path("discover/text.txt").read_text() == text.replace("Oscar", "Ozar").replace("x", "z")
    assert not Path("discover/(ignore)").exists()


def test_renamed_folders_are_examples_and_a_rerun_keeps_them(cli, digits):
    cli(*DISCOVER, "-o", "discover")
    table = groups()
    assert table["file"].tolist() == [f"images.npy#{row}" for row in range(len(digits))]
    for row in np.flatnonzero(table["representative"] == "True"):
        Path("discover", digits[row]).mkdir(exist_ok=True)
        for file in Path("discover", table["label"].iat[row]).glob("*.png"):
            file.rename(Path("discover", digits[row], file.name))
    cli("label", "discover", "images.npy")
    labels = read_text_table(Path("congeal-label/labels.csv"))["label"]
    assert np.mean(labels == digits) > 0.85
    before = contents("discover")
    assert "Kept" in cli(*DISCOVER, "-o", "discover").output
    assert contents("discover") == before
    assert np.mean(groups()["label"] == digits) > 0.85


def test_names_outlive_other_groupings_and_other_input(cli, digits):
    with reviewing(*DISCOVER) as session:
        name_every_group(session, digits)
    named = groups()["label"].tolist()
    cli("discover", "images.npy", "-k", "20", "-o", "discover")
    assert groups()["label"].tolist() == named
    before = contents("discover")
    np.save("others.npy", np.load("images.npy")[:30, ::-1])
    cli("discover", "others.npy", "-o", "discover")
    assert before.items() < contents("discover").items()


def test_any_name_stays_that_text_in_folders_table_and_report(digits):
    names = ["=1+1", "<b>", "007", "NA", "a", "A", "../up", ".", "con", "groups.csv", "%2F", "字"]
    with reviewing(*DISCOVER) as session:
        for number, name in enumerate(names):
            session.rename(f"group-{number:03}", name)
    assert set(read_examples(Path("discover"))[1]) == set(groups()["label"]) == set(names)
    assert "<b>" not in Path("discover/report.html").read_text()
    assert not Path("up").exists()


def test_an_answer_joins_its_folder_and_bad_labels_are_refused(digits):
    with reviewing(*DISCOVER) as session:
        session.answer([0], ["odd"])
        assert len(contents("discover/odd")) == 1
        session.undo()
        assert not Path("discover/odd").exists()
        for label in (" ", "a\nb", "x" * 61, "group-001"):
            with pytest.raises(InputError):
                session.answer([0], [label])


def test_a_folder_edited_during_a_review_is_left_alone(digits):
    with reviewing(*DISCOVER) as session:
        Path("discover/group-000/notes.txt").write_text("mine")
        session.rename("group-000", "x")
    assert Path("discover/group-000/notes.txt").read_text() == "mine"


def test_bad_files_get_their_own_rows_and_the_output_is_not_input(cli, digits):
    Path("examples/cut.png").write_bytes(b"\x89PNG")
    Image.new("L", (28, 28)).save("examples/blank.png")
    for _ in range(2):
        result = cli("discover", "examples", "-o", "examples/out")
        assert (result.exit_code, "cut.png" in result.output) == (1, True)
        table = read_text_table(Path("examples/out/groups.csv"))
        assert (len(table), sum(table["label"] == "")) == (11, 2)
    assert "blank" in cli("discover", "examples/blank.png").output
