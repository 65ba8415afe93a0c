"""Tables and trees on which an export is most likely to part from `predict`."""

import datetime as dt
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa

from disttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from disttree.model.tree import NONE, Branching, Tree, breadth_first_children, parents, sum_upward
from tests.helpers import tables
from tests.helpers.sharing import shared

NOON = dt.datetime(2024, 11, 3, 6)  # when New York's clocks go back
MICROSECONDS = [
    dt.timedelta(microseconds=n) for n in (-(10**15) - 1, -(18 * 10**8), -1, 0, 1, 2, 999_999, 10**9)
]
WORDS = [
    "",
    " ",
    "a",
    "A",
    "a ",
    "é",
    "e\u0301",
    "it's",
    '"',
    "\\",
    "\\n",
    "%s",
    "${x}",
    "--",
    "\x1b[2J\n",
    "\u202e🌳",
]


def _neighbours(values, dtype):
    values = np.array(values, dtype)
    with np.errstate(over="ignore"):
        around = [np.nextafter(values, dtype(-np.inf)), values, np.nextafter(values, dtype(np.inf))]
    return pa.array(np.unique(around))


COLUMNS = {
    "float32": _neighbours([-np.inf, -0.1, 0, 1, 2**24, np.inf], np.float32),
    "float64": _neighbours([-np.inf, -0.1, 0, 1e-300, 1 / 3, 1, 2**53, 1.2e308, np.inf], np.float64),
    "int8": pa.array([-128, -127, -1, 0, 3, 126, 127], pa.int8()),
    "int64": pa.array(
        [-(2**63), 1 - 2**63, 20250311, 20250312, 2**53, 2**53 + 1, 2**53 + 2, 2**63 - 2, 2**63 - 1]
    ),
    "decimal": pa.array(
        map(Decimal, ["-1.10", "-0.01", "0", "0.07", "0.29", "0.30", "99999999999.98", "99999999999.99"]),
        pa.decimal128(13, 2),
    ),
    "boolean": pa.array([False, True]),
    "string": pa.array(WORDS),
    "date": pa.array([dt.date(1, 1, 1), dt.date(1969, 12, 31), dt.date(1970, 1, 1), dt.date(9999, 12, 31)]),
    "timestamp": pa.array([NOON + each for each in MICROSECONDS], pa.timestamp("us")),
    "timestamp in ns": pa.array([NOON + each for each in MICROSECONDS], pa.timestamp("ns")),
    "zoned": pa.array([NOON + each for each in MICROSECONDS], pa.timestamp("us", "America/New_York")),
    "time": pa.array([dt.time(0), dt.time(0, 0, 0, 1), dt.time(12), dt.time(23, 59, 59, 999_999)]),
    "duration": pa.array(MICROSECONDS),
}
NANOSECONDS = pa.array([-2, -1, 0, 1, 1_700_000_000 * 10**9, 1_700_000_000 * 10**9 + 1], pa.timestamp("ns"))
UNSIGNED = pa.array([0, 2**63 - 1, 2**63, 2**64 - 2, 2**64 - 1], pa.uint64())


def with_missing(values):
    """The values, a null, and for floats a NaN and a negative zero."""
    more = [None, np.nan, -0.0] if pa.types.is_floating(values.type) else [None]
    return pa.concat_arrays([values, pa.array(more, values.type)])


def separating(values, as_categories=False):
    """A tree with a leaf for each value and for missing, and rows to try it on. Some categories are new."""
    table = pa.table({"x": with_missing(values)})
    known = table[1:] if as_categories and len(values) > 2 else table
    target = np.random.default_rng(0).permutation(len(known)) / 7
    return DecisionTreeRegressor(categorical=["x"] if as_categories else None).fit(known, target), table


@shared
def mixed_models():
    """Each algorithm, fitted on a table with nulls. `count` never has any."""
    classes, numbers = tables.class_table(400), tables.number_table(400)
    return {
        "cart": DecisionTreeClassifier(max_depth=6).fit(classes, "label"),
        "regression": DecisionTreeRegressor("mae", max_depth=5).fit(numbers, "amount"),
        "id3": ID3Classifier(max_depth=4).fit(classes, "label"),
        "c45": C45Classifier(min_samples_leaf=5, categorical=["count"]).fit(classes, "label"),
    }


