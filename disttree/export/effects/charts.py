"""Charts of features' effects, as SVG. Text and axes take the page's colour, and all text is escaped."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats
from disttree.errors import printable
from disttree.export.evaluation.plots import round_ticks, svg_text, tick_words
from disttree.export.style import class_colour, scale_colour, tint
from disttree.export.vocabulary import shortened

_LETTER, _LONGEST_WORDS = 6.6, 32  # pixels a character, about; and characters
_ROW, _TOP, _PLOT_WIDTH, _PLOT_HEIGHT = 20, 34, 460, 260
_END, _START = 'text-anchor="end"', 'text-anchor="start"'
_FAINT = 'stroke="currentColor" opacity=".15"'
_BLUE = class_colour(1)


class Chart(NamedTuple):
    width: float
    height: float
    parts: list[str]


class ChartAxis(NamedTuple):
    """A feature's values along one side of a chart."""

    name: str
    words: list[str]
    positions: Floats  # NaN for a value that has no place on a line, such as a missing one
    ticks: Floats  # they span the positions; empty if there are none
    tick_words: list[str]


def as_svg(title: str, charts: Sequence[Chart]) -> str:
    """The charts, one below the other."""
    tops = np.cumsum([0, *(each.height for each in charts)]).tolist()
    width = max(each.width for each in charts)
    groups = (
        f'<g transform="translate(0 {top:g})">{"".join(each.parts)}</g>'
        for top, each in zip(tops, charts, strict=False)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{tops[-1]:g}" role="img" '
        f'aria-label="{escape(printable(title))}" font-family="system-ui, sans-serif" font-size="11" '
        f'text-anchor="middle" fill="currentColor">{"".join(groups)}</svg>'
    )


def bar_chart(title: str, measure: str, names: Sequence[str], means: Floats, deviations: Floats) -> Chart:
    """A bar from 0 for each name, with a line for its mean plus and minus its deviation."""
    ends = np.array([means - deviations, means + deviations, 0 * means])
    chart, ticks, left = _rows_chart(title, measure, names, ends)
    low, high, zero = _across(ends, ticks, left)
    for row, mean in enumerate(_across(means, ticks, left).tolist()):
        if np.isfinite(mean):
            y, (start, stop) = _TOP + _ROW * (row + 0.5), sorted((zero[row], mean))
            tip = _tip(f"{names[row]}: {means[row]:.4g} ± {deviations[row]:.2g}")
            chart.parts.append(_box(start, y - 7, max(stop - start, 0.5), 14, _BLUE, tip))
            chart.parts.append(
                f'<path d="M{low[row]:g} {y:g}H{high[row]:g}" stroke="currentColor" stroke-width="1.5"/>'
            )
    return chart


def dot_chart(title: str, measure: str, axis: ChartAxis, series: Sequence[str], values: Floats) -> Chart:
    """A row for each category, with a dot for each of `series`. `values` is (categories, series)."""
    chart, ticks, left = _rows_chart(title, measure, axis.words, values)
    for (row, index), x in np.ndenumerate(_across(values, ticks, left)):
        y, tip = _TOP + _ROW * (row + 0.5), f"{axis.words[row]}: {values[row, index]:.4g}"
        if not index:
            chart.parts.insert(
                0, f'<path d="M{left:g} {y:g}h{_PLOT_WIDTH}" {_FAINT} stroke-dasharray="1 3"/>'
            )
        chart.parts.append(_dot(x, y, 4, _colour(index, series), tip))
    return _with_key(chart, series)


def line_chart(title: str, measure: str, axis: ChartAxis, series: Sequence[str], values: Floats) -> Chart:
    """A line for each of `series`. Values that have no place on the axis stand apart, to its right."""
    ticks, left, bottom = _ticks_for(values), 72, _TOP + _PLOT_HEIGHT
    on_line, apart = np.isfinite(axis.positions), np.flatnonzero(~np.isfinite(axis.positions))
    x = _across(axis.positions, axis.ticks, left)
    x[apart] = left + _PLOT_WIDTH + 70 * (1 + np.arange(len(apart)))
    y, right = np.interp(values, ticks[[0, -1]], [bottom, _TOP]), max(left + _PLOT_WIDTH, x.max())
    parts = [_title(title), _words(left + _PLOT_WIDTH / 2, bottom + 36, axis.name, most=60)]
    parts.append(_words(-(_TOP + bottom) / 2, 14, measure, 'transform="rotate(-90)"', 44))
    for tick, at in zip(ticks.tolist(), np.linspace(bottom, _TOP, len(ticks)).tolist(), strict=True):
        parts.append(f'<path d="M{left} {at:g}H{right:g}" {_FAINT}/>')
        parts.append(_words(left - 6, at + 4, tick_words(tick), _END))
    places = [*_across(axis.ticks, axis.ticks, left).tolist(), *x[apart].tolist()]
    for at, words in zip(places, [*axis.tick_words, *(axis.words[each] for each in apart)], strict=True):
        parts += [f'<path d="M{at:g} {_TOP}V{bottom}" {_FAINT}/>', _words(at, bottom + 16, words)]
    order = np.flatnonzero(on_line)[np.argsort(x[on_line])]
    for index in range(len(series)):
        colour, points = _colour(index, series), " ".join(f"{x[at]:g},{y[at, index]:g}" for at in order)
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        for at, words in enumerate(axis.words):
            tip = f"{words}: {values[at, index]:.4g}"
            parts.append(_dot(x[at], y[at, index], 2.5 if on_line[at] else 4, colour, tip))
    return _with_key(Chart(max(right + 64, _title_width(title)), bottom + 48, parts), series)


