"""Find numeric identifiers that give the target away, because the rows were sorted by it and then numbered.

All the evidence is from samples that depend on the set of rows alone, so the partitioning cannot matter.
"""

import re

import numpy as np
import pyarrow as pa

from disttree._native import Array
from disttree.columns import Kind, kind_of, ordering_of
from disttree.dataset.binning.profile import Profile

_FEWEST_ROWS = 100
_NAMED_ID = re.compile(r"(?i:(^|[\W_])id($|[\W_]))|[a-z]I[dD]$")
_CHANCE_REPEATS = 10  # measurements that should repeat this often, and never do, are not measurements
_CHANCE_CHANGES = 8  # with fewer, shuffled rows could look sorted
_OUT_OF_PLACE = 0.02  # the share of rows that a sorted table may have elsewhere, as after an append


def telling_row_numbers(profile: Profile, target: str, is_regression: bool) -> list[str]:
    """The features that number the rows, in an order that sorts the target."""
    if profile.n_rows <= _FEWEST_ROWS or not profile.distinct:
        return []
    hashes, table, rows = profile.labelled_sample.chosen()
    first = int(rows[hashes[rows].argmin()])  # the same row however the data is cut
    candidates = [
        name
        for name, distinct in profile.distinct.items()
        if (distinct.keys is None or len(distinct.keys) == profile.n_rows)
        and not profile.missing[name]
        and _is_whole(table[name][first])
    ]
    labelled = table.select([*candidates, target]).take(rows).combine_chunks()
    outcome = labelled[target].to_numpy()
    sorting = [name for name in candidates if _sorts(labelled[name].chunk(0), outcome, is_regression)]
    if not sorting:
        return []
    _, table, rows = profile.sample.chosen()
    if len(rows) < min(profile.n_rows, profile.sample.size):  # some rows are copies
        return []
    sampled = table.select(sorting).take(rows)
    return [name for name in sorting if _numbers_rows(name, sampled[name].combine_chunks(), profile.n_rows)]


def _is_whole(value: pa.Scalar) -> bool:
    """A cheap test of one value, which saves sorting most columns. `_numbers_rows` looks at every value."""
    return kind_of(value.type) is Kind.NUMBER and float(value.as_py()).is_integer()


def _sorts(column: pa.Array, outcome: Array, is_regression: bool) -> bool:
    """Whether, in this column's order, equal targets come together or numbers only rise or only fall."""
    keys = ordering_of(column.type).keys(column).values
    ranked = np.sort(keys)
    if np.any(ranked[1:] == ranked[:-1]):
        return False
    in_order = outcome[np.argsort(keys)]
    n_rises, n_falls = np.sum(in_order[1:] > in_order[:-1]), np.sum(in_order[1:] < in_order[:-1])
    if is_regression and n_rises + n_falls >= _FEWEST_ROWS:
        return bool(min(n_rises, n_falls) <= _OUT_OF_PLACE * (n_rises + n_falls))
    counts = np.unique(outcome, return_counts=True)[1]
    unavoidable = len(counts) - 1
    by_chance = len(outcome) - np.sum(counts**2) / len(outcome) - unavoidable
    return bool(by_chance >= _CHANCE_CHANGES and n_rises + n_falls - unavoidable <= _OUT_OF_PLACE * by_chance)


def _numbers_rows(name: str, sampled: pa.Array, n_rows: int) -> bool:
    """Whether whole numbers never repeat, and are either called an id or too close together for chance."""
    ordering = ordering_of(sampled.type)
    keys = np.unique(ordering.keys(sampled).values)
    if len(keys) < len(sampled):
        return False
    numbers = ordering.exact(keys)
    if np.inf in (-numbers[0], numbers[-1]) or np.any(numbers % 1):
        return False
    whole = np.asarray(np.frompyfunc(int, 1, 1)(numbers))
    n_places = (whole[-1] - whole[0]) // np.gcd.reduce(np.diff(whole)) + 1
    if n_places < 0.99 * n_rows:  # too few to go round; a sample may miss the ends
        return False
    is_dense = n_places <= 4 * n_rows or len(keys) ** 2 >= 2 * _CHANCE_REPEATS * n_places
    return bool(is_dense or _NAMED_ID.search(name))
