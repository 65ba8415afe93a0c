"""A tree in Graphviz's DOT language."""

from html import escape

from disttree.export.pictures.cards import Card, picture_of
from disttree.export.style import Segment, tint
from disttree.model import Model

_BAR_POINTS = 140
_WIDEST_EDGE = 24
_TRACK, _GREY = "#e5e7eb", "#4b5563"
_LEGEND_COLUMNS = 6
_TABLE = '<table border="0" cellspacing="0" {}>{}</table>'


def to_dot(
    model: Model, max_depth: int | None = None, max_nodes: int | None = None, max_categories: int | None = 6
) -> str:
    cards, legend = picture_of(model, max_depth, max_nodes, max_categories)
    lines = [
        'graph [rankdir=LR, ordering=out, nodesep=0.12, ranksep=0.55, pad=0.2, fontname="Helvetica", '
        f"fontsize=11, labelloc=t, labeljust=l, label=<{_legend(legend)}>]",
        'node [shape=box, style="rounded,filled", margin="0.1,0.05", fontname="Helvetica", fontsize=11]',
        "edge [arrowhead=none, tailport=e, headport=w]",
        *map(_node, cards),
        *map(_edge, cards[1:]),
    ]
    return "digraph tree {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _node(card: Card) -> str:
    rows = [
        *(f"<b>{_text(line)}</b>" for line in card.title),
        f"{_text(card.prediction)} &#160;{_grey(card.support)}",
        _bar(card.bar),
        *([_grey(f"+{card.n_hidden:,} more below")] if card.n_hidden else []),
    ]
    label = _TABLE.format('cellpadding="1"', "".join(f'<tr><td align="left">{row}</td></tr>' for row in rows))
    border, fill = (card.colour, tint(card.colour, 0.12)) if card.is_leaf else ("#c3c9d2", "white")
    return f'{card.node} [color="{border}", fillcolor="{fill}", label=<{label}>]'


def _edge(card: Card) -> str:
    width = max(1.0, card.share * _WIDEST_EDGE)
    return f'{card.parent} -> {card.node} [penwidth={width:.2f}, color="{tint(card.colour, 0.5)}"]'


def _bar(segments: list[Segment]) -> str:
    cells, done = [], 0
    for start, stop, colour in [*segments, Segment(1, 1, _TRACK)]:
        for end, fill in ((round(start * _BAR_POINTS), _TRACK), (round(stop * _BAR_POINTS), colour)):
            if end > done:
                cells.append(f'<td width="{end - done}" height="6" bgcolor="{fill}"></td>')
                done = end
    shape = f'cellpadding="0" fixedsize="true" width="{_BAR_POINTS}" height="6" align="left"'
    return _TABLE.format(shape, f"<tr>{''.join(cells)}</tr>")


def _legend(entries: list[tuple[str, str | None]]) -> str:
    keys = [f'<font color="{colour}">&#9632;</font> ' if colour else "" for _, colour in entries]
    cells = [f'<td align="left">{key}{_text(each[0])}</td>' for key, each in zip(keys, entries, strict=True)]
    rows = (cells[start : start + _LEGEND_COLUMNS] for start in range(0, len(cells), _LEGEND_COLUMNS))
    return _TABLE.format('cellpadding="4"', "".join(f"<tr>{''.join(row)}</tr>" for row in rows))


def _grey(words: str) -> str:
    return f'<font color="{_GREY}">{_text(words)}</font>'


def _text(words: str) -> str:
    r"""Even in an HTML label, Graphviz expands `\N` and its kin, and it takes no text of spaces alone."""
    return escape(words).replace("\\", "\\\\") if words.strip() else "&#160;"
