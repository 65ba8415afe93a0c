"""Ensembles put together from single fitted trees, so that serving is tested apart from training."""

from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

import disttree
from disttree.model.ensemble import Ensemble
from tests import tables

KINDS = ["forest", "forest of numbers", "boosted classes", "boosted pair", "boosted numbers"]


@cache
def assembled(kind, n_trees=6, max_depth=4):
    table, random = tables.class_table(400), np.random.default_rng(0)
    X, y = table.drop_columns("label"), table["label"]
    y = (
        pa.array(random.random(400) < 0.4)
        if "pair" in kind
        else random.normal(size=400)
        if "numbers" in kind
        else y
    )
    single = disttree.DecisionTreeRegressor if "numbers" in kind else disttree.DecisionTreeClassifier
    first = single(max_depth=1).fit(X, y).model_
    if "forest" in kind:
        fits = [single(max_depth=max_depth).fit(X, y, random.random(400)) for _ in range(6)]
        algorithm, prior, history = "forest", first.tree.value[0], {"oob_score": 0.5}
    else:
        fits = [
            disttree.DecisionTreeRegressor(max_depth=max_depth).fit(X, random.normal(size=400))
            for _ in range(6)
        ]
        algorithm, history = "boosting", {"train_loss": [0.9, 0.5, 0.4], "validation_loss": [1.0, 0.7, 0.75]}
        prior = random.normal(size=len(first.target.classes) if "classes" in kind else 1) / 9
        n_trees *= len(prior)
    trees = tuple(fits[index % 6].model_.tree for index in range(n_trees))
    if algorithm == "boosting":
        trees = tuple(replace(tree, value=tree.value * random.normal()) for tree in trees)
    family = "RandomForest" if algorithm == "forest" else "GradientBoosting"
    estimator = getattr(disttree, family + ("Regressor" if "numbers" in kind else "Classifier"))()
    estimator.model_ = Ensemble(
        first.features, first.target, trees, first.columns, algorithm, {}, prior, history
    )
    return estimator