def heat_chart(title: str, measure: str, across: ChartAxis, up: ChartAxis, values: Floats) -> Chart:
    """A cell of one size for each pair of values, however far apart they are. `values` is (across, up)."""
    n_across, n_up = values.shape
    width, height = min(60, _PLOT_WIDTH / n_across), min(30, max(_PLOT_HEIGHT, 13 * min(n_up, 60)) / n_up)
    left, bottom, right = 22 + _room(up.words), _TOP + height * n_up, 22 + _room(up.words) + width * n_across
    low, high = float(values.min()), float(values.max())
    parts = [_title(title), _words(-(_TOP + bottom) / 2, 14, up.name, 'transform="rotate(-90)"')]
    for (column, row), value in np.ndenumerate(values):
        colour = _heat((value - low) / (high - low) if high > low else 0.5)
        tip = _tip(f"{across.words[column]}, {up.words[row]}: {value:.4g}")
        parts.append(_box(left + width * column, bottom - height * (row + 1), width, height, colour, tip))
    for row in _thinned(n_up, height):
        parts.append(_words(left - 6, bottom - height * (row + 0.5) + 4, up.words[row], _END))
    for column in _thinned(n_across, width):
        turned = (
            f'{_END} transform="translate({left + width * (column + 0.5) + 4:g} {bottom + 6:g}) rotate(-90)"'
        )
        parts.append(_words(0, 0, across.words[column], turned))
    foot, key_height = bottom + _room(across.words) + 14, 120
    parts.append(_words((left + right) / 2, foot, across.name, most=60))
    parts += [_box(right + 20, _TOP + 20 + 5 * step, 14, 5, _heat(1 - step / 23)) for step in range(24)]
    parts.append(_words(right + 20, _TOP + 10, measure, _START))
    for y, end in ((28, high), (20 + key_height, low)):
        parts.append(_words(right + 40, _TOP + y, f"{end:.4g}", _START))
    whole_width = max(right + 20 + max(90, _room([measure])), _title_width(title))
    return Chart(whole_width, max(foot + 14, _TOP + key_height + 34), parts)


def _rows_chart(title: str, measure: str, names: Sequence[str], values: Floats) -> tuple[Chart, Array, float]:
    """The frame of a chart that has a row for each name; its ticks; and where they start."""
    ticks, left, bottom = _ticks_for(values), _room(names) + 6, _TOP + _ROW * len(names)
    parts = [_title(title), _words(left + _PLOT_WIDTH / 2, bottom + 36, measure, most=60)]
    parts += [_words(left - 8, _TOP + _ROW * (row + 0.5) + 4, name, _END) for row, name in enumerate(names)]
    for tick, x in zip(ticks.tolist(), _across(ticks, ticks, left).tolist(), strict=True):
        parts += [f'<path d="M{x:g} {_TOP}V{bottom}" {_FAINT}/>', _words(x, bottom + 16, tick_words(tick))]
    return Chart(max(left + _PLOT_WIDTH + 30, _title_width(title)), bottom + 48, parts), ticks, left


def _with_key(chart: Chart, series: Sequence[str]) -> Chart:
    if len(series) == 1:
        return chart
    parts = list(chart.parts)
    for index, name in enumerate(series):
        y = _TOP + 8 + _ROW * index
        parts += [
            _dot(chart.width, y, 4, _colour(index, series), name),
            _words(chart.width + 10, y + 4, name, _START),
        ]
    return Chart(chart.width + 14 + _room(series), max(chart.height, _TOP + _ROW * len(series) + 8), parts)


def _ticks_for(values: Floats) -> Array:
    known = values[np.isfinite(values)]
    return round_ticks(float(known.min()), float(known.max())) if len(known) else round_ticks(0.0, 1.0)


def _across(values: Floats, ticks: Array, left: float) -> Array:
    span = ticks[[0, -1]] if len(ticks) else [0, 1]
    return np.asarray(np.interp(values, span, [left, left + _PLOT_WIDTH])).round(1)


def _thinned(n_cells: int, size: float) -> range:
    """The cells that have room for their words, the last among them: it may be that of missing values."""
    return range(n_cells - 1, -1, -int(np.ceil(12.5 / size)))


def _colour(index: int, series: Sequence[str]) -> str:
    return _BLUE if len(series) == 1 else class_colour(index)


def _heat(position: float) -> str:
    """Pale in the middle, so that both ends stand out."""
    return tint(scale_colour(float(position > 0.5)), 0.08 + 0.92 * abs(2 * position - 1))


def _room(texts: Sequence[str]) -> float:
    """For the longest. A character outside the Latin, Greek and Cyrillic scripts may be twice as wide."""
    shown = (shortened(printable(text), _LONGEST_WORDS) for text in texts)
    return 10 + round(_LETTER * max(sum(1 + (ord(each) > 0x2E7F) for each in text) for text in shown))


def _title(title: str) -> str:
    return _words(8, 18, title, f'{_START} font-weight="600" font-size="13"', 90)


def _title_width(title: str) -> float:
    return 16 + 8 * min(len(title), 90)


def _words(x: float, y: float, text: str, attributes: str = "", most: int = _LONGEST_WORDS) -> str:
    return svg_text(x, y, shortened(printable(text), most), attributes)


def _tip(text: str) -> str:
    return f"<title>{escape(printable(text))}</title>"


def _dot(x: float, y: float, radius: float, colour: str, tip: str) -> str:
    return f'<circle cx="{x:g}" cy="{y:g}" r="{radius:g}" fill="{colour}">{_tip(tip)}</circle>'


def _box(x: float, y: float, width: float, height: float, colour: str, tip: str = "") -> str:
    size = f'x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}"'
    return f'<rect {size} fill="{colour}" shape-rendering="crispEdges">{tip}</rect>'
