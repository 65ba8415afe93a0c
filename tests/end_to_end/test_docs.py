"""The reference pages keep up with the code."""

import re

import pytest
import typer

from disttree.cli import app
from tests import ROOT
from tests.helpers.project import PAGES


def test_every_option_is_documented():
    page = (ROOT / "docs/commands.md").read_text()
    for name, command in typer.main.get_command(app).commands.items():
        flags = [flag for option in command.params for flag in option.opts if flag.startswith("--")]
        # Whole words only, or `--output` would pass for `--out`.
        absent = [word for word in (f"disttree {name}", *flags) if not re.search(rf"{word}(?![\w-])", page)]
        assert flags
        assert absent == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_modules_exist(page):
    text = page.read_text()
    links = [page.parent / link for link in re.findall(r"]\((?!https?:)([^)#]+)", text)]
    assert [link for link in links if not link.exists()] == []
    modules = re.findall(r"`([\w/]+\.py)`(?!\]\()", text)
    assert [
        name for name in modules if not (ROOT / name).exists() and not (ROOT / "disttree" / name).exists()
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_name_links_to_the_file_that_defines_it(page):
    """That is where a reader of plain Markdown finds its docstring."""
    for name, path in re.findall(r"\[`(\w+)`\]\(((?:\.\./)?disttree/[\w/]+\.py)\)", page.read_text()):
        assert re.search(rf"^(class|def) {name}\b", (page.parent / path).read_text(), re.MULTILINE), name
