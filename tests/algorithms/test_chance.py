"""A feature of many categories must not win by chance, and its real effects must still be found."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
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
    return X, y, random.lognormal(0, 0.7, n_rows)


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


@pytest.mark.filterwarnings("ignore:The tree is a single leaf")
def test_the_gain_that_is_kept_is_what_the_analysis_of_variance_leaves():
    X, y, _ = real_and_random(600, 60)
    X, groups = X[["real"]], pd.Series(y - y.mean()).groupby(X["real"])
    sizes, squares = groups.size(), groups.sum() ** 2 / groups.size()
    outlying = np.minimum(squares, abs(y - y.mean()).max() ** 2 / sizes) * np.maximum(1 - sizes / 10, 0)
    by_chance = (y.var(ddof=1) * (59 + 4 * np.sqrt(120)) + 2 * np.linalg.norm(outlying)) / squares.sum()
    kept = DecisionTreeRegressor(max_depth=1).fit(X, y).to_frame()["gain"][0] * (1 - by_chance)
    leaves = [
        DecisionTreeRegressor(max_depth=1, min_impurity_decrease=kept * times).fit(X, y).get_n_leaves()
        for times in (0.999999, 1.000001)
    ]
    assert leaves == [2, 1]


@pytest.mark.parametrize("name", MODELS)
def test_whole_weights_are_repeated_rows(name):
    (X, y, _), (model, target) = real_and_random(300, 60), MODELS[name]
    X, times = X.assign(y=target(y)), 2 + 2 * (np.arange(300) % 3)
    model = clone(model).set_params(max_depth=5, category_penalty=1)
    model.set_params(**{"class_weight": None} if is_classifier(model) else {})
    assert model.fit(X, "y", times).fingerprint_ == model.fit(X.loc[X.index.repeat(times)], "y").fingerprint_


def test_counts_as_weights_show_an_effect():
    late = np.random.default_rng(2).integers(20, 980, 50)
    X, y, counts = (
        pd.DataFrame({"state": labels(np.arange(100) % 50)}),
        np.arange(100) < 50,
        np.r_[late, 1000 - late],
    )
    assert DecisionTreeClassifier(max_depth=2).fit(X, y, counts).get_n_leaves() == 4
    gain, adjusted = rank_features(X, y, sample_weight=counts).loc[
        "state", ["information_gain", "adjusted_gain"]
    ]
    assert 0.99 * gain < adjusted < gain


def test_a_rate_weighted_by_its_exposure_shows_an_effect():
    random = np.random.default_rng(3)
    (real, noise), years = random.integers(0, 300, (2, 40_000)), random.lognormal(0, 1.5, 40_000) / 10
    rate = random.poisson(years * random.lognormal(-1.2, 0.4, 300)[real]) / years
    X = pd.DataFrame({"noise": labels(noise), "real": labels(real), "x": random.normal(size=40_000)})
    tree = DecisionTreeRegressor("poisson", max_depth=3, min_samples_leaf=500).fit(X, rate, years)
    assert tree.to_frame()["feature"][0] == "real"
    assert tree.feature_importances_[0] == 0


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_class_or_a_long_tail_does_not_make_noise_look_real(seed):
    random, sizes = np.random.default_rng(seed), np.arange(1, 1001.0) ** -(seed % 2)
    x = random.normal(size=20_000)
    X = pd.DataFrame({"noise": labels(random.choice(1000, 20_000, p=sizes / sizes.sum())), "x": x})
    for model, y in (
        (DecisionTreeClassifier(max_depth=6), random.random(20_000) < 0.02 * np.exp(x)),
        (DecisionTreeRegressor(max_depth=8), random.lognormal(x / 2, 1.5)),
    ):
        assert model.fit(X, y).feature_importances_[0] < 0.05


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
