"""docs/tutorial.md is the source of its notebook, its printed output and its pictures.

After changing its code, or a model that it trains, write them again:

    python -m tests.helpers.tutorial
"""

import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

from tests import ROOT

PAGE, NOTEBOOK, FIGURES = ROOT / "docs/tutorial.md", ROOT / "docs/tutorial.ipynb", ROOT / "docs/figures"
PREFIX = "flights-tutorial-"

_STEP = re.compile(r"^```python\n(.*?)\n```\n(?:\n```text\n.*?^```\n)?", re.MULTILINE | re.DOTALL)
_PICTURE = re.compile(rf"^!\[.*\]\(figures/{PREFIX}.+\)$", re.MULTILINE)
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def notebook_of(page):
    """With none of the page's output or pictures, which running it gives."""
    cells = []
    for index, part in enumerate(_STEP.split(page)):
        new_cell = nbformat.v4.new_code_cell if index % 2 else nbformat.v4.new_markdown_cell
        if source := _PICTURE.sub("", part).strip():
            cells.append(new_cell(source, id=f"cell-{index}"))
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": _KERNEL})


def run(notebook, folder):
    """Each code cell's outputs."""
    NotebookClient(notebook, timeout=None, resources={"metadata": {"path": folder}}).execute()
    return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]


def text_in(outputs, stream):
    return "".join(each.text for each in outputs if each.get("name") == stream)


def with_outputs(page, outputs):
    remaining = iter(outputs)

    def step(found):
        printed = "".join(f"{line.rstrip()}\n" for line in text_in(next(remaining), "stdout").splitlines())
        return f"```python\n{found[1]}\n```\n" + (f"\n```text\n{printed}```\n" if printed else "")

    return _STEP.sub(step, page)


def pictures_in(folder):
    return {PREFIX + path.name: path.read_text(encoding="utf-8") for path in Path(folder).glob("*.svg")}


def take_screenshot(report):
    """No test compares it, since it depends on the fonts."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-background-networking"],
            chromium_sandbox=os.geteuid() != 0,  # it refuses to run as root
        )
        page = browser.new_page(viewport={"width": 1300, "height": 950})
        page.goto(report.as_uri())
        page.screenshot(path=FIGURES / f"{PREFIX}report.png")


def main():
    page = PAGE.read_text(encoding="utf-8")
    nbformat.write(notebook_of(page), NOTEBOOK)
    with TemporaryDirectory() as folder:
        PAGE.write_text(with_outputs(page, run(notebook_of(page), folder)), encoding="utf-8")
        for name, picture in pictures_in(folder).items():
            (FIGURES / name).write_text(picture, encoding="utf-8")
        take_screenshot(Path(folder, "report.html"))


if __name__ == "__main__":
    main()
