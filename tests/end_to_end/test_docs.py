"""The reference pages keep up with the code."""

import inspect
import re

import pytest
import typer
from sklearn.base import BaseEstimator

import disttree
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


def test_every_public_name_and_parameter_is_documented():
    words = set(
        re.findall(
            r"\w+", "".join((ROOT / f"docs/{name}.md").read_text() for name in ("api", "ensembles", "tuning"))
        )
    )
    for name in disttree.__all__:
        value = getattr(disttree, name)
        is_estimator = isinstance(value, type) and issubclass(value, BaseEstimator)
        assert {name, *(inspect.signature(value).parameters if is_estimator else ())} <= words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_modules_exist(page):
    text = page.read_text()
    links = [page.parent / link for link in re.findall(r"]\((?!https?:)([^)#]+)", text)]
    assert [link for link in links if not link.exists()] == []
    modules = re.findall(r"`([\w/]+\.py)`", text)
    assert [
        name for name in modules if not (ROOT / name).exists() and not (ROOT / "disttree" / name).exists()
    ] == []
