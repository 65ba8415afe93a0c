"""Give each name that docs/api.md lists a page, which mkdocstrings fills from its docstrings.

A page links a name to the file that defines it, which serves a reader of plain Markdown. On the site, that
link leads to the name's page.
"""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

INDEX = Path(__file__).resolve().parents[1] / "api.md"
_LINK = re.compile(r"\[`((?:disttree\.)?(\w+))`\]\(\.\./disttree/([\w/]+)\.py\)")


def names_by_section() -> dict[str, list[str]]:
    """The names in the first column of each section's table."""
    sections = re.findall(r"^## (.+)\n((?:(?!## ).*\n)+)", INDEX.read_text(encoding="utf-8"), re.MULTILINE)
    listed = {
        title: [
            name
            for cell in re.findall(r"^\|([^|]+)", text, re.MULTILINE)
            for _, name, _ in _LINK.findall(cell)
        ]
        for title, text in sections
    }
    return {title: names for title, names in listed.items() if names}


def on_config(config: MkDocsConfig) -> None:
    sections = [
        {title: [{name: f"reference/{name}.md"} for name in names]}
        for title, names in names_by_section().items()
    ]
    for tab in config.nav:
        for entry in next(iter(tab.values())):
            if entry == {"Python API": INDEX.name}:
                entry["Python API"] = [{"Overview": INDEX.name}, *sections]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    names = [name for own in names_by_section().values() for name in own]

    def relink(link: re.Match[str]) -> str:
        text, name, module = link.groups()
        if name in names:
            return f"[`{text}`](reference/{name}.md)"
        return f"[`{text}`](reference/{module}.md#disttree.{module}.{name})" if module in names else link[0]

    for page in files.documentation_pages():
        page.content_string = _LINK.sub(relink, page.content_string)
    for name in names:
        files.append(File.generated(config, f"reference/{name}.md", content=f"::: disttree.{name}\n"))
    return files
