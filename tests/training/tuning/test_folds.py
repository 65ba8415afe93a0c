"""A fold's model and score are those of a separate fit, and folds are made as the docs say."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier as TheirTree

import disttree
from disttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    DisttreeWarning,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    ID3Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
    cross_validate,
)
from tests.helpers import tables

pytestmark = pytest.mark.filterwarnings("ignore:.*never cuts")

RANDOM = np.random.default_rng(1)
MIXED = tables.mixed_table(600)
FOLD, WEIGHT = RANDOM.choice(["b", "a", "c"], 600, p=[0.2, 0.3, 0.5]), RANDOM.uniform(0.1, 3, 600)
CLASSES = MIXED.drop_columns("amount")
ESTIMATORS = [
    DecisionTreeClassifier(max_depth=5),
    DecisionTreeClassifier(min_samples_leaf=0.03, class_weight="balanced", ccp_alpha=0.002),
    DecisionTreeClassifier("entropy", max_leaf_nodes=9, class_weight={"low": 3}),
    DecisionTreeClassifier(max_depth=5, ccp_alpha="cv", ccp_folds=3),
    DecisionTreeRegressor(min_impurity_decrease=0.003, min_samples_split=0.05),
    DecisionTreeRegressor("absolute_error", max_depth=3),
    DecisionTreeClassifier(max_depth=4, max_features=2, random_state=3, min_weight_fraction_leaf=0.05),
    DecisionTreeRegressor(max_depth=4, monotonic_cst={"size": -1}, category_penalty=1.0),
    ID3Classifier(max_depth=3),
    C45Classifier(),
    RandomForestClassifier(4, max_depth=4, class_weight="balanced", max_samples=0.3, oob_score=True),
    RandomForestRegressor(3, max_depth=4, min_impurity_decrease=0.002, bootstrap=False, max_features=2),
    GradientBoostingClassifier(3, subsample=0.7, min_samples_leaf=0.02),
    GradientBoostingRegressor(3),
    GradientBoostingRegressor(2, loss="huber", max_leaf_nodes=5, monotonic_cst={"size": 1}),
    GradientBoostingClassifier(2, class_weight="balanced", max_leaf_nodes=5),
    RandomForestClassifier(2, max_depth=3, class_weight="balanced_subsample"),
    GradientBoostingRegressor(3, loss="quantile", alpha=0.7),
]


def table_for(estimator):
    other, target = ("amount", "label") if is_classifier(estimator) else ("label", "amount")
    return MIXED.drop_columns(other), target


def held_out_scores(model, table, target, weight):
    truth = table[target].to_numpy()
    if not is_classifier(model):
        return [metrics.r2_score(truth, model.predict(table), sample_weight=weight)]
    return [
        metrics.f1_score(truth, model.predict(table), average="macro", sample_weight=weight),
        -metrics.log_loss(truth, model.predict_proba(table), sample_weight=weight),
    ]


@pytest.mark.filterwarnings("ignore:Every tree drew")
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_fold_is_a_separate_fit(estimator, is_weighted):
    estimator, (table, target) = clone(estimator).set_params(max_bins=None), table_for(estimator)
    scoring = ["f1_macro", "neg_log_loss"] if is_classifier(estimator) else ["r2"]
    weight, with_folds = WEIGHT if is_weighted else None, table.append_column("fold", [FOLD])
    found = cross_validate(
        estimator, with_folds, target, cv="fold", scoring=scoring, sample_weight=weight, return_estimator=True
    )
    for at, name in enumerate("abc"):
        trains, tests = name != FOLD, name == FOLD
        alone = clone(estimator).fit(table.filter(trains), target, WEIGHT[trains] if is_weighted else None)
        own = found["estimator"][at]
        assert alone.get_n_leaves() > 2
        assert own.fingerprint_ == alone.fingerprint_
        assert getattr(own, "oob_score_", None) == getattr(alone, "oob_score_", None)
        expected = held_out_scores(alone, table.filter(tests), target, WEIGHT[tests] if is_weighted else None)
        assert [found[f"test_{each}"][at] for each in scoring] == pytest.approx(expected, rel=1e-12)


def test_binned_folds_are_scored_as_their_models_predict():
    table = CLASSES.append_column("fold", [FOLD])
    for estimator in (DecisionTreeClassifier(max_bins=9), RandomForestClassifier(3, max_bins=9)):
        found = cross_validate(estimator, table, "label", cv="fold", scoring="auc", return_estimator=True)
        own = [
            each.evaluate(table.filter(name == FOLD))
            for name, each in zip("abc", found["estimator"], strict=True)
        ]
        assert found["test_score"].tolist() == [each.metrics["auc"] for each in own]


def trained_ids(table, **options):
    """The values of `id` that each fold trains on, read off trees that have a leaf for each."""
    table = table.append_column("y", table["id"])
    tree = DecisionTreeRegressor(max_bins=None, features=["id"])
    models = cross_validate(tree, table, "y", return_estimator=True, **options)["estimator"]
    return [set(each.predict(table).astype(int).tolist()) for each in models]


def test_hashed_folds_are_even_keep_copies_together_and_ignore_the_order():
    table = pa.table({"id": np.repeat(np.arange(100), 3)})
    folds = trained_ids(table, cv=4)
    assert [len(each) for each in folds] == [75] * 4
    assert sorted(value for each in folds for value in set(range(100)) - each) == list(range(100))
    with tables.tiny_pieces(40):
        assert trained_ids(tables.shuffled(table), cv=4) == folds


@pytest.mark.parametrize(
    "forms",
    [
        [lambda n: n, lambda n: n.astype(np.float32), lambda n: pa.array(n, pa.int8())],
        [
            lambda n: np.char.add("shop é", n.astype(str)),
            lambda n: pa.array([f"shop é{x}" for x in n]).dictionary_encode(),
        ],
    ],
    ids=["numbers", "text"],
)
def test_a_group_stays_in_one_fold_however_it_is_stored(forms):
    ids = np.arange(120)
    first, *others = (trained_ids(pa.table({"id": ids, "g": form(ids // 24)}), groups="g") for form in forms)
    tested = sorted(sorted(set(ids.tolist()) - each) for each in first)
    assert tested == ids.reshape(5, 24).tolist()
    assert others == [first] * len(others)
    assert trained_ids(pa.table({"id": ids}), groups=forms[0](ids // 24)) == first


@pytest.mark.parametrize("n_rows", [60, 30_000])
def test_ordered_folds_train_on_all_that_came_before(n_rows):
    ids = np.arange(n_rows) * 60 // n_rows
    when = pa.array(np.arange(n_rows) ** 2, pa.timestamp("s"))
    folds = trained_ids(tables.shuffled(pa.table({"id": ids, "when": when})), cv=3, order_by="when")
    for at, own in enumerate(folds, 1):
        assert own == set(range(len(own)))
        assert len(own) - 15 * at in (
            (0,) if n_rows == 60 else (0, 1)
        )  # a long order is cut to within a sample


def test_rows_that_differ_only_in_their_label_share_a_fold():
    X = RANDOM.integers(0, 2, (3000, 4))
    y = X[:, 0] ^ (RANDOM.random(3000) < 0.1)
    with pytest.warns(DisttreeWarning, match="take only 16 distinct values.*name a column of folds"):
        assert cross_validate(DecisionTreeClassifier(), X, y, cv=None)["test_score"].mean() > 0.85


def test_a_generator_as_the_seed_is_left_as_it_is():
    forest = RandomForestClassifier(2, max_depth=2, random_state=np.random.RandomState(0))
    first, second = (cross_validate(forest, CLASSES, "label", cv=2)["test_score"].tolist() for _ in range(2))
    assert first == second


def test_scores_that_leave_something_out_say_so():
    tree, X, y = DecisionTreeClassifier(max_depth=1), np.arange(2020.0)[:, None], np.arange(2020) % 101
    with pytest.raises(DisttreeError, match="no 'auc' for 101 classes: the limit is 100"):
        cross_validate(tree, X, y, scoring="auc")
    with pytest.raises(DisttreeError, match="the limit is 100"):
        tree.fit(X, y, X_val=X, y_val=y, scoring="auc")
    with pytest.warns(DisttreeWarning, match="the limit is 100"):
        cross_validate(tree, X, y, cv=2, scoring=["accuracy", "auc"])
    with pytest.warns(DisttreeWarning, match="'low' have a weight of 0, so the scores leave them out"):
        cross_validate(tree.set_params(class_weight={"low": 0}), CLASSES, "label")


def test_an_ordered_fold_is_tested_on_the_next_block_alone():
    days = [dt.date(2024, 1, 1 + n // 5) for n in range(20)]
    table = pa.table({"day": days, "x": [0] * 20, "y": np.repeat([0.0, 2.0, 7.0, 30.0], 5)})
    found = cross_validate(
        DecisionTreeRegressor(features=["x"]), table, "y", cv=3, order_by="day", scoring="mae"
    )
    assert found["test_score"].tolist() == [2, 7 - 1, 30 - 3]


def test_boosting_stops_by_the_mean_of_the_folds():
    table = tables.number_table(600).append_column("fold", [FOLD])
    booster = GradientBoostingRegressor(40, learning_rate=0.6, max_depth=4, max_bins=None)
    stopping = clone(booster).set_params(n_iter_no_change=3, tol=0)
    found = cross_validate(stopping, table, "amount", cv="fold", scoring="mse", return_estimator=True)
    curves = []
    for name in "abc":
        rows, held = (table.drop_columns("fold").filter(each) for each in (name != FOLD, name == FOLD))
        with pytest.warns(DisttreeWarning, match="every round is kept"):
            curves.append(
                clone(booster).set_params(n_estimators=12).fit(rows, "amount", X_val=held).validation_score_
            )
    best = int(np.mean(curves, axis=0).argmin()) + 1
    assert found["n_estimators"] == best < 9
    assert [each.n_estimators_ for each in found["estimator"]] == [best] * 3
    assert found["test_score"] == pytest.approx([each[best - 1] for each in curves])


@pytest.mark.parametrize(
    "estimator",
    [
        GradientBoostingClassifier(30, learning_rate=1, max_depth=2, max_bins=None),
        GradientBoostingRegressor(4, loss="absolute_error", max_bins=None),
    ],
    ids=["damped", "refitted"],
)
def test_boosting_in_step_gives_each_fold_the_model_of_its_own_fit(estimator):
    table, target = table_for(estimator)
    in_step = clone(estimator).set_params(n_iter_no_change=99, learning_rate=estimator.learning_rate)
    found = cross_validate(
        in_step, table.append_column("fold", [FOLD]), target, cv="fold", return_estimator=True
    )
    for name, own in zip("abc", found["estimator"], strict=True):
        alone = clone(estimator).fit(table.filter(name != FOLD), target)
        assert own.train_score_.tolist() == alone.train_score_.tolist()


@pytest.mark.parametrize(
    "estimator",
    [DecisionTreeClassifier(class_weight="balanced"), C45Classifier(), GradientBoostingClassifier(2)],
    ids=repr,
)
def test_a_fold_that_lacks_a_class_gets_a_warning(estimator):
    table = pa.table({"x": range(30), "y": ["rare"] * 2 + ["usual"] * 28, "fold": np.arange(30) // 10})
    with pytest.warns(DisttreeWarning) as warned:
        found = cross_validate(estimator, table, "y", cv="fold", scoring=["accuracy", "auc"])
    assert [str(each.message).partition(".")[0] for each in warned] == [
        "The training rows of fold 1 have no 'rare'",
        "The test rows of fold 2 have no 'rare', and 1 more of the folds lack a class",
    ]
    assert found["test_accuracy"].tolist() == [0.8, 1, 1]
    assert np.isnan(found["test_auc"]).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "from 2 to 1,000 folds"),
        ({"cv": KFold()}, "`cv` is a KFold, but folds cannot go by the positions"),
        ({"cv": "color"}, "'color'.*Did you mean 'colour'"),
        ({"cv": "colour"}, "no value in column 'colour' \\(the fold of each row\\)"),
        ({"cv": "one"}, "2 folds need at least 2 distinct values in column 'one'"),
        ({"cv": "count", "groups": "colour"}, "leave out `groups`"),
        ({"groups": "colour", "order_by": "when"}, "only one"),
        ({"groups": "colour", "cv": 6}, "6 folds need at least 6 distinct values.*has 5"),
        ({"groups": [1, 2]}, "2 .*600|600 .*2"),
        ({"order_by": "colour"}, "Give numbers, dates or times"),
        ({"order_by": "size"}, "no value in column 'size'"),
        ({"cv": ""}, "is empty"),
        ({"groups": ""}, "is empty"),
        ({"scoring": "rmse"}, "a metric for regression"),
    ],
)
def test_folds_that_cannot_be_made_are_refused(options, message):
    table = CLASSES.append_column("one", pc.multiply(CLASSES["count"], 0))
    with pytest.raises(DisttreeError, match=message):
        cross_validate(DecisionTreeClassifier(), table, "label", **options)


def test_only_our_estimators_are_taken():
    for estimator in (TheirTree(), disttree.DecisionTreeClassifier):
        with pytest.raises(DisttreeError, match="must be one of disttree's"):
            cross_validate(estimator, CLASSES, "label")
