"""The notebook runs, and the page shows what it gives. `python -m tests.helpers.tutorial` mends both."""

import nbformat
import pytest

from tests.helpers import tutorial

PAGE = tutorial.PAGE.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    return folder, tutorial.run(nbformat.read(tutorial.NOTEBOOK, 4), folder)


def test_the_notebook_is_the_page():
    assert nbformat.read(tutorial.NOTEBOOK, 4) == tutorial.notebook_of(PAGE)


def test_the_page_shows_what_is_printed(ran):
    assert PAGE.count("```python") == len(ran[1])
    assert tutorial.with_outputs(PAGE, ran[1]) == PAGE


def test_the_page_shows_what_is_drawn(ran):
    drawn = tutorial.pictures_in(ran[0])
    kept = tutorial.FIGURES.glob(f"{tutorial.PREFIX}*.svg")
    assert drawn == {path.name: path.read_text(encoding="utf-8") for path in kept}
    assert all(f"(figures/{name})" in PAGE for name in drawn)
    shown = [each.data["text/html"] for own in ran[1] for each in own if each.output_type == "execute_result"]
    assert len(drawn) == len([html for html in shown if "svg" in html]) > 0


def test_a_reader_meets_no_warning(ran):
    assert [text for outputs in ran[1] if "Warning" in (text := tutorial.text_in(outputs, "stderr"))] == []
