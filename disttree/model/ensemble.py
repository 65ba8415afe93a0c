"""A fitted forest or boosted ensemble: CART trees that share one list of features."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from disttree._native import Array, Floats
from disttree.model.distributions import Distributions
from disttree.model.links import exponentials_of, probabilities_of
from disttree.model.model import Model, Schema
from disttree.model.schema import Feature, Target
from disttree.model.tree import Tree

BOOSTERS = ("boosting", "hist-boosting")


@dataclass(frozen=True, eq=False)
class Ensemble(Schema):
    """A forest's answer is the sum of its trees' values, added in order, over their number.

    Boosting's scores start at `prior`, plus any offset, and add each tree's value in order. Tree i adds to
    score i % len(prior). Two classes have one score, the log odds of the second, and more have one each.
    """

    features: tuple[Feature, ...]
    target: Target
    trees: tuple[Tree, ...]
    columns: tuple[str, ...]
    algorithm: str  # forest, or one of BOOSTERS
    parameters: dict[str, Any]
    prior: Floats  # the answer with no tree: a forest's class shares or mean, or boosting's first scores
    history: dict[str, Any] = field(default_factory=dict)  # loss curves, or the out-of-bag score
    all_columns: tuple[str, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    link: str = "identity"  # or "log": a boosted regressor then predicts the exponential of its score
    offset: str | None = None  # a numeric column that is added to each row's score
    distributions: Distributions | None = None

    @property
    def is_boosted(self) -> bool:
        return self.algorithm in BOOSTERS

    @property
    def has_log_odds(self) -> bool:
        """Whether one score stands for two classes."""
        return self.is_boosted and len(self.prior) == 1 and len(self.target.classes or ()) == 2

    def first_scores(self, n_rows: int, offsets: Floats | None) -> Floats:
        """(rows, outputs): the sums before the first tree."""
        start = self.prior if self.is_boosted else np.zeros(len(self.prior))
        return np.tile(start, (n_rows, 1)) if offsets is None else start + offsets[:, None]

    def probabilities(self, scores: Floats) -> Floats:
        """From (rows, outputs): boosting's scores, or the mean of a forest's values."""
        return probabilities_of(scores) if self.is_boosted else scores

    def predictions(self, scores: Floats) -> Array:
        """From the same: indices into the classes, or numbers."""
        if not self.is_classifier:
            return exponentials_of(scores[:, 0]) if self.link == "log" else scores[:, 0]
        return (scores[:, 0] > 0).astype(np.intp) if self.has_log_odds else np.asarray(scores.argmax(axis=1))

    @cached_property
    def members(self) -> tuple[Model, ...]:
        """Each tree as a model of its own. A boosted one predicts a number: its part of a score."""
        score = Target(self.target.name, pa.float64(), is_weighted=self.target.is_weighted)
        target = score if self.is_boosted else self.target
        parameters = {name: value for name, value in self.parameters.items() if name == "criterion"}
        shared = (self.columns, "cart", parameters, self.is_boosted, self.all_columns, self.metadata)
        return tuple(Model(self.features, target, tree, *shared) for tree in self.trees)

    @property
    def n_leaves(self) -> int:
        return sum(member.n_leaves for member in self.members)

    @property
    def depth(self) -> int:
        return max(member.depth for member in self.members)

    @property
    def majority_class(self) -> int:
        is_log_odds = self.is_boosted and len(self.prior) == 1
        return self.commonest_class_or(int(self.prior[0] > 0 if is_log_odds else self.prior.argmax()))

    @cached_property
    def importances(self) -> dict[str, float]:
        """As in scikit-learn: a forest averages its trees' shares, and boosting adds up their gains."""
        removed = np.array([tree.removed_by_feature(len(self.features)) for tree in self.trees])
        totals = 1 if self.is_boosted else removed.sum(axis=1, keepdims=True)
        return self.shares_by_name((removed / np.where(totals, totals, 1)).sum(axis=0))

    @cached_property
    def fingerprint(self) -> str:
        is_plain = self.link == "identity" and self.offset is None  # as before models had either
        return self.digest(self.trees, self.prior, () if is_plain else (self.link, self.offset))


Fitted = Model | Ensemble
