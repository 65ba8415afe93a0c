"""A feature of many categories must not win by chance, and its real effects must still be found."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from disttree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, rank_features
from disttree.errors import DisttreeWarning
from tests.helpers import tables


def labels(codes):
    return np.char.add("c", codes.astype(str))


@pytest.mark.parametrize(
    "model",
    [DecisionTreeClassifier(max_depth=10), RandomForestClassifier(20, max_depth=14)],
    ids=["tree", "forest"],
)
def test_random_labels_cost_adult_nothing(model, reference_data):
    X = pd.read_parquet(reference_data / "datasets" / "adult.parquet")
    y, random = X.pop("income"), np.random.default_rng(0)
    noisy, is_held = X.assign(noise=labels(random.integers(0, 1000, len(X)))), random.random(len(X)) < 0.25

    def auc(rows, penalty):
        model.set_params(category_penalty=penalty).fit(rows[~is_held], y[~is_held])
        return roc_auc_score(y[is_held], model.predict_proba(rows[is_held])[:, 1])

    clean = auc(X, "auto")
    assert auc(noisy, 0) < clean - 0.015
    assert auc(noisy, "auto") > clean - 0.005
    assert model.feature_importances_[-1] < 0.05


def real_and_random(n_rows=8000, n_categories=1000):
    random = np.random.default_rng(1)
    real, noise = random.integers(0, n_categories, (2, n_rows))
    X = pd.DataFrame({"noise": labels(noise), "real": labels(real), "x": random.normal(size=n_rows)})
    y = random.normal(size=n_categories)[real] + X["x"].to_numpy() / 3 + random.normal(size=n_rows)
    return X, y, random.lognormal(size=n_rows)


MODELS = {
    "gini": (DecisionTreeClassifier(class_weight="balanced"), lambda y: y > 1),
    "classes": (DecisionTreeClassifier("entropy"), lambda y: np.digitize(y, [-1, 0, 1])),
    "variance": (DecisionTreeRegressor(), lambda y: y + 1e9),
    "mae": (DecisionTreeRegressor("mae"), np.round),
    "poisson": (DecisionTreeRegressor("poisson"), lambda y: np.round(np.exp(y / 2))),
}


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_a_real_effect_is_found_and_a_random_one_is_not(name, is_weighted):
    (X, y, weight), (model, target) = real_and_random(), MODELS[name]
    y, weight = target(y), weight if is_weighted else np.ones(len(y))

    def first_feature(rows, **parameters):
        usual = {"max_depth": 1, "category_penalty": "auto", "max_bins": 255}
        return model.set_params(**usual | parameters).fit(rows, y, weight).to_frame()["feature"][0]

    assert first_feature(X) == "real"
    X = X.drop(columns="real")
    assert first_feature(X, category_penalty=0) == first_feature(X, max_bins=None) == "noise"
    assert first_feature(X) == first_feature(X, max_bins=None, category_penalty=1) == "x"


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_the_penalty_does_not_depend_on_the_cut_of_the_work(name, is_weighted):
    (X, y, weight), (model, target) = real_and_random(600, 60), MODELS[name]
    X = X.assign(y=target(y), w=weight if is_weighted else 1.0)
    model.set_params(max_depth=5, category_penalty="auto", max_bins=255)
    whole = model.fit(X, "y", "w").fingerprint_
    with tables.tiny_pieces(100):
        assert model.fit(X[::-1], "y", "w").fingerprint_ == whole
    assert model.set_params(category_penalty=0).fit(X, "y", "w").fingerprint_ != whole


def test_the_gain_that_is_kept_is_what_the_analysis_of_variance_leaves():
    X, y, _ = real_and_random(600, 60)
    X, means = X[["real"]], pd.Series(y).groupby(X["real"]).transform("mean")
    by_chance = y.var(ddof=1) * (59 + 2 * np.sqrt(120)) / np.square(means - y.mean()).sum()
    kept = DecisionTreeRegressor(max_depth=1).fit(X, y).to_frame()["gain"][0] * (1 - by_chance)
    leaves = [
        DecisionTreeRegressor(max_depth=1, min_impurity_decrease=kept * times).fit(X, y).get_n_leaves()
        for times in (0.999999, 1.000001)
    ]
    assert leaves == [2, 1]


def test_thirty_two_categories_are_not_many():
    X, y, _ = real_and_random(300, 32)
    assert len({DecisionTreeRegressor(category_penalty=each).fit(X, y).fingerprint_ for each in (0, 5)}) == 1


@pytest.mark.parametrize("name", ["gini", "variance"])
def test_a_ranking_says_what_is_chance(name):
    X, y, _ = real_and_random()
    with pytest.warns(DisttreeWarning, match="misleading for 'noise': "):
        table = rank_features(X, MODELS[name][1](y))
    assert list(table.index) == ["real", "noise", "x"]
    assert list(table["adjusted_gain"].sort_values().index) == ["noise", "x", "real"]
