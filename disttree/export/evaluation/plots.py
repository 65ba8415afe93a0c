"""Small line plots, as SVG to set inside a page. Text and axes take the page's colour."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from disttree._native import Array

_WIDTH, _HEIGHT = 300, 290
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 288, 28, 248


class PlotLine(NamedTuple):
    x: Array
    y: Array
    colour: str


class PlotFrame(NamedTuple):
    """The horizontal axis runs from 0 to 1."""

    title: str
    x_name: str
    y_name: str
    guide: tuple[float, float] | None = None  # the heights of a dashed line's ends
    has_dots: bool = False


def line_plot(frame: PlotFrame, lines: Sequence[PlotLine]) -> str:
    lines = [
        PlotLine(x[known], y[known], colour) for x, y, colour in lines if (known := np.isfinite(x + y)).any()
    ]
    ticks = _ticks(max([1.0, *(float(line.y.max()) for line in lines)]))
    top, middle = ticks[-1], (_LEFT + _RIGHT) / 2
    parts = [_text(middle, 16, frame.title, 'font-weight="600" font-size="13"')]
    parts.append(_text(middle, _HEIGHT - 8, frame.x_name))
    parts.append(_text(-(_TOP + _BOTTOM) / 2, 12, frame.y_name, 'transform="rotate(-90)"'))
    grid = []
    for tick in ticks:
        grid.append(f"M{_LEFT} {_y(tick / top):g}H{_RIGHT}")
        parts.append(_text(_LEFT - 5, _y(tick / top) + 4, f"{tick:g}", 'text-anchor="end"'))
    for tick in _ticks(1.0):
        grid.append(f"M{_x(tick):g} {_TOP}V{_BOTTOM}")
        parts.append(_text(_x(tick), _BOTTOM + 15, f"{tick:g}"))
    parts.append(f'<path d="{"".join(grid)}" stroke="currentColor" opacity=".15"/>')
    if frame.guide:
        ends = f"M{_LEFT} {_y(frame.guide[0] / top):g}L{_RIGHT} {_y(frame.guide[1] / top):g}"
        parts.append(f'<path d="{ends}" stroke="currentColor" stroke-dasharray="4" opacity=".5"/>')
    parts += [_drawn(line, top, frame.has_dots) for line in lines]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" role="img" '
        f'aria-label="{escape(frame.title)}" font-size="11" text-anchor="middle" fill="currentColor">'
        f"{''.join(parts)}</svg>"
    )


def _drawn(line: PlotLine, top: float, has_dots: bool) -> str:
    points = np.round(2 * np.column_stack([_x(line.x), _y(line.y / top)])) / 2
    # Of the points in one column of half pixels, the first and the last are enough.
    moves = points[1:, 0] != points[:-1, 0]
    points = points[np.append(True, moves) | np.append(moves, True)].tolist()
    path = " ".join(f"{x:g},{y:g}" for x, y in points)
    dots = [f'<circle cx="{x:g}" cy="{y:g}" r="3" fill="{line.colour}"/>' for x, y in points if has_dots]
    return f'<polyline points="{path}" fill="none" stroke="{line.colour}" stroke-width="2"/>{"".join(dots)}'


def _ticks(highest: float) -> list[float]:
    """Up to five round steps from 0, which reach `highest`."""
    highest = round(highest, 9)
    power = 10.0 ** math.floor(math.log10(highest / 5))
    step = next(each * power for each in (1, 2, 5, 10) if 5 * each * power >= highest)
    return [step * index for index in range(math.ceil(highest / step) + 1)]


def _x(share: Array | float) -> Array:
    return np.asarray(_LEFT + share * (_RIGHT - _LEFT))


def _y(share: Array | float) -> Array:
    return np.asarray(_BOTTOM - share * (_BOTTOM - _TOP))


def _text(x: Array | float, y: Array | float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {attributes}>{escape(words)}</text>'
