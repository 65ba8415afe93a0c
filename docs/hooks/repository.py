"""Make Markdown that is written for the repository work on the site too.

Each file or folder outside docs/ that a link names becomes a page under `repository/`.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

DOCS = Path(__file__).resolve().parents[1]
ROOT = DOCS.parent

# Code comes first, so that what only looks like a link inside it is passed over.
_CODE_OR_LINK = re.compile(
    r"^```.*?^```$|`[^`\n]*`|\]\((?P<path>[^)#:\s]+)(?=[#)])", re.MULTILINE | re.DOTALL
)
_LANGUAGES = {".py": "python", ".sh": "sh", ".toml": "toml", ".yml": "yaml", ".json": "json"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = [(DOCS / page.src_uri, page.content_string) for page in files.documentation_pages()]
    outside: set[Path] = set()
    for source, text in pages:  # the list grows, since a new page may have links of its own
        text, targets = _relinked(text, source)
        if page := files.get_file_from_path(_place(source)):
            page.content_string = text
        else:
            files.append(File.generated(config, _place(source), content=text))
        pages += [(target, _as_markdown(target)) for target in sorted(targets - outside)]
        outside |= targets
    return files


def on_page_content(html: str, **_: object) -> str:
    """In a table's code, GitHub needs a backslash before a bar, which Python-Markdown would show."""
    return re.sub(r"<td>.*</td>", lambda cell: cell[0].replace("\\|", "|"), html)


def _place(path: Path) -> str:
    """Where a file of the repository is on the site."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    # MkDocs hides the names that begin with a dot.
    name = re.sub(r"(^|/)\.", r"\1dot-", path.relative_to(ROOT).as_posix())
    return f"repository/{name.removesuffix('.md')}.md"


def _relinked(text: str, source: Path) -> tuple[str, set[Path]]:
    """The text with the site's links, and their targets outside docs/."""
    outside = set()

    def relink(found: re.Match[str]) -> str:
        if not found["path"]:
            return found[0]
        target = (source.parent / found["path"]).resolve()
        if not target.is_relative_to(DOCS):
            if not (target.is_relative_to(ROOT) and target.exists()):
                return found[0]  # MkDocs reports it
            outside.add(target)
        return "](" + Path(os.path.relpath(_place(target), Path(_place(source)).parent)).as_posix()

    return _CODE_OR_LINK.sub(relink, text), outside


def _as_markdown(path: Path) -> str:
    title = f"# `{path.relative_to(ROOT).as_posix()}`\n\n"
    if path.is_dir():
        own = [each for each in sorted(path.iterdir()) if each.suffix in (*_LANGUAGES, ".md")]
        return title + "".join(f"- [{each.name}]({path.name}/{each.name})\n" for each in own)
    text = path.read_text(encoding="utf-8")
    return text if path.suffix == ".md" else f"{title}```{_LANGUAGES.get(path.suffix, 'text')}\n{text}```\n"
