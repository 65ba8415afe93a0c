"""Choose the nodes that a picture shows, and what it says of each."""

import heapq
import textwrap
from typing import NamedTuple

import numpy as np

from disttree.errors import printable
from disttree.export.conditions import Conditions
from disttree.export.style import Segment, style_of
from disttree.export.vocabulary import check_limit, shortened
from disttree.model import Model, Tree, sum_upward

ROOM = 28
"""The characters that a card gives to a name, to a list of categories and to a class."""


class Card(NamedTuple):
    node: int
    parent: int
    depth: int
    title: list[str]  # the condition that leads here, in lines
    prediction: str
    support: str
    colour: str
    bar: list[Segment]
    share: float
    is_leaf: bool
    n_hidden: int  # the nodes that are left out below this one, and below none of its shown children


class Picture(NamedTuple):
    cards: list[Card]  # breadth first
    legend: list[tuple[str, str | None]]


def picture_of(
    model: Model, max_depth: int | None, max_nodes: int | None, max_categories: int | None
) -> Picture:
    check_limit("max_depth", max_depth, 0)
    check_limit("max_nodes", max_nodes, 1)
    check_limit("max_categories", max_categories, 1)
    tree = model.tree
    nodes = np.array(top_nodes(tree, max_depth, max_nodes))
    size = sum_upward(np.ones(len(tree), np.int64), tree.parent)
    n_hidden = size - 1
    np.subtract.at(n_hidden, tree.parent[nodes[1:]], size[nodes[1:]])
    conditions, style = Conditions(model, max_categories, ROOM), style_of(model, nodes)
    cards = [
        Card(
            node,
            int(tree.parent[node]),
            int(tree.depth[node]),
            _lines(conditions[node] if node else shortened(printable(model.target.name or "y"), ROOM)),
            shortened(style.prediction(node), ROOM),
            style.support(node),
            style.colour(node),
            style.bar(node),
            float(tree.share[node]),
            bool(tree.is_leaf[node]),
            int(n_hidden[node]),
        )
        for node in nodes.tolist()
    ]
    return Picture(cards, style.legend())


def top_nodes(tree: Tree, max_depth: int | None, max_nodes: int | None) -> list[int]:
    """Open whole splits while they fit, first where most impurity is left. The root may open in part."""
    room = (max_nodes or len(tree)) - 1
    shown, closed = [0], [(0.0, 0)]
    while closed and room:
        _, node = heapq.heappop(closed)
        children = sorted(tree.branching.child_range(node), key=lambda child: -tree.share[child])
        if tree.depth[node] == max_depth or (node and len(children) > room):
            continue
        for child in children[:room]:
            shown.append(child)
            heapq.heappush(closed, (-tree.share[child] * tree.impurity[child], child))
        room -= min(room, len(children))
    return sorted(shown)


def _lines(title: str) -> list[str]:
    return textwrap.wrap(title, ROOM + 4, break_long_words=False, break_on_hyphens=False) or [title]
