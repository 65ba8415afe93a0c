"""What each node predicts, as every picture shows it: in words, as a colour and as a bar."""

import colorsys
import math
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from disttree._native import Array
from disttree.columns import value_words
from disttree.export.shares import ROWS, Shares
from disttree.export.vocabulary import shortened
from disttree.model import Model

_CLASS_COLOURS = (
    *("#e07b39", "#3b7dc4", "#3fa372", "#a565c2", "#d6536d"),
    *("#c9a227", "#35aab8", "#8c6d55", "#e08fc0", "#7f9a36"),
)
_LOW_TO_HIGH = np.array([(59, 125, 196), (150, 140, 170), (224, 110, 45)])
NEUTRAL = "#94a3b8"
_MOST_IN_BAR = 12
_MOST_IN_LEGEND = 30
_GOLDEN_TURN = 0.381966
_ROUNDING = 1e-6  # of a boosted tree's largest step


class Segment(NamedTuple):
    """A coloured part of a bar that runs from 0 to 1."""

    start: float
    stop: float
    colour: str


class NodeStyle(Protocol):
    def prediction(self, node: int) -> str: ...

    def support(self, node: int) -> str:
        """What follows the prediction, such as `82% of 1,200 rows`."""

    def colour(self, node: int) -> str: ...

    def bar(self, node: int) -> list[Segment]:
        """From left to right, without overlaps."""

    def legend(self) -> list[tuple[str, str | None]]:
        """Words, each with its colour if it has one."""


def style_of(model: Model, nodes: Array) -> NodeStyle:
    """The legend and the scale suit these nodes."""
    if model.is_score:
        return ScoreStyle(model, nodes)
    return ClassStyle(model, nodes) if model.is_classifier else RegressionStyle(model, nodes)


class ClassStyle:
    def __init__(self, model: Model, nodes: Array) -> None:
        self._model, self._tree, self._nodes = model, model.tree, nodes
        self.shares = Shares(model)
        self.words = value_words(model.target.classes or (), model.target.type)
        self.colours = [class_colour(label) for label in range(len(self.words))]

    def _label(self, node: int) -> int:
        return int(self._model.node_class[node])

    def prediction(self, node: int) -> str:
        return self.words[self._label(node)]

    def support(self, node: int) -> str:
        if not self._tree.rows[node]:
            return "no rows"
        share = self._tree.value[node, self._label(node)]
        percent = ">99%" if 0.995 <= share < 1 - 1e-12 else f"{share:.0%}"  # 100% is kept for pure nodes
        return self.shares.part(percent, node)

    def colour(self, node: int) -> str:
        return self.colours[self._label(node)]

    def largest(self, node: int) -> list[int]:
        """The node's commonest classes, in their own order."""
        shares = self._tree.value[node]
        labels = np.flatnonzero(shares if self._tree.rows[node] else [])
        return sorted(labels[np.argsort(-shares[labels], kind="stable")[:_MOST_IN_BAR]].tolist())

    def bar(self, node: int) -> list[Segment]:
        labels = self.largest(node)
        ends = pairwise(accumulate(self._tree.value[node, labels].tolist(), initial=0.0))
        return [Segment(*own, self.colours[label]) for own, label in zip(ends, labels, strict=True)]

    def legend(self, room: int | None = 32) -> list[tuple[str, str | None]]:
        labels = list(range(len(self.words)))
        if len(labels) > _MOST_IN_LEGEND:
            labels = np.unique(self._model.node_class[self._nodes])[:_MOST_IN_LEGEND].tolist()
        entries = [(shortened(self.words[label], room), self.colours[label]) for label in labels]
        rest = len(self.words) - len(labels)
        return [*entries, *([(f"and {rest:,} more", None)] if rest else []), *_basis_note(self.shares)]


class RegressionStyle:
    """Each bar is the prediction plus and minus the spread, on an axis that all the nodes share."""

    _MARK, _MARK_COLOUR = 0.015, "#1f2937"

    def __init__(self, model: Model, nodes: Array) -> None:
        self._tree, self._value, self._spread = model.tree, model.tree.value[:, 0], spreads(model)
        self.shares = Shares(model)
        self.names = _spread_names(model)
        self._scale = self._spread[0]
        values, spread = self._value[nodes], self._spread[nodes]
        self._lowest, self._highest = float(values.min()), float(values.max())
        self._axis = float((values - spread).min()), float((values + spread).max())

    def prediction(self, node: int) -> str:
        return number_words(self._value[node], self._spread[node] or self._scale)

    def spread(self, node: int) -> str:
        return number_words(self._spread[node], self._spread[node])

    def support(self, node: int) -> str:
        rows = self.shares.size(node)
        return f"± {self.spread(node)} in {rows}" if self._spread[node] else f"in {rows}"

    def colour(self, node: int) -> str:
        return scale_colour(_position(self._value[node], self._lowest, self._highest))

    def bar(self, node: int) -> list[Segment]:
        value, spread, colour = self._value[node], self._spread[node], self.colour(node)
        low, middle, high = (_position(value + side * spread, *self._axis) for side in (-1, 0, 1))
        mark = Segment(middle * (1 - self._MARK), middle * (1 - self._MARK) + self._MARK, self._MARK_COLOUR)
        parts = Segment(low, mark.start, colour), mark, Segment(mark.stop, high, colour)
        return [part for part in parts if part.start < part.stop]

    def legend(self) -> list[tuple[str, str | None]]:
        scale = self._highest - self._lowest or self._scale
        start, stop = (number_words(end, scale) for end in self._axis)
        return [
            (number_words(self._lowest, scale), scale_colour(0)),
            (number_words(self._highest, scale), scale_colour(1)),
            (f"Bars: {' ± '.join(self.names)}, from {start} to {stop}", None),
            *_basis_note(self.shares),
        ]


