"""An exhaustive search in exact arithmetic, which shares no code with the package."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations


def cost(criterion, targets, weights):
    """Impurity times weight."""
    weights = [Fraction(weight) for weight in weights]
    total = sum(weights)
    if criterion == "squared_error":
        mean = sum(Fraction(y) * w for y, w in zip(targets, weights, strict=True)) / total
        return sum((Fraction(y) - mean) ** 2 * w for y, w in zip(targets, weights, strict=True))
    if criterion == "mae":
        pairs = list(zip(map(Fraction, targets), weights, strict=True))
        return min(sum(abs(y - centre) * w for y, w in pairs) for centre in set(map(Fraction, targets)))
    classes = Counter()
    for label, weight in zip(targets, weights, strict=True):
        classes[label] += weight
    if criterion == "gini":
        return total - sum(weight * weight for weight in classes.values()) / total
    if criterion == "error":
        return total - max(classes.values())
    return math.fsum(weight * math.log2(total / weight) for weight in classes.values())


def weighted_median(targets, weights):
    """Midway between the lowest and the highest target that have the least deviation."""
    pairs = [(Fraction(y), Fraction(w)) for y, w in zip(targets, weights, strict=True)]
    least = cost("mae", targets, weights)
    best = [centre for centre in targets if sum(abs(y - Fraction(centre)) * w for y, w in pairs) == least]
    return (min(best) + max(best)) / 2


def left_sides(values):
    """Every set of values that a two-way test may send left; thresholds come in the order of ties."""
    present = sorted(set(values) - {None})
    has_missing = None in values
    if present and isinstance(present[0], str | bool):
        first, *others = present + [None] * has_missing
        for size in range(len(others)):
            yield from ({first, *subset} for subset in combinations(others, size))
        return
    for stop in range(1, len(present)):
        yield set(present[:stop])
        if has_missing:
            yield {None, *present[:stop]}
    if has_missing and present:
        yield set(present)


def all_splits(columns, rows, targets, weights, criterion, min_leaf=1):
    """(cost, feature, left rows) for each allowed split of these rows, features in name order."""
    for name in sorted(columns):
        for side in left_sides([columns[name][row] for row in rows]):
            left = [row for row in rows if columns[name][row] in side]
            right = [row for row in rows if columns[name][row] not in side]
            if min(len(left), len(right)) >= min_leaf:
                costs = (
                    cost(criterion, [targets[r] for r in s], [weights[r] for r in s]) for s in (left, right)
                )
                yield sum(costs), name, left


def rows_by_node(model, table):
    """The training rows in each node, found by prediction."""
    parent = model.to_frame()["parent"].tolist()
    rows = [[] for _ in parent]
    for row, node in enumerate(model.apply(table).tolist()):
        while node >= 0:
            rows[node].append(row)
            node = parent[node]
    return rows


def id3_parts(column, rows):
    """Each way in which ID3 may part these rows: by value, or at each threshold, with missing apart."""
    present = sorted({column[row] for row in rows} - {None})
    if present and isinstance(present[0], str | bool):
        groupings = [[{value} for value in present]]
    else:
        groupings = [[set(present[:stop]), set(present[stop:])] for stop in range(1, max(2, len(present)))]
    for groups in groupings:
        parts = [
            part for group in (*groups, {None}) if (part := [row for row in rows if column[row] in group])
        ]
        if len(parts) > 1:
            yield parts