def mixed_rows(n_rows=300):
    """New rows for those models: a fifth of each column is missing, and some categories are new."""
    table, random = tables.class_table(n_rows, seed=1).drop_columns("label"), np.random.default_rng(2)
    columns = {name: table[name].to_pylist() for name in table.column_names}
    columns["colour"][::11] = ["mauve"] * len(columns["colour"][::11])
    columns["size"][::13] = [np.nan] * len(columns["size"][::13])
    columns["count"][::17] = [99] * len(columns["count"][::17])
    return pa.table(
        {
            name: pa.array(values, table[name].type, mask=random.random(n_rows) < 0.2)
            for name, values in columns.items()
        }
    )


def shaped(estimator, n_children):
    """Give an estimator a two-way tree of this shape, whose leaves take x = 0, 1, 2, ... in order."""
    n_children = np.array(n_children)
    first_child, parent, is_split = breadth_first_children(n_children), parents(n_children), n_children > 0
    rows = sum_upward(1 - is_split, parent)
    start = np.zeros(len(rows), np.int64)
    for node in np.flatnonzero(is_split):
        start[first_child[node] : first_child[node] + 2] = start[node], start[node] + rows[first_child[node]]
    model = estimator.fit(pa.table({"x": [0.0, 1.0, 2.0]}), ["a", "b", "c"]).model_
    branching = Branching.leaves(len(rows))._replace(
        n_children=n_children,
        first_child=first_child,
        feature=np.where(is_split, 0, NONE),
        default_branch=np.where(is_split & (model.algorithm == "cart"), 0, NONE),
    )
    threshold = np.where(is_split, (start + rows[first_child] - 0.5).astype(object), None)
    value = np.random.default_rng(0).dirichlet(np.ones(3), len(rows))
    estimator.model_ = replace(
        model, tree=Tree(branching, threshold, rows, rows / rows[0], 0.0 * rows, value)
    )
    return estimator


def chain(depth):
    """The shape of a tree whose splits go on to the left and to the right by turns."""
    return [2, *([2, 0, 0, 2] * depth)[: 2 * (depth - 1)], 0, 0]


def full(depth):
    return [2] * (2**depth - 1) + [0] * 2**depth


def with_rare_categories(estimator, unlisted_are_rare):
    """A tree that gives the rare categories a class of their own, and rows with each kind of value."""
    words = ["a"] * 30 + ["b"] * 20 + ["c", "d", "e"] * 3
    fitted = estimator(max_categories=2).fit(pa.table({"x": words}), [min(word, "c") for word in words])
    (feature,) = fitted.model_.features
    assert {"d", "e"} <= set(feature.rare)
    if unlisted_are_rare:
        fitted.model_ = replace(fitted.model_, features=(replace(feature, rare=(), unlisted_are_rare=True),))
    return fitted, pa.table({"x": ["a", "b", "c", "e", "new", None]})


def _round(middle, step, arrow_type=None):
    return pa.array([middle - step, middle, middle + step], arrow_type)


_NOON, _TICK = dt.datetime(2024, 2, 28, 12), dt.timedelta(microseconds=1)
_FLOAT32 = pa.array([0.1, 0.2], pa.float32())

# Two training values; three of a finer type, round the threshold between them; and its words.
FINER = {
    "integer": (pa.array([20, 25]), _round(22.5, 0.2), "22.5"),
    "negative": (pa.array([-25, -20]), _round(-22.5, 0.2), "-22.5"),
    "large": (pa.array([10**15, 10**15 + 1]), _round(10**15 + 0.5, 0.25), "1000000000000000.5"),
    "decimal": (
        pa.array([Decimal("1.10"), Decimal("1.21")]),
        _round(Decimal("1.155"), Decimal("0.0001")),
        "1.155",
    ),
    "float32": (_FLOAT32, _round(0.15000000223517418, 1e-12), "0.15000000223517418"),
    "float64": (pa.array([0.1, 0.7]), _round(0.39999999999999997, 6e-17), "0.39999999999999997"),
    "date": (
        pa.array([dt.date(2024, 2, 28), dt.date(2024, 2, 29)]),
        _round(_NOON, _TICK),
        "2024-02-28 12:00:00",
    ),
    "midnight": (
        pa.array([dt.date(2024, 2, 27), dt.date(2024, 2, 29)]),
        _round(dt.datetime(2024, 2, 28), _TICK),
        "2024-02-28",
    ),
    "seconds": (
        pa.array([_NOON, _NOON + 10**6 * _TICK], pa.timestamp("s")),
        _round(_NOON + 500_000 * _TICK, _TICK),
        "2024-02-28 12:00:00.5",
    ),
}
