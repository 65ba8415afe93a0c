"""`ccp_alpha="cv"` against rpart's table, and against its method carried out with scikit-learn's trees."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import tree as their_trees
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import disttree
from disttree import DecisionTreeClassifier, DecisionTreeRegressor, DisttreeError, DisttreeWarning
from tests import ROOT
from tests.helpers import tables
from tests.helpers.command import output


def sample(n_rows=400, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n_rows, 3)).astype(np.float32), columns=list("abc"), dtype=float)
    y = frame["a"] + (frame["b"] > 0) * 2 + random.normal(size=n_rows)
    return frame.assign(y=y, fold=np.arange(n_rows) % 5 + 1)


def test_the_table_is_that_of_rpart():
    """Its errors are shares of the root's. The file says how it was made."""
    expected = pd.DataFrame(json.loads((ROOT / "tests/saved/rpart-cptable.json").read_text())["cptable"])
    limits = {"min_samples_leaf": 15, "max_depth": 4, "max_bins": None}
    tree = DecisionTreeRegressor(ccp_alpha="cv", ccp_folds="fold", **limits).fit(sample(), "y")
    table = tree.pruning_table_
    relative = table[["ccp_alpha", "error", "cv_error", "cv_std"]] / table["error"][0]
    assert (table["leaves"] - 1).tolist() == expected["nsplit"].tolist()
    assert relative.to_numpy() == pytest.approx(expected[["CP", "rel error", "xerror", "xstd"]].to_numpy())
    assert table["chosen"].idxmax() == expected["xerror"].idxmin()


@pytest.mark.parametrize("rule", ["cv", "cv-1se"])
def test_a_classifier_is_judged_by_the_squared_error_of_its_shares(rule):
    frame, weight = sample(), np.random.default_rng(1).uniform(0.5, 2, 400)
    X, y, folds = frame[list("abc")], np.digitize(frame["y"], [0, 2]), frame["fold"].to_numpy()
    limits = {
        "criterion": "entropy",
        "max_depth": 4,
        "min_samples_leaf": 12,
        "class_weight": {0: 2, 1: 1, 2: 1},
    }
    ours = DecisionTreeClassifier(ccp_alpha=rule, ccp_folds="fold", max_bins=None, **limits)
    table = ours.fit(X.assign(fold=folds), y, weight).pruning_table_[::-1]

    theirs = their_trees.DecisionTreeClassifier(**limits, random_state=0)
    alphas = theirs.cost_complexity_pruning_path(X, y, weight).ccp_alphas
    losses = np.empty((len(alphas), len(y)))
    for at, price in enumerate([*np.sqrt(alphas[:-1] * alphas[1:]), 99]):
        for tests in folds == np.unique(folds)[:, None]:
            pruned = theirs.set_params(ccp_alpha=price).fit(X[~tests], y[~tests], weight[~tests])
            losses[at, tests] = np.square(pruned.predict_proba(X[tests]) - np.eye(3)[y[tests]]).sum(axis=1)
    weights = weight * np.where(y == 0, 2, 1)
    mean = np.average(losses, axis=1, weights=weights)
    spread = np.sqrt(np.average(np.square(losses - mean[:, None]), axis=1, weights=weights) / len(y))
    assert (
        pytest.approx(np.array([alphas, mean, spread]))
        == table[["ccp_alpha", "cv_error", "cv_std"]].to_numpy().T
    )
    chosen = np.flatnonzero(mean <= mean.min() + spread[mean.argmin()] * (rule == "cv-1se"))[-1]
    assert 0 < chosen < len(alphas) - 1
    assert ours.ccp_alpha_ == pytest.approx(alphas[chosen])
    assert ours.get_n_leaves() == table["leaves"].iloc[chosen]
    at_that_price = clone(ours).set_params(ccp_alpha=ours.ccp_alpha_)
    assert at_that_price.fit(X.assign(fold=folds), y, weight).fingerprint_ == ours.fingerprint_


def rare(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(6000, 3))
    return X, random.random(6000) < np.where(X[:, 0] > 1, 0.15, 0.005)


def test_a_rare_class_survives_where_accuracy_leaves_one_leaf():
    (X, y), (X_val, y_val), tree = rare(0), rare(1), DecisionTreeClassifier(max_depth=5, min_samples_leaf=20)
    with pytest.warns(DisttreeWarning, match="Pruning by accuracy left one leaf.*set `scoring` to auc"):
        assert clone(tree).fit(X, y, X_val=X_val, y_val=y_val).get_n_leaves() == 1
    by_folds = clone(tree).set_params(ccp_alpha="cv").fit(X, y)
    by_auc = clone(tree).fit(X, y, X_val=X_val, y_val=y_val, scoring="auc")
    for pruned in (by_folds, by_auc):
        assert pruned.get_n_leaves() < tree.fit(X, y).get_n_leaves()
        assert roc_auc_score(rare(2)[1], pruned.predict_proba(rare(2)[0])[:, 1]) > 0.8


@pytest.mark.parametrize("scale", [1e-140, 1e140])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_the_unit_of_the_target_does_not_matter(criterion, scale):
    tree, frame = (
        DecisionTreeRegressor(criterion, ccp_alpha="cv-1se", ccp_folds="fold", max_depth=3),
        sample(200),
    )
    plain, scaled = (tree.fit(frame.assign(y=frame["y"] * each), "y").pruning_table_ for each in (1, scale))
    assert scaled["chosen"].tolist() == plain["chosen"].tolist()
    unit = scale**2 if criterion == "squared_error" else scale
    assert (scaled["cv_std"] / unit).tolist() == pytest.approx(plain["cv_std"].tolist())


def test_the_table_is_the_same_however_the_rows_lie_and_is_saved(tmp_path):
    table, path = tables.class_table(600), tmp_path / "model.json"
    tree = DecisionTreeClassifier(ccp_alpha="cv", max_depth=4).fit(table, "label")
    with tables.tiny_pieces(90):
        arguments = ["--target", "label", "--ccp-alpha", "cv", "--max-depth", 4, "--out", path]
        printed = output(
            "train", tables.write_parts(tables.shuffled(table), tmp_path / "data", 3), *arguments
        )
    loaded = disttree.load(path)
    assert (loaded.fingerprint_, loaded.ccp_alpha, loaded.ccp_alpha_) == (
        tree.fingerprint_,
        "cv",
        tree.ccp_alpha_,
    )
    assert loaded.pruning_table_.equals(tree.pruning_table_)
    assert f"kept {tree.get_n_leaves()} of {tree.pruning_table_['leaves'].max()} leaves" in printed
    path.write_text(path.read_text().replace('"cv_std":[', '"cv_std":[1,'))
    with pytest.raises(DisttreeError, match="columns of `pruning` do not match"):
        disttree.load(path)


def test_what_cannot_be_pruned_by_folds_is_refused():
    frame = sample(50)
    with pytest.raises(DisttreeError, match="a number for a forest"):
        disttree.RandomForestRegressor(ccp_alpha="cv").fit(frame, "y")
    with pytest.raises(DisttreeError, match="a number if validation data"):
        DecisionTreeRegressor(ccp_alpha="cv").fit(frame, "y", X_val=frame)
    with pytest.raises(DisttreeError, match="10 folds need at least 10"):
        DecisionTreeRegressor(ccp_alpha="cv").fit(frame[:5], "y")
    assert not hasattr(DecisionTreeRegressor().fit(frame, "y"), "pruning_table_")