class ScoreDirection(NamedTuple):
    """What it means that a boosted tree lowers its score, or raises it."""

    words: str
    colour: str


class ScoreStyle:
    """What a boosted tree adds to its score. The colour is that of the sign, and each bar starts at zero."""

    def __init__(
        self, model: Model, nodes: Array, directions: tuple[ScoreDirection, ScoreDirection] | None = None
    ) -> None:
        self.shares, value = Shares(model), model.tree.value[:, 0]
        self._reach = float(abs(value[nodes]).max())
        # A root's step is often zero but for rounding.
        self._value = np.where(abs(value) <= _ROUNDING * abs(value).max(), 0.0, value)
        self._down, self._up = directions or (
            ScoreDirection("lowers the score", scale_colour(0)),
            ScoreDirection("raises the score", scale_colour(1)),
        )

    def direction(self, node: int) -> ScoreDirection:
        if not self._value[node]:
            return ScoreDirection("no change", NEUTRAL)
        return self._up if self._value[node] > 0 else self._down

    def prediction(self, node: int) -> str:
        return _signed(self._value[node])

    def support(self, node: int) -> str:
        return f"in {self.shares.size(node)}"

    def colour(self, node: int) -> str:
        return self.direction(node).colour

    def bar(self, node: int) -> list[Segment]:
        start, stop = sorted([0.5, _position(self._value[node], -self._reach, self._reach)])
        return [Segment(start, stop, self.colour(node))] if start < stop else []

    def legend(self) -> list[tuple[str, str | None]]:
        bars = (
            f"Bars: what the tree adds to the score, from {_signed(-self._reach)} to {_signed(self._reach)}"
        )
        return [self._down, self._up, (bars, None), *_basis_note(self.shares)]


def _signed(step: float) -> str:
    return "+" * bool(step > 0) + number_words(step, abs(step))


def _basis_note(shares: Shares) -> list[tuple[str, str | None]]:
    return [] if shares.basis == ROWS else [(f"Shares are of the {shares.basis}", None)]


def spreads(model: Model) -> Array:
    """In the target's own unit: the standard deviation, or for MAE the mean deviation about the median.

    A Poisson tree has no variances. But a row's deviance is near its squared error over the mean.
    """
    if model.is_score:
        return np.zeros(len(model.tree))
    if _is_poisson(model):
        return np.asarray(np.sqrt(2 * model.tree.impurity) * np.sqrt(np.abs(model.tree.value[:, 0])))
    return model.tree.impurity if _uses_medians(model) else np.asarray(np.sqrt(model.tree.impurity))


def _spread_names(model: Model) -> tuple[str, str]:
    if _uses_medians(model):
        return "median", "mean deviation"
    return "mean", "approximate standard deviation" if _is_poisson(model) else "standard deviation"


def _is_poisson(model: Model) -> bool:
    return model.parameters.get("criterion") == "poisson"


def _uses_medians(model: Model) -> bool:
    return model.parameters.get("criterion") in ("absolute_error", "mae")


def number_words(number: float, spread: float) -> str:
    """To the third digit of the spread, and with at least three digits of its own."""
    if not number or not math.isfinite(number):
        return f"{number + 0.0:g}"
    magnitude = math.floor(math.log10(abs(number)))
    finest = math.floor(math.log10(spread)) if 0 < spread < math.inf else -math.inf
    digits = int(min(15, 3 + max(0, magnitude - finest)))
    if not -5 < magnitude < 15:
        return f"{number:.{digits}g}"
    text = f"{number:,.{max(0, digits - 1 - magnitude)}f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _position(number: float, low: float, high: float) -> float:
    span = high / 2 - low / 2  # halved, since the difference could overflow
    return float(number / 2 - low / 2) / span if 0 < span < math.inf else 0.5


def scale_colour(position: float) -> str:
    return _hex(*(np.interp(position, (0, 0.5, 1), channel) for channel in _LOW_TO_HIGH.T))


def class_colour(label: int) -> str:
    if label < len(_CLASS_COLOURS):
        return _CLASS_COLOURS[label]
    channels = colorsys.hls_to_rgb(label * _GOLDEN_TURN % 1, (0.36, 0.5, 0.66)[label % 3], 0.5)
    return _hex(*(255 * channel for channel in channels))


def tint(colour: str, strength: float) -> str:
    """The colour thinned with white."""
    return _hex(*(255 - (255 - channel) * strength for channel in bytes.fromhex(colour[1:])))


def _hex(*channels: float) -> str:
    return "#" + bytes(round(channel) for channel in channels).hex()
