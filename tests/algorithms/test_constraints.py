"""Monotone and interaction constraints hold over whole fitted models, and give scikit-learn's splits."""

from contextlib import nullcontext
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import disttree
from disttree import DecisionTreeClassifier, DecisionTreeRegressor, GradientBoostingRegressor
from disttree.errors import InputError
from tests.helpers import tables
from tests.helpers.command import output

DIRECTIONS = {"up": 1, "down": -1}
GRID = np.r_[-np.inf, np.arange(-4, 4.01, 1 / 16), np.inf]  # holds a value between any two of the rows'


def wavy_rows(seed, n_rows=150):
    """The target follows both constraints overall, and goes against them in places."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(np.round(8 * random.normal(size=(n_rows, 3))) / 8, columns=["up", "down", "free"])
    X["kind"] = random.choice(list("abcd"), n_rows)
    y = np.sin(3 * X["up"]) + X["up"] / 2 + np.cos(3 * X["down"]) * X["free"] - X["down"] / 2
    y += (X["kind"] == "a") + random.normal(0, 0.5, n_rows)
    return X.mask(random.random(X.shape) < 0.1), y.to_numpy(), random.choice([0.5, 1, 3], n_rows)


def sweep(model, X, name):
    """(rows, the grid): the prediction as one feature rises and the others stay."""
    rows = X.iloc[np.repeat(np.arange(len(X)), len(GRID))].assign(**{name: np.tile(GRID, len(X))})
    answers = model.predict_proba(rows)[:, 1] if hasattr(model, "classes_") else model.predict(rows)
    return answers.reshape(len(X), -1)


def regressors(name, option, values, **fixed):
    return [(name, {option: value} | fixed) for value in values]


MODELS = [
    *regressors("DecisionTreeRegressor", "criterion", ["squared_error", "absolute_error", "poisson"]),
    ("DecisionTreeRegressor", {"ccp_alpha": 0.01, "max_leaf_nodes": 12}),
    ("DecisionTreeClassifier", {"criterion": "entropy", "class_weight": "balanced"}),
    ("RandomForestClassifier", {"n_estimators": 3}),
    ("RandomForestRegressor", {"n_estimators": 3}),
    ("GradientBoostingClassifier", {"n_estimators": 4, "learning_rate": 1.0, "subsample": 0.7}),
    ("GradientBoostingRegressor", {"n_estimators": 4, "max_delta_step": 0.3, "l2_regularization": 2}),
    *regressors("GradientBoostingRegressor", "loss", ["quantile", "huber", "poisson"], n_estimators=3),
    ("HistGradientBoostingRegressor", {"max_iter": 3, "min_samples_leaf": 3}),
]


@pytest.mark.parametrize(("name", "parameters"), MODELS)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32), max_bins=st.sampled_from([8, None]), is_weighted=st.booleans())
def test_a_sweep_is_monotone_however_the_work_is_cut(name, parameters, seed, max_bins, is_weighted):
    X, y, weight = wavy_rows(seed)
    y, weight = y > 0 if "Classifier" in name else np.exp(y / 2), weight if is_weighted else None
    model = getattr(disttree, name)(monotonic_cst=DIRECTIONS, max_bins=max_bins, **parameters)
    whole = model.fit(X, y, weight).fingerprint_
    moves = [direction * np.diff(sweep(model, X[:60], feature)) for feature, direction in DIRECTIONS.items()]
    assert np.min(moves) == 0 < np.max(moves)
    with tables.tiny_pieces(40):
        assert model.fit(X[::-1], y[::-1], weight[::-1] if is_weighted else None).fingerprint_ == whole


def test_without_constraints_those_rows_are_not_monotone():
    X, y, _ = wavy_rows(0)
    assert np.diff(sweep(DecisionTreeRegressor(max_depth=4).fit(X, y), X, "up")).min() < 0


@pytest.mark.parametrize("is_cut_up", [False, True])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("Regressor", {"monotonic_cst": [1, -1, 0]}),
        ("Regressor", {"monotonic_cst": [1, 0, 1], "criterion": "poisson"}),
        ("Classifier", {"monotonic_cst": [1, -1, 0]}),
        ("Regressor", {"criterion": "poisson"}),
        ("Regressor", {"min_weight_fraction_leaf": 0.07}),
        ("Regressor", {"min_weight_fraction_leaf": 0.07, "criterion": "absolute_error"}),
        ("Classifier", {"min_weight_fraction_leaf": 0.07, "class_weight": {0: 1, 1: 3}}),
    ],
)
def test_exact_trees_are_scikit_learns(name, parameters, is_cut_up):
    random = np.random.default_rng(1)
    X, weight = random.normal(size=(600, 3)).astype(np.float32), random.uniform(0.1, 2, 600)
    y = random.poisson(np.exp(np.sin(3 * X[:, 0]) + X[:, 0] / 2 - X[:, 1] * X[:, 2] / 2)) * random.random(600)
    y, limits = (y > 0.4).astype(int) if name == "Classifier" else y, {"max_depth": 4, "min_samples_leaf": 15}
    if parameters.get("criterion") == "absolute_error":
        y += random.random(600) / 10  # so many zeros would make splits tie
    theirs = getattr(sklearn.tree, f"DecisionTree{name}")(**parameters, **limits).fit(X, y, weight)
    with tables.tiny_pieces(100) if is_cut_up else nullcontext():
        ours = getattr(disttree, f"DecisionTree{name}")(max_bins=None, **parameters, **limits).fit(
            X, y, weight
        )
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 5
    assert len(set(zip(ours.apply(X), theirs.apply(X), strict=True))) == ours.get_n_leaves()
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-9)
    assert_allclose(
        ours.model_.tree.impurity[ours.apply(X)], theirs.tree_.impurity[theirs.apply(X)], atol=1e-9
    )


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_no_leaf_is_lighter_than_its_share_with_categories_and_missing_values(criterion):
    X, y, weight = wavy_rows(2, 400)
    X["kind"], X["many"] = X["kind"].where(X["kind"] != "a", "rare"), [f"c{at % 14}" for at in range(400)]
    weight[(X["kind"] == "rare") | X["up"].isna()] = 0.1
    tree = DecisionTreeRegressor(criterion, min_weight_fraction_leaf=0.04).fit(X, y, weight)
    shares = pd.Series(weight).groupby(tree.apply(X)).sum() / weight.sum()
    assert 0.04 <= shares.min() < 0.05


def test_missing_values_have_no_order_to_keep():
    x = [1.0, 2.0, np.nan, np.nan]
    for model in (DecisionTreeRegressor(), GradientBoostingRegressor(1, learning_rate=1.0)):
        model.set_params(monotonic_cst=[1]).fit(np.c_[x], [5.0, 5.0, 1.0, 1.0])
        assert model.predict(np.c_[x]).tolist() == [5, 5, 1, 1]


def branches(model):
    """The features on each path from a root to a leaf."""
    for tree in model.estimators_:
        nodes, paths = tree.to_frame(), {-1: frozenset()}
        for node in nodes.itertuples():
            paths[node.node] = paths[node.parent] | {node.feature} - {None}
        yield from paths.values()


@pytest.mark.parametrize(
    ("given", "groups"),
    [
        ([["up", "down"], {"down", 2}], [{"up", "down"}, {"down", "free"}, {"kind"}]),
        ([["kind"]], [{"kind"}, {"up", "down", "free"}]),
        ("no_interactions", [{"up"}, {"down"}, {"free"}, {"kind"}]),
        ("pairwise", list(map(set, combinations(["up", "down", "free", "kind"], 2)))),
    ],
)
@pytest.mark.parametrize("max_bins", [16, None])
def test_a_branch_tests_the_features_of_one_group(given, groups, max_bins):
    X, y, _ = wavy_rows(3, 300)
    model = GradientBoostingRegressor(12, learning_rate=0.7, max_depth=5, max_bins=max_bins)
    whole, paths = model.set_params(interaction_cst=given).fit(X, y).fingerprint_, set(branches(model))
    assert all(any(path <= group for group in groups) for path in paths)
    assert sum(group in paths for group in groups) > len(groups) / 2
    first = model.set_params(n_estimators=2).fit(X, y).fingerprint_
    with tables.tiny_pieces(60):
        assert model.fit(X[::-1], y[::-1]).fingerprint_ == first != whole


def test_boosting_splits_only_for_the_least_gain():
    X, y, _ = wavy_rows(4)
    limits = {"max_depth": 6, "min_impurity_decrease": 0.02}
    boosted = GradientBoostingRegressor(1, learning_rate=1.0, **limits).fit(X, y)
    tree = DecisionTreeRegressor(**limits).fit(X, y)
    assert 3 < boosted.get_n_leaves() == tree.get_n_leaves() < 25
    assert_allclose(boosted.predict(X), tree.predict(X))


def test_a_single_tree_draws_features_by_its_seed():
    X, y, _ = wavy_rows(5)
    trees = [DecisionTreeRegressor(max_features=1, random_state=seed).fit(X, y) for seed in range(8)]
    assert len({tree.to_frame()["feature"][0] for tree in trees}) > 2
    with tables.tiny_pieces(30):
        assert DecisionTreeRegressor(max_features=1).fit(X, y).fingerprint_ == trees[0].fingerprint_


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotonic_cst": {"upp": 1}}, "names 'upp', but the features are 'up', "),
        ({"monotonic_cst": [1, 0]}, "has 2 values, but there are 4 features"),
        ({"monotonic_cst": {"kind": 1}}, "constrains 'kind', but categories"),
        ({"monotonic_cst": {"up": 2}}, "must be 1, -1 or 0"),
        ({"interaction_cst": [["up", 7]]}, "names '7'"),
        ({"interaction_cst": ["up", "down"]}, "a list of lists"),
    ],
)
def test_a_wrong_constraint_is_named(parameters, message):
    with pytest.raises(InputError, match=message):
        GradientBoostingRegressor(**parameters).fit(*wavy_rows(0))


def test_an_offset_has_no_direction():
    with pytest.raises(InputError, match="the offset 'o'"):
        GradientBoostingRegressor(monotonic_cst=[0, -1]).fit(
            pd.DataFrame({"x": [1, 2], "o": 0.5}), [1, 2], offset="o"
        )


def test_more_than_two_classes_have_no_direction():
    with pytest.raises(InputError, match="two classes, but there are 3"):
        DecisionTreeClassifier(monotonic_cst=[1]).fit([[1], [2], [3]], ["a", "b", "c"])


@pytest.mark.parametrize(("y", "message"), [([1, -2.5, -1], "2 .*-2.5"), ([0, 0, 0], "0")])
def test_the_poisson_criterion_refuses_a_target_outside_its_domain(y, message):
    with pytest.raises(InputError, match=f"(?=.*poisson criterion)(?=.*{message})"):
        DecisionTreeRegressor("poisson").fit([[1], [2], [3]], y)


def test_a_cluster_gives_the_models_of_threads(client, tmp_path):
    X, y, _ = wavy_rows(6, 400)
    X.assign(many=[f"c{at % 40}" for at in range(400)], y=np.exp(y / 2)).to_parquet(tmp_path / "rows.parquet")
    for model in (
        DecisionTreeRegressor(
            "poisson", max_depth=4, monotonic_cst=DIRECTIONS, min_weight_fraction_leaf=0.02
        ),
        GradientBoostingRegressor(1, monotonic_cst=DIRECTIONS, interaction_cst="pairwise"),
    ):
        with disttree.use_engine("threads"):
            expected = model.fit(tmp_path, "y").fingerprint_
        with disttree.use_engine(client):
            assert model.fit(tmp_path, "y").fingerprint_ == expected


def test_the_flags_give_the_same_model_and_its_file_keeps_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = wavy_rows(7)
    X.assign(y=y).to_parquet("rows.parquet")
    given = {"monotonic_cst": DIRECTIONS, "interaction_cst": [["down", "up"], ["free"]], "n_estimators": 3}
    flags = "--n-estimators 3 --monotonic-cst up=+1,down=-1 --interaction-cst up,down;free"
    output(*f"train rows.parquet --target y --algorithm boosting --out m.json {flags}".split())
    loaded = disttree.load("m.json")
    assert given.items() <= loaded.get_params().items()
    assert loaded.fingerprint_ == GradientBoostingRegressor(**given).fit(X, y).fingerprint_
