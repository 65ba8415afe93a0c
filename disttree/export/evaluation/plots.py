"""Small line plots, as SVG to set inside a page. Text and axes take the page's colour."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from disttree._native import Array

_WIDTH, _HEIGHT = 310, 290
_LEFT, _RIGHT, _TOP, _BOTTOM = 54, 290, 28, 248


class PlotLine(NamedTuple):
    x: Array
    y: Array
    colour: str


class PlotFrame(NamedTuple):
    """The axes hold the lines, and the guide too."""

    title: str
    x_name: str
    y_name: str
    guide: tuple[float, float, float, float] | None = None  # a dashed line: x and y of each end
    has_dots: bool = False
    holds_unit_square: bool = True


def line_plot(frame: PlotFrame, lines: Sequence[PlotLine]) -> str:
    lines = [
        PlotLine(x[known], y[known], colour) for x, y, colour in lines if (known := np.isfinite(x + y)).any()
    ]
    guide = np.reshape(frame.guide or [], (-1, 2))
    square = np.eye(2)[: 2 * frame.holds_unit_square]
    held = np.concatenate([guide, square, *(np.column_stack([x, y]) for x, y, _ in lines)])
    x_ticks, y_ticks = (round_ticks(float(each.min()), float(each.max())) for each in held.T)

    def placed(x: Array, y: Array) -> Array:
        across = np.interp(x, x_ticks[[0, -1]], [_LEFT, _RIGHT])
        up = np.interp(y, y_ticks[[0, -1]], [_BOTTOM, _TOP])
        return np.round(2 * np.column_stack([across, up])) / 2

    middle, grid = (_LEFT + _RIGHT) / 2, []
    parts = [svg_text(middle, 16, frame.title, 'font-weight="600" font-size="13"')]
    parts.append(svg_text(middle, _HEIGHT - 8, frame.x_name))
    parts.append(svg_text(-(_TOP + _BOTTOM) / 2, 12, frame.y_name, 'transform="rotate(-90)"'))
    for tick, y in zip(y_ticks.tolist(), np.linspace(_BOTTOM, _TOP, len(y_ticks)).tolist(), strict=True):
        grid.append(f"M{_LEFT} {y:g}H{_RIGHT}")
        parts.append(svg_text(_LEFT - 5, y + 4, tick_words(tick), 'text-anchor="end"'))
    for tick, x in zip(x_ticks.tolist(), np.linspace(_LEFT, _RIGHT, len(x_ticks)).tolist(), strict=True):
        grid.append(f"M{x:g} {_TOP}V{_BOTTOM}")
        parts.append(svg_text(x, _BOTTOM + 15, tick_words(tick)))
    parts.append(f'<path d="{"".join(grid)}" stroke="currentColor" opacity=".15"/>')
    if frame.guide:
        ends = _pairs(placed(*guide.T))
        parts.append(f'<path d="M{ends}" stroke="currentColor" stroke-dasharray="4" opacity=".5"/>')
    parts += [_drawn(placed(x, y), colour, frame.has_dots) for x, y, colour in lines]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" role="img" '
        f'aria-label="{escape(frame.title)}" font-size="11" text-anchor="middle" fill="currentColor">'
        f"{''.join(parts)}</svg>"
    )


def _drawn(points: Array, colour: str, has_dots: bool) -> str:
    # Of the points in one column of half pixels, the first and the last are enough.
    moves = points[1:, 0] != points[:-1, 0]
    points = points[np.append(True, moves) | np.append(moves, True)]
    dots = [f'<circle cx="{x:g}" cy="{y:g}" r="3" fill="{colour}"/>' for x, y in points.tolist() if has_dots]
    return (
        f'<polyline points="{_pairs(points)}" fill="none" stroke="{colour}" stroke-width="2"/>{"".join(dots)}'
    )


def _pairs(points: Array) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points.tolist())


def round_ticks(low: float, high: float) -> Array:
    """About five round steps that span the range."""
    least = max(1e-4 * abs(low), 1e-4 * abs(high), 1e-300) if low or high else 1.0  # that labels tell apart
    span = max(high - low, least) * (1 - 1e-9)
    power = 10.0 ** math.floor(math.log10(span / 5))
    step = next(each * power for each in (1, 2, 5, 10) if 5 * each * power >= span)
    first = math.floor(low / step + 1e-6)
    return step * np.arange(first, max(first + 1, math.ceil(high / step - 1e-6)) + 1)


def tick_words(tick: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(tick) < 1e13:
            return f"{tick / size:g}{suffix}"
    return f"{tick:g}"


def svg_text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {attributes}>{escape(words)}</text>'
