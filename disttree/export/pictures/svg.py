"""A tree as SVG, laid out here: a column for each depth, and a row for each node that ends a branch."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from html import escape
from typing import NamedTuple

from disttree.errors import printable
from disttree.export.pictures.cards import Card, picture_of
from disttree.export.style import tint
from disttree.model import Model

_MARGIN, _PADDING, _COLUMN_GAP, _ROW_GAP = 16, 9, 44, 8
_FONT_SIZE, _LINE, _BAR = 12, 15, 6
_NARROWEST_CARD, _NARROWEST_PICTURE, _WIDEST_EDGE = 120, 400, 36
_INK, _GREY, _BORDER, _TRACK = "#1f2937", "#4b5563", "#c3c9d2", "#e5e7eb"


class _Box(NamedTuple):
    left: float
    middle: float
    width: float
    height: float


def to_svg(
    model: Model, max_depth: int | None = None, max_nodes: int | None = None, max_categories: int | None = 6
) -> str:
    cards, legend = picture_of(model, max_depth, max_nodes, max_categories)
    boxes = _lay_out(cards)
    right = max(
        _NARROWEST_PICTURE,
        *(_text_width(words) for words, _ in legend),
        *(boxes[card.node].left + boxes[card.node].width + _text_width(_more(card)) for card in cards),
    )
    key, key_height = _legend(legend, right)
    width = round(right + 2 * _MARGIN)
    height = round(max(box.middle + box.height / 2 for box in boxes.values()) + key_height + 2 * _MARGIN)
    title = f"A decision tree for {printable(model.target.name or 'y')}"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="{-_MARGIN} {-_MARGIN} {width} {height}" role="img" font-size="{_FONT_SIZE}" '
        f'font-family="Helvetica, Arial, Liberation Sans, sans-serif" fill="{_INK}">',
        f"<title>{escape(title)}</title>",
        f'<rect x="{-_MARGIN}" y="{-_MARGIN}" width="{width}" height="{height}" fill="white"/>',
        *key,
        f'<g transform="translate(0 {key_height})">',
        *_edges(cards, boxes),
        *(_card(card, boxes[card.node]) for card in cards),
        "</g>",
        "</svg>\n",
    ]
    return "\n".join(lines)


def _lay_out(cards: list[Card]) -> dict[int, _Box]:
    children, widths = defaultdict[int, list[Card]](list), defaultdict[int, float](float)
    for card in cards:
        children[card.parent].append(card)
        widths[card.depth] = max(widths[card.depth], _card_width(card))
    lefts = [0.0]
    for width in widths.values():
        lefts.append(lefts[-1] + width + _COLUMN_GAP)

    # A row is as tall as the tallest card on the way to it, so that those cannot touch either.
    middles, bottom, waiting = {}, 0.0, [(cards[0], 0.0)]
    while waiting:
        card, tallest = waiting.pop()
        tallest = max(tallest, _card_height(card))
        waiting.extend((child, tallest) for child in reversed(children[card.node]))
        if not children[card.node]:
            middles[card.node] = bottom + tallest / 2
            bottom += tallest + _ROW_GAP
    for card in reversed(cards):
        if below := children[card.node]:
            middles[card.node] = (middles[below[0].node] + middles[below[-1].node]) / 2
    return {
        card.node: _Box(lefts[card.depth], middles[card.node], widths[card.depth], _card_height(card))
        for card in cards
    }


def _card_width(card: Card) -> float:
    lines = (*card.title, f"{card.prediction}  {card.support}")
    return round(max(_NARROWEST_CARD, *map(_text_width, lines)) + 2 * _PADDING)


def _card_height(card: Card) -> float:
    return (len(card.title) + 1) * _LINE + _BAR + 2 * _PADDING - 2


def _text_width(text: str) -> float:
    """An estimate, on the wide side, since the viewer chooses the font."""

    def ems(character: str) -> float:
        if character in " .,:;'!|iljtfr(){}[]-":
            return 0.36
        if character in "mwMW%@…" or unicodedata.east_asian_width(character) in "WF":
            return 1.0
        return 0.76 if character.isupper() or not character.isascii() else 0.59

    return _FONT_SIZE * sum(map(ems, text))


def _more(card: Card) -> str:
    return f" +{card.n_hidden:,} more" if card.n_hidden else ""


def _edges(cards: list[Card], boxes: dict[int, _Box]) -> Iterator[str]:
    """Bands that leave a parent side by side, so that they add up to the band that entered it."""
    tops = {card.node: boxes[card.node].middle - card.share * _WIDEST_EDGE / 2 for card in cards}
    for card in cards[1:]:
        parent, box, width = boxes[card.parent], boxes[card.node], card.share * _WIDEST_EDGE
        start, y = parent.left + parent.width, tops[card.parent] + width / 2
        tops[card.parent] += width
        yield (
            f'<path d="{_band(start, y, box.left, box.middle, width)}" fill="{card.colour}" '
            f'stroke="{card.colour}" opacity="0.45"/>'
        )


def _band(x0: float, y0: float, x1: float, y1: float, width: float) -> str:
    """An outline to fill, since a wide stroke folds over itself on a tight curve."""
    lean = max(-width, min(width, (y1 - y0) / 4)) / 2  # keeps a steep band wide
    upper, lower = (x0 + x1) / 2 + lean, (x0 + x1) / 2 - lean
    top0, top1, bottom0, bottom1 = (y + side * width / 2 for side in (-1, 1) for y in (y0, y1))
    return (
        f"M{x0:.0f} {top0:.1f}C{upper:.0f} {top0:.1f} {upper:.0f} {top1:.1f} {x1:.0f} {top1:.1f}v{width:.2f}"
        f"C{lower:.0f} {bottom1:.1f} {lower:.0f} {bottom0:.1f} {x0:.0f} {bottom0:.1f}z"
    )


def _card(card: Card, box: _Box) -> str:
    border, fill = (card.colour, tint(card.colour, 0.12)) if card.is_leaf else (_BORDER, "white")
    inner, bar_top = box.width - 2 * _PADDING, box.height - _PADDING - _BAR + 1
    lines = [f'<tspan font-weight="bold">{escape(line)}</tspan>' for line in card.title]
    lines.append(f'{escape(card.prediction)} <tspan dx="3" fill="{_GREY}">{escape(card.support)}</tspan>')
    parts = [
        f'<rect width="{box.width:.0f}" height="{box.height:.0f}" rx="6" fill="{fill}" stroke="{border}"/>',
        *(
            f'<text x="{_PADDING}" y="{_PADDING - 6 + number * _LINE}" xml:space="preserve">{line}</text>'
            for number, line in enumerate(lines, 1)
        ),
        *(
            f'<rect x="{_PADDING + start * inner:.1f}" y="{bar_top:.0f}" '
            f'width="{(stop - start) * inner:.1f}" height="{_BAR}" fill="{colour}"/>'
            for start, stop, colour in [(0.0, 1.0, _TRACK), *card.bar]
        ),
    ]
    if card.n_hidden:
        parts.append(f'<text x="{box.width + 5:.0f}" y="{_LINE}" fill="{_GREY}">{_more(card)}</text>')
    place = f"translate({box.left:.0f} {box.middle - box.height / 2:.1f})"
    return f'<g data-node="{card.node}" transform="{place}">{"".join(parts)}</g>'


def _legend(entries: list[tuple[str, str | None]], room: float) -> tuple[list[str], int]:
    """Its elements, and the height that they take."""
    parts, x, y = [], 0.0, 0
    for words, colour in entries:
        indent = _LINE if colour else 0
        if x and x + indent + _text_width(words) > room:
            x, y = 0.0, y + _LINE + 4
        if colour:
            parts.append(f'<rect x="{x:.0f}" y="{y}" width="10" height="10" rx="2" fill="{colour}"/>')
        parts.append(f'<text x="{x + indent:.0f}" y="{y + 9}">{escape(words)}</text>')
        x += indent + _text_width(words) + _LINE
    return parts, y + 2 * _LINE - 6
