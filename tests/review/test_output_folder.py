"""The commands that can be reviewed replace only their own files."""

from pathlib import Path

import pytest

from tests.folders import contents

LABEL, READ = ("label", "examples", "images.npy"), ("read", "examples", "page.png")


@pytest.mark.usefixtures("digits", "text")
@pytest.mark.parametrize(
    ("command", "name"),
    [
        (LABEL, "labels.csv"),
        (LABEL, "report.html"),
        (READ, "text.txt"),
        (READ, "pages.csv"),
        (("discover", "images.npy"), "groups.csv"),
        (("discover", "page.png"), "text.txt"),
        (("demo",), "labels.csv"),
    ],
)
def test_a_file_of_the_users_is_never_replaced(cli, command, name):
    Path("mine").mkdir()
    Path("mine", name).write_text("file,label\n0.png,7\n")
    before = contents(Path("mine"))
    result = cli(*command, "-o", "mine")
    assert (result.exit_code, contents(Path("mine"))) == (2, before)
    assert f"would replace {Path('mine', name)}" in result.output


@pytest.mark.usefixtures("digits")
def test_results_may_go_beside_other_files_and_replace_their_own(cli):
    Path("notes.txt").write_text("mine")
    assert [cli(*LABEL, "-o", ".").exit_code for _ in range(2)] == [0, 0]
    assert Path("notes.txt").read_text() == "mine"


@pytest.mark.usefixtures("digits")
def test_label_leaves_nothing_among_the_examples(cli):
    result = cli(*LABEL, "-o", "examples/out")
    assert "would be taken for examples" in result.output
    assert not Path("examples/out").exists()
