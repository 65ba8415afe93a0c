"""A `Dataset` is read once, gives every estimator its usual model, and is freed."""

import gc
import pickle
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy as np
import pytest
from sklearn.base import clone

import disttree
from disttree import (
    C45Classifier,
    Dataset,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    DisttreeWarning,
    GradientBoostingClassifier,
    RandomForestClassifier,
    cross_validate,
)
from disttree._native.tuning import Tuning, tuning
from tests.helpers import tables
from tests.helpers.servers import until
from tests.helpers.spilled import nameless_files
from tests.helpers.trained import ESTIMATORS

pytestmark = pytest.mark.filterwarnings("ignore:.*never cuts")

CLASSES = tables.class_table(900)
WITH_COPIES = tables.mixed_table(400).take(np.arange(600) % 400)
SOME = [
    DecisionTreeClassifier(max_depth=4, class_weight="balanced"),
    RandomForestClassifier(3, max_depth=3),
    GradientBoostingClassifier(3, subsample=0.5),
]


def fingerprints(*data):
    return [clone(each).fit(*data).fingerprint_ for each in SOME]


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_any_estimator_fits_on_it_once_the_files_are_gone(kind, tmp_path):
    is_regressor = kind.__name__.endswith("Regressor")
    target, other = ("amount", "label") if is_regressor else ("label", "amount")
    table, estimator = WITH_COPIES.drop_columns(other), kind(max_depth=3, max_bins=32)
    estimator.set_params(**dict.fromkeys(estimator.get_params().keys() & {"n_estimators", "max_iter"}, 3))
    with Dataset(folder := tables.write_parts(table, tmp_path / "data", 3), target, max_bins=32) as data:
        shutil.rmtree(folder)
        on_dataset, scores = clone(estimator).fit(data), cross_validate(estimator, data, cv=2)
    assert on_dataset.fingerprint_ == estimator.fit(table, target).fingerprint_
    assert (
        scores["test_score"].tolist() == cross_validate(estimator, table, target, cv=2)["test_score"].tolist()
    )
    assert (on_dataset.report_["rows"], on_dataset.metadata_["rows"], data.n_rows) == (600, 600, 600)


@pytest.mark.filterwarnings("ignore:`X_val` is scored")
def test_what_its_encoding_cannot_serve_has_the_data_read_again():
    X, y, weight = CLASSES.select(["size", "when"]), CLASSES["count"], np.arange(900) % 3
    estimators = [
        DecisionTreeRegressor(max_depth=3),
        DecisionTreeClassifier(max_depth=3, class_weight={0: 0, 1: 4}),
        DecisionTreeClassifier(max_depth=3, class_weight={1: 4}),
    ]
    with Dataset(X, y, weight) as data:
        for each in estimators:
            assert clone(each).fit(data).fingerprint_ == each.fit(X, y, weight).fingerprint_
    with Dataset(CLASSES[:600], "label") as data:
        for each in (SOME[0], SOME[2]):
            on_both = (
                clone(each).fit(*own, X_val=CLASSES[600:]) for own in ([data], [CLASSES[:600], "label"])
            )
            assert len({fitted.fingerprint_ for fitted in on_both}) == 1


def test_an_estimator_takes_its_columns_and_may_differ_where_the_bins_do_not():
    columns = {"features": ["count", "colour"], "categorical": ["colour"]}
    with Dataset(CLASSES, "label", **columns) as data:
        model = C45Classifier(max_categories=4).fit(data)
        assert repr(data) == "<Dataset of 900 rows, 2 features>"
    assert model.fingerprint_ == C45Classifier(**columns).fit(CLASSES, "label").fingerprint_
    assert model.model_.parameters["features"] == ["count", "colour"]


@pytest.mark.parametrize(
    "other",
    [
        {"max_bins": 64},
        {"max_bins": None},
        {"max_categories": 3},
        {"features": ["size"]},
        {"categorical": ["count"]},
    ],
)
def test_a_parameter_that_needs_other_bins_is_an_error(other):
    ((name, value),), tree = other.items(), DecisionTreeClassifier()
    with Dataset(CLASSES, "label") as data:
        with pytest.raises(DisttreeError, match=f"has `{name}=.*but the Dataset was encoded with"):
            clone(tree).set_params(**other).fit(data)
        with pytest.raises(DisttreeError, match=name):
            disttree.GridSearchCV(tree, {name: [getattr(tree, name), value]}).fit(data)


def test_arrays_that_change_are_noticed():
    X, groups = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % 7
    y, tree = X[:, 0] * X[:, 1], DecisionTreeRegressor(max_depth=2)
    with Dataset(X, y) as data:
        for _ in range(2):
            kept, raw = (
                cross_validate(tree, *each, groups=groups)["test_score"] for each in ([data], [X, y])
            )
            assert kept.tolist() == raw.tolist()
            groups.sort()
        X[0] = 0
        with pytest.raises(DisttreeError, match="has changed since it was first read"):
            cross_validate(tree, data, groups=groups)


def test_misuse_is_explained():
    tree = DecisionTreeClassifier(max_depth=1)
    with Dataset(CLASSES, "label") as data:
        tree.fit(data, "label")
        for arguments in (["colour"], [None, np.ones(900)]):
            with pytest.raises(DisttreeError, match="its own target and weights"):
                tree.fit(data, *arguments)
        with pytest.raises(DisttreeError, match=r"^A Dataset is only for fitting and tuning"):
            tree.predict(data)
        with pytest.raises(DisttreeError, match="cannot be copied"):
            pickle.dumps(data)
        with pytest.warns(DisttreeWarning, match="Give it to the Dataset"):
            clone(tree).set_params(memory_limit="1GB").fit(data)
    with pytest.raises(DisttreeError, match="is closed"):
        tree.fit(data)
    with pytest.raises(DisttreeError, match="`task` is 'ranking'"):
        Dataset(CLASSES, "label", task="ranking")


@pytest.mark.parametrize("is_closed", [True, False])
def test_it_spills_under_its_limit_and_leaves_nothing_behind(tmp_path, monkeypatch, is_closed):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    expected, data = fingerprints(CLASSES, "label"), Dataset(CLASSES, "label", memory_limit=9000)
    assert data.report["spilled_bytes"] > 0
    assert tuning() == Tuning()
    assert fingerprints(data) == expected
    assert nameless_files([str(tmp_path)])
    if is_closed:
        copy_context().run(data.close)  # as another cell of a notebook would
    else:
        del data
        gc.collect()
    assert not nameless_files([str(tmp_path)])


def test_threads_may_share_it():
    with Dataset(CLASSES, "label") as data, ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fingerprints, [data] * 3)) == [fingerprints(CLASSES, "label")] * 3


def test_a_cluster_holds_it_until_the_block_ends(client, tmp_path):
    with disttree.use_engine("threads"):
        expected = fingerprints(CLASSES, "label")
    with Dataset(folder := tables.write_parts(CLASSES, tmp_path / "data", 4), "label") as data:
        shutil.rmtree(folder)
        assert fingerprints(data) == expected
        assert any(client.has_what().values())
    until(lambda: not any(client.has_what().values()))
