"""The HTML that results share. It has no script, and all the user's text is escaped."""

import math
from collections.abc import Sequence
from html import escape

import pandas as pd

from disttree.errors import printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
.disttree-evaluation {font: 14px/1.4 system-ui, sans-serif}
.disttree-evaluation h2 {font-size: 20px; margin: 8px 0 2px}
.disttree-evaluation h3 {font-size: 15px; margin: 20px 0 6px}
.disttree-evaluation p {margin: 4px 0; opacity: .75; overflow-wrap: anywhere}
.disttree-evaluation section {max-width: 100%; overflow-x: auto}
.disttree-evaluation .wrap {display: flex; flex-wrap: wrap; gap: 0 36px; align-items: flex-start}
.disttree-evaluation .plots {display: flex; flex-wrap: wrap; gap: 8px}
.disttree-evaluation .key {margin-right: 16px; white-space: nowrap}
.disttree-evaluation table {border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 0}
.disttree-evaluation th, .disttree-evaluation td {
  padding: 3px 9px; text-align: right; white-space: nowrap; border-bottom: 1px solid #8883}
.disttree-evaluation thead th {white-space: normal; vertical-align: bottom}
.disttree-evaluation th:first-child {text-align: left}
.disttree-evaluation tbody th {font-weight: normal}
"""


def whole_page(title: str, body: str) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta name="color-scheme" content="light dark">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<title>{safe(title)}</title></head>\n<body style="margin: 24px">{body}</body></html>\n'
    )


def styled(parts: Sequence[str]) -> str:
    # The last two classes keep a notebook from typesetting text between dollars.
    classes = "disttree-evaluation tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{_STYLE}</style>\n' + "\n".join(parts) + "</div>"


def section(title: str, content: str) -> str:
    return f"<section><h3>{safe(title)}</h3>{content}</section>"


def html_table(
    table: pd.DataFrame,
    corner: str,
    names: Sequence[str],
    most_rows: int | None = None,
    titles: Sequence[str] | None = None,
) -> str:
    """`names` head the rows, and `titles` the columns."""
    titles = titles or [name.replace("_", " ") for name in table.columns]
    head = "".join(f"<th>{safe(each)}</th>" for each in (corner, *titles))
    rows = [
        f"<tr><th>{safe(name)}</th>{''.join(f'<td>{_number(value)}</td>' for value in values)}</tr>"
        for name, values in zip(
            names, table.iloc[:most_rows].itertuples(index=False, name=None), strict=False
        )
    ]
    note = f"<p>The first {len(rows)} of {len(table):,}.</p>" if len(rows) < len(table) else ""
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>{note}"


def text_table(cells: Sequence[Sequence[str]]) -> str:
    """The titles, then the rows, each headed by its first cell."""
    titles, *rows = ([safe(each) for each in row] for row in cells)
    head = "".join(f"<th>{each}</th>" for each in titles)
    body = "".join(
        f"<tr><th>{name}</th>{''.join(f'<td>{each}</td>' for each in rest)}</tr>" for name, *rest in rows
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _number(value: float) -> str:
    if not isinstance(value, float):
        return f"{value:,}"
    if math.isnan(value):
        return "&ndash;"
    return f"{value:,.4f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.3g}"


def safe(text: str) -> str:
    return escape(printable(text))
