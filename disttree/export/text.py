"""A tree as indented text."""

import math
from collections.abc import Iterator

import numpy as np

from disttree.columns import value_words
from disttree.errors import InputError, printable
from disttree.export.conditions import Conditions
from disttree.export.shares import Shares
from disttree.export.style import spreads
from disttree.model import Model


def text_lines(model: Model, max_depth: int | None, max_categories: int | None) -> Iterator[str]:
    """A line a node. Walks with a stack, since a tree may be deeper than Python's recursion allows."""
    if (max_depth or 0) < 0 or (max_categories is not None and max_categories < 1):
        raise InputError("`max_depth` must be 0 or more, and `max_categories` 1 or more. None shows all.")
    tree, conditions, shares = model.tree, Conditions(model, max_categories), Shares(model)
    classes = value_words(model.target.classes or (), model.target.type)
    spread = np.zeros(0) if model.is_classifier else spreads(model)
    waiting = [(0, "", "")]
    while waiting:
        node, lead, indent = waiting.pop()
        rows = shares.size(node)
        if not tree.rows[node]:
            summary = f"{classes[model.node_class[node]]} (no rows)"
        elif model.is_classifier:
            label = model.node_class[node]
            percent = f"{tree.value[node, label]:.1%}"
            summary = f"{classes[label]} ({shares.part(percent, node)})"
        elif model.is_score:
            summary = f"{tree.value[node, 0]:+.6g} ({rows})"
        else:
            summary = f"{_rounded(tree.value[node, 0], spread[node])} ({rows})"
        is_cut = not tree.is_leaf[node] and tree.depth[node] == max_depth
        title = conditions[node] if node else printable(model.target.name or "y")
        yield f"{lead}{title}: {summary}{' ...' if is_cut else ''}"
        if not is_cut:
            children = tree.branching.child_range(node)
            for child in reversed(children):
                fork, stem = ("`-- ", "    ") if child == children[-1] else ("|-- ", "|   ")
                waiting.append((child, indent + fork, indent + stem))


def _rounded(mean: float, deviation: float) -> str:
    """Six digits, and more where the mean is so far from zero that six would hide the spread."""
    extra = max(0, int(math.log10(abs(mean)) - math.log10(deviation)) - 2) if deviation and mean else 9
    return f"{mean:.{min(6 + extra, 15)}g}"
