"""What the HTML report knows of each tree: lists with an entry a node, breadth first."""

import numpy as np

from disttree._native import Array
from disttree.errors import InputError, printable
from disttree.export.clauses import AllowedValues, Clauses
from disttree.export.conditions import Conditions
from disttree.export.pictures.cards import ROOM, top_nodes
from disttree.export.report.payload import Payload, class_names
from disttree.export.report.phrases import PhraseBook
from disttree.export.sql.dialect import Dialect
from disttree.export.sql.rules import SqlClauses
from disttree.export.style import (
    ClassStyle,
    RegressionStyle,
    ScoreDirection,
    ScoreStyle,
    class_colour,
    spreads,
)
from disttree.model import Ensemble, Fitted, Model, Tree, sum_upward

_FIRST_VIEW_NODES, _FIRST_VIEW_DEPTH = 17, 4
_IMPURITY_NAMES = {"poisson": "half the Poisson deviance", "friedman_mse": "squared error"}
_AWAY = "#475569"  # no class has this colour


def shown_nodes(tree: Tree, max_depth: int | None, max_nodes: int | None) -> int:
    """How many of the first nodes fit the limits. Siblings stay together."""
    n_nodes = len(tree) if max_depth is None else int(np.count_nonzero(tree.depth <= max_depth))
    if max_nodes is not None and n_nodes > max_nodes:
        return int(tree.branching.first_child[tree.parent[max_nodes]])
    return n_nodes


class TreePayloads:
    """The trees of one report share its phrases. `feature` indexes the model payload's features."""

    def __init__(self, model: Fitted, max_categories: int | None, sql: Dialect) -> None:
        self._model, self._max_categories, self._classes = model, max_categories, class_names(model)
        self.members = model.members if isinstance(model, Ensemble) else (model,)
        self.phrases = PhraseBook()
        self._sql: SqlClauses | InputError
        try:
            self._sql = SqlClauses(model, sql)
        except InputError as refusal:
            self._sql = refusal

    def of(self, index: int, n_nodes: int) -> Payload:
        member, nodes = self.members[index], np.arange(n_nodes)
        tree, criterion = member.tree, str(member.parameters.get("criterion", "entropy"))
        first_view = top_nodes(tree, min(_FIRST_VIEW_DEPTH, int(tree.depth[nodes[-1]])), _FIRST_VIEW_NODES)
        payload = {
            "parent": tree.parent[nodes].tolist(),
            "feature": tree.branching.feature[nodes].tolist(),
            "below": (sum_upward(np.ones(len(tree), np.int64), tree.parent)[nodes] - 1).tolist(),
            "rows": np.round(tree.rows[nodes], 2).tolist(),
            "share": _rounded(tree.share[nodes]),
            "firstView": [node for node in first_view if node < n_nodes],
        } | self._words(member, n_nodes)
        if member.is_score:
            return payload | self._of_scores(index, nodes)
        return payload | {
            "impurity": _rounded(tree.impurity[nodes]),
            "gain": _rounded(tree.gain[nodes]),
            "criterion": _IMPURITY_NAMES.get(criterion, printable(criterion).replace("_", " ")),
            **(_of_classes if member.is_classifier else _of_numbers)(member, nodes),
        }

    def _words(self, member: Model, n_nodes: int) -> Payload:
        """A node needs only the clause that its own branch changed: the page gathers the rest above it."""
        clauses, pack = Clauses(member, self._max_categories), self.phrases.pack
        steps = list(clauses.steps(n_nodes))
        short, whole = Conditions(member, self._max_categories, ROOM), Conditions(member)
        tests = [(short[node], whole[node]) for node in range(1, n_nodes)]
        return {
            "title": [printable(member.target.name or "y"), *(title for title, _ in tests)],
            "uncut": {node: pack(test) for node, (title, test) in enumerate(tests, 1) if test != title},
            "clause": ["", *(pack(clauses.spell(*step)) for step in steps)],
        } | self._sql_words(member.tree, steps)

    def _sql_words(self, tree: Tree, steps: list[tuple[int, AllowedValues]]) -> Payload:
        """Where no SQL would be exact, the page gives the reason in its place."""
        if isinstance(self._sql, InputError):
            return {"whyNoSql": printable(str(self._sql))}
        try:
            return {"sql": ["", *(self.phrases.pack(self._sql.spell(tree, *step)) for step in steps)]}
        except InputError as refusal:
            return {"whyNoSql": printable(str(refusal))}

    def _of_scores(self, index: int, nodes: Array) -> Payload:
        member = self.members[index]
        style = ScoreStyle(member, nodes, self._directions(index))
        payload = _of_values(member, style, nodes) | {"isScore": True}
        if self._classes:
            payload["direction"] = [style.direction(node).words for node in nodes.tolist()]
        return payload

    def _directions(self, index: int) -> tuple[ScoreDirection, ScoreDirection] | None:
        """Two classes share one score, the log odds of the second. More have a tree each in every round."""
        if not isinstance(self._model, Ensemble) or not self._classes:
            return None
        label = 1 if self._model.has_log_odds else index % len(self._classes)
        up = ScoreDirection(f"towards {self._classes[label]}", class_colour(label))
        if self._model.has_log_odds:
            return ScoreDirection(f"towards {self._classes[0]}", class_colour(0)), up
        return ScoreDirection(f"away from {self._classes[label]}", _AWAY), up


def _of_classes(model: Model, nodes: Array) -> Payload:
    style, numbers = ClassStyle(model, nodes), nodes.tolist()
    largest = [style.largest(node) for node in numbers]
    return _of_shares(style) | {
        "legend": style.legend(room=None),
        "label": model.node_class[nodes].tolist(),
        # The page's cards have a fixed width, and its panel gives the rows.
        "evidence": [style.support(node).partition(", ")[0] for node in numbers],
        "labels": largest,
        "labelShares": [_rounded(model.tree.value[node, labels]) for node, labels in enumerate(largest)],
    }


def _of_numbers(model: Model, nodes: Array) -> Payload:
    style = RegressionStyle(model, nodes)
    return _of_values(model, style, nodes) | {
        "spreadName": style.names[1],
        "spread": list(map(style.spread, nodes.tolist())),
        "spreadRank": _ranks(spreads(model)[nodes]),
    }


def _of_values(model: Model, style: RegressionStyle | ScoreStyle, nodes: Array) -> Payload:
    numbers = nodes.tolist()
    return _of_shares(style) | {
        "legend": style.legend(),
        "prediction": [style.prediction(node) for node in numbers],
        "rank": _ranks(model.tree.value[nodes, 0]),
        "evidence": [style.support(node) for node in numbers],
        "colour": [style.colour(node) for node in numbers],
        "bar": [[(round(a, 3), round(b, 3), colour) for a, b, colour in style.bar(node)] for node in numbers],
    }


def _of_shares(style: ClassStyle | RegressionStyle | ScoreStyle) -> Payload:
    return {"sharesOf": style.shares.basis, "sizeName": "Weight" if style.shares.counts_weight else "Rows"}


def _ranks(numbers: Array) -> list[int]:
    """They sort as the numbers do, however many digits those share."""
    return list(np.unique(numbers, return_inverse=True)[1].tolist())


def _rounded(numbers: Array) -> list[float]:
    """Six digits are more than the page shows, and a third of the bytes."""
    return [float(f"{number:.6g}") for number in numbers.tolist()]
