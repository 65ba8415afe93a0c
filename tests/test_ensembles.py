"""Forests and boosting: the same model everywhere, and the right one."""

import json
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
import sklearn.ensemble
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.base import clone, is_regressor

import disttree
from disttree import (
    DecisionTreeClassifier,
    DisttreeError,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from disttree.ensembles import scores
from disttree.histograms.fixed_point import exact_sum
from disttree.jobs import grove
from disttree.model.links import exp_of_negative
from disttree.tuning import tuned
from tests import tables
from tests.command import output, refusal
from tests.test_checkpoints import interrupt

MODELS = [
    RandomForestClassifier(5, max_features=1, max_bins=None, class_weight="balanced"),
    RandomForestRegressor(5, max_depth=5, max_features=2, max_samples=0.5, min_impurity_decrease=1e-3),
    RandomForestRegressor(2, criterion="mae", max_depth=2, max_features=2),
    RandomForestClassifier(2, max_leaf_nodes=5, ccp_alpha=1e-3),
    GradientBoostingClassifier(4, subsample=0.6, n_iter_no_change=2, max_features=2),
    GradientBoostingRegressor(4, max_depth=9, max_bins=None, categorical=["count"], l2_regularization=2),
    GradientBoostingRegressor(3, loss="quantile", max_leaf_nodes=4),
]


def repetitive(model, n_rows=600):
    """A third of the rows occur three times."""
    table, target = (
        (tables.number_table(n_rows), "amount")
        if is_regressor(model)
        else (tables.class_table(n_rows), "label")
    )
    table = table.append_column("w", [np.arange(n_rows) % 3 + 0.5])
    return pa.concat_tables([table, *[table[: n_rows // 3]] * 2]), target, "w"


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_one_model_however_the_work_is_cut(model, tmp_path, cluster, monkeypatch):
    from distributed import Client

    table, *outcome = repetitive(model)
    expected = clone(model).fit(table, *outcome)
    monkeypatch.setattr(scores, "_ROUNDS_A_SNAPSHOT", 2)
    folder = tables.write_parts(tables.shuffled(table), tmp_path, 5)
    fits = []
    with tuned(
        batch_rows=150,
        hand_off_rows=0,
        guide_bins=9,
        exchange_values=900,
        block_bytes=9000,
        placement_bytes=1,
    ):
        fits.append(clone(model).fit(folder, *outcome))
    with tuned(batch_rows=200, hand_off_rows=100):
        fits.append(clone(model).set_params(memory_limit=5000, n_jobs=1).fit(folder, *outcome))
    wider = table.set_column(1, "count", table["count"].cast(pa.float32()))
    with Client(cluster), tuned(hand_off_rows=100):
        fits.append(clone(model).fit(wider, *outcome))
    assert {each.fingerprint_ for each in fits} == {expected.fingerprint_}
    assert all(each.model_.history == expected.model_.history for each in fits)


@settings(max_examples=25)
@pytest.mark.filterwarnings("ignore:.*only one class")
@given(table=tables.labelled_tables(tables.NUMBERS, max_rows=25), is_boosted=st.booleans())
def test_any_small_table_in_any_order(table, is_boosted):
    model = (
        GradientBoostingRegressor(2, subsample=0.5)
        if is_boosted
        else RandomForestRegressor(2, max_features=1)
    )
    expected = model.fit(table, "y", "w").fingerprint_
    with tables.tiny_pieces(5):
        assert model.fit(tables.shuffled(table), "y", "w").fingerprint_ == expected
    assert np.isfinite(model.predict(table)).all()


def test_without_draws_a_forests_trees_are_the_single_tree():
    table = tables.class_table(500)
    forest = RandomForestClassifier(2, bootstrap=False, max_features=None).fit(table, "label")
    assert {tree.fingerprint_ for tree in forest.estimators_} == {
        DecisionTreeClassifier().fit(table, "label").fingerprint_
    }


def test_the_seed_changes_the_model_and_none_means_zero():
    found = [
        RandomForestClassifier(2, random_state=seed).fit(tables.class_table(200), "label")
        for seed in (None, 0, 1)
    ]
    assert found[0].fingerprint_ == found[1].fingerprint_ != found[2].fingerprint_


@pytest.mark.parametrize("n_copies", [1, 400])
def test_a_row_that_occurs_m_times_draws_poisson_m(n_copies):
    table = pa.table({"x": np.arange(400) // n_copies, "y": np.zeros(400)})
    rows = np.array(
        [tree.rows[0] for tree in RandomForestRegressor(600, max_samples=0.5).fit(table, "y").model_.trees]
    )
    assert (rows.mean(), rows.var()) == (pytest.approx(200, rel=0.015), pytest.approx(200, rel=0.2))


def test_each_node_draws_its_own_features_and_passes_over_constant_ones():
    x = np.random.default_rng(0).random((300, 4))
    forest = RandomForestClassifier(200, max_features=1, max_depth=2).fit(
        np.hstack([x, np.ones((300, 4))]), x[:, 0] > x[:, 1]
    )
    features = np.array([tree.branching.feature[:2] for tree in forest.model_.trees])
    assert np.bincount(features[:, 0]).tolist() == pytest.approx([50] * 4, abs=20)
    assert (features[:, 0] == features[:, 1]).mean() < 0.4


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_a_forest_scores_as_scikit_learns_does_in_and_out_of_bag(kind):
    random = np.random.default_rng(0)
    x = random.integers(0, 60, (8000, 5))
    y = x[:, 0] * x[:, 1] / 1000 + x[:, 2] / 30 + random.normal(0, 0.4, 8000)
    y, found = y > 2 if kind == "Classifier" else y, []
    for library in (disttree, sklearn.ensemble):
        model = getattr(library, f"RandomForest{kind}")(40, max_features=2, oob_score=True, random_state=0)
        found.append([model.fit(x[:3000], y[:3000]).score(x[3000:], y[3000:]), model.oob_score_])
    assert found[0] == pytest.approx(found[1], abs=0.012)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_boosting_equals_scikit_learns_histogram_boosting(n_classes):
    random = np.random.default_rng(0)
    x, weight = random.integers(0, 40, (3000, 4)).astype(float), random.random(3000) + 0.5
    y = x[:, 0] * x[:, 1] / 400 + x[:, 2] / 20 + random.normal(0, 1, 3000)
    x[random.random(3000) < 0.1, 1] = np.nan
    kind, shared = "Classifier" if n_classes else "Regressor", {"max_depth": 3, "min_samples_leaf": 30}
    y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes)) if n_classes else y
    ours = getattr(disttree, f"GradientBoosting{kind}")(12, learning_rate=0.2, **shared)
    theirs = getattr(sklearn.ensemble, f"HistGradientBoosting{kind}")(max_iter=12, **shared)
    theirs.set_params(learning_rate=0.15 if n_classes == 4 else 0.2)  # it lacks the factor (K - 1) / K
    for model in (ours, theirs):
        model.set_params(l2_regularization=0 if n_classes == 4 else 3).fit(x, y, weight)
    answers = [model.predict_proba(x) if n_classes else model.predict(x) for model in (ours, theirs)]
    np.testing.assert_allclose(*answers, atol=1e-5)
    loss = metrics.log_loss if n_classes else metrics.mean_squared_error
    assert ours.train_score_[-1] == pytest.approx(loss(y, answers[0], sample_weight=weight), rel=1e-10)


@pytest.mark.parametrize(("loss", "alpha"), [("absolute_error", 0.5), ("quantile", 0.83)])
def test_a_leaf_steps_to_the_quantile_of_its_residuals(loss, alpha):
    table = tables.number_table(1001)
    y, model = (
        table["amount"].to_numpy(),
        GradientBoostingRegressor(1, loss=loss, alpha=alpha, learning_rate=1),
    )
    predicted, leaves = model.fit(table, "amount").predict(table), model.apply(table)[:, 0]
    for leaf in np.unique(leaves):
        wanted = np.quantile(y[leaves == leaf], alpha, method="averaged_inverted_cdf")
        assert predicted[leaves == leaf] == pytest.approx(wanted)
    scale = 2 if loss == "absolute_error" else 1
    assert model.train_score_[0] == pytest.approx(
        scale * metrics.mean_pinball_loss(y, predicted, alpha=alpha)
    )


def test_thousands_of_categories_do_not_overfit_but_real_ones_count():
    random = np.random.default_rng(0)
    x, noise, shop = (
        random.normal(size=40_000),
        random.integers(0, 3000, 40_000),
        random.integers(0, 300, 40_000),
    )
    y = x + (shop % 7 == 0) + random.normal(size=40_000)
    table = pa.table({"x": x, "noise": noise.astype(str), "shop": shop.astype(str), "y": y})
    model = GradientBoostingRegressor(60, max_categories=3000).fit(table[:30_000], "y")
    assert np.mean((model.predict(table[30_000:]) - y[30_000:]) ** 2) < 1.04
    assert model.feature_importances_[1] < 0.005


@pytest.mark.filterwarnings("ignore:.*never saw")
def test_early_stopping_keeps_the_best_round_and_the_curve():
    table, other = tables.class_table(400), tables.class_table(400, seed=1)
    other = other.set_column(1, "count", [other["count"].to_numpy() + 0.4]).set_column(
        2, "colour", [["pink", "red"] * 200]
    )
    model = GradientBoostingClassifier(200, learning_rate=0.5, n_iter_no_change=3, tol=0)
    curve = model.fit(table, "label", X_val=other, y_val="label").validation_score_
    assert (model.n_estimators_, len(curve)) == (curve.argmin() + 1, curve.argmin() + 4)
    assert curve.min() == pytest.approx(
        metrics.log_loss(other["label"].to_numpy(), model.predict_proba(other)), rel=1e-10
    )
    model.set_params(validation_fraction=0.25).fit(table, "label")
    assert model.model_.trees[0].rows[0] == pytest.approx(300, abs=30)
    assert model.n_estimators_ == model.validation_score_.argmin() + 1 < 50


@pytest.mark.parametrize(
    "model", [RandomForestClassifier(70, max_depth=2, oob_score=True), MODELS[4]], ids=repr
)
def test_a_checkpoint_resumes(model, tmp_path, monkeypatch):
    monkeypatch.setattr(grove, "_WORK_FOR_A_SAVE", 0)
    table, target, _ = repetitive(model)
    expected, model = clone(model).fit(table, target), clone(model).set_params(checkpoint=tmp_path)
    assert interrupt(model, table, target, 2)
    for n_trees in ((6, 64), (12, 70)):  # and again once it has finished
        model.fit(tables.shuffled(table), target)
        assert model.report_["resumed_after_trees"] in n_trees
        assert (model.fingerprint_, model.model_.history) == (expected.fingerprint_, expected.model_.history)


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        (
            "forest --n-estimators 20 --max-features 0.5 --oob-score",
            RandomForestRegressor(20, max_depth=12, max_features=0.5),
        ),
        (
            "forest --n-estimators 3 --no-bootstrap --max-features 1",
            RandomForestRegressor(3, max_depth=12, max_features=1, bootstrap=False),
        ),
        (
            "boosting --n-estimators 3 --loss quantile --alpha 0.2",
            GradientBoostingRegressor(3, loss="quantile", alpha=0.2),
        ),
        ("boosting --n-estimators 3 --validate data", GradientBoostingRegressor(3)),
    ],
)
def test_the_command_trains_them(flags, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = tables.number_table(300)
    command = (
        "train",
        tables.write_parts(table, "data", 2),
        "--target",
        "amount",
        "--out",
        "m.json",
        "--algorithm",
    )
    report = json.loads(output(*command, *flags.split(), "--json"))
    assert (
        report["fingerprint"]
        == model.fit(table, "amount").fingerprint_
        == disttree.load("m.json").fingerprint_
    )
    assert report["trees"] == model.n_estimators
    assert "does not apply" in refusal(*command, "forest", "--learning-rate", 1)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (RandomForestClassifier(0), "`n_estimators` is 0"),
        (RandomForestClassifier(max_features="half"), "'sqrt'"),
        (RandomForestClassifier(max_samples=99), "the data has 20 rows"),
        (RandomForestClassifier(bootstrap=False, oob_score=True), "without `bootstrap`"),
        (GradientBoostingClassifier(loss="hinge"), "'log_loss'"),
        (GradientBoostingClassifier(n_iter_no_change=1, validation_fraction=1e-9), "holds out none"),
    ],
    ids=repr,
)
def test_bad_parameters_are_named(model, words):
    with pytest.raises(DisttreeError, match=words):
        model.fit(tables.class_table(20), "label")


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)), st.floats(-700, 0))
def test_sums_are_exact_and_the_exponential_is_right(values, x):
    assert exact_sum(np.array(values)) == sum(map(Fraction, values))
    assert exp_of_negative(x) == pytest.approx(np.exp(x), rel=1e-15, abs=0)
