"""The manual's code runs, its links lead somewhere, and its reference misses nothing."""

import doctest
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest
from typer.main import get_command

import congeal
from congeal.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [module.name for module in pkgutil.walk_packages(congeal.__path__, "congeal.")]
COMMANDS = get_command(app).commands


def text(page):
    return page.read_text("utf-8")


def blocks(page, language):
    return re.findall(f"^```{language}\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_a_page_s_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), str(page), "exec"), {})


def test_the_commands_shown_exist_with_their_options():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    shown = [line.partition("#")[0].split()[1:] for line in lines if line.startswith("congeal ")]
    assert len(shown) > 10
    for name, *words in shown:
        options = {option for parameter in COMMANDS[name].params for option in parameter.opts}
        assert {word for word in words if re.match("--?[a-z]", word)} <= options | {"--help"}, name


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text(page)):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall("^#+ (.*)", text(path).lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
                assert anchor in anchors, (page.name, anchor)


def test_the_reference_names_every_public_name_command_and_option():
    reference = text(ROOT / "docs" / "reference.md")
    for name in [*congeal.__all__, *congeal.plot.__all__]:
        assert re.search(rf"`{name}\b", reference), name
    for name, command in COMMANDS.items():
        assert f"`congeal {name}" in reference
        for option in (one for parameter in command.params for one in parameter.opts):
            assert not option.startswith("--") or f"`{option}" in reference, (name, option)


def test_the_docstrings_examples_run():
    results = [doctest.testmod(import_module(name)) for name in MODULES if "__main__" not in name]
    assert sum(result.attempted for result in results) > 20
    assert sum(result.failed for result in results) == 0
