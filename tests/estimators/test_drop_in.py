"""Whatever scikit-learn's own trees and ensembles offer either works here, or is refused with a way on."""

import inspect
import pickle
import re
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn.ensemble
import sklearn.tree
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyRegressor
from sklearn.utils._param_validation import StrOptions

import disttree
from disttree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from tests import ROOT

pytestmark = [
    pytest.mark.every_stack,
    pytest.mark.filterwarnings("ignore:Every tree drew", "ignore:::sklearn"),
]

FAMILIES = ["DecisionTree", "RandomForest", "GradientBoosting", "HistGradientBoosting"]
every_class = pytest.mark.parametrize(
    "name", [family + task for family in FAMILIES for task in ("Classifier", "Regressor")]
)
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.integers(0, 40, (150, 3)) / 4, columns=["c", "a", "b"])
AMOUNT = (1 + X["c"] + X["a"] * (X["b"] > 5) + RANDOM.random(150)).to_numpy()
LABEL = np.digitize(AMOUNT, [6, 11])
SMALL = {"n_estimators": 3, "max_iter": 3, "max_depth": 2, "random_state": 0}
WITH_EVERY_ATTRIBUTE = {"oob_score": True, "subsample": 0.9, "early_stopping": True}

REFUSED_VALUES = {("splitter", "random"), ("loss", "exponential")}
REFUSED_ATTRIBUTES = {"GradientBoosting": {"oob_improvement_", "oob_scores_", "oob_score_"}}
DIFFERENCES = (ROOT / "docs" / "scikit-learn.md").read_text(encoding="utf-8")


def theirs(name):
    return getattr(sklearn.tree if name.startswith("Decision") else sklearn.ensemble, name)


def fit(kind, name, **parameters):
    """With those of the parameters that scikit-learn's class takes."""
    known = theirs(name)().get_params()
    model = kind(**{key: value for key, value in (SMALL | parameters).items() if key in known})
    return model.fit(X, LABEL if is_classifier(model) else AMOUNT)


@cache
def pair(name):
    return [fit(kind, name, **WITH_EVERY_ATTRIBUTE) for kind in (getattr(disttree, name), theirs(name))]


@every_class
def test_every_parameter_is_taken_in_its_place_and_with_its_default(name):
    ours = inspect.signature(getattr(disttree, name)).parameters
    for place, (key, their) in enumerate(inspect.signature(theirs(name)).parameters.items()):
        if their.kind is their.POSITIONAL_OR_KEYWORD:
            assert (list(ours)[place], ours[key].kind) == (key, their.kind)
        has_no_effect = key == "criterion" and name.startswith("Gradient")
        assert has_no_effect or ours[key].default == their.default, key
    given = fit(getattr(disttree, name), name, **theirs(name)().get_params() | SMALL)
    assert given.fingerprint_ == fit(getattr(disttree, name), name).fingerprint_


@every_class
def test_every_word_that_a_parameter_takes_works_or_is_refused(name):
    for key, constraints in theirs(name)._parameter_constraints.items():
        for word in (word for each in constraints if isinstance(each, StrOptions) for word in each.options):
            if (key, word) in REFUSED_VALUES:
                assert f'`{key}="{word}"`' in DIFFERENCES
                with pytest.raises(DisttreeError, match=rf"`{key}` is '{word}', but .+\. \w.+\.$"):
                    fit(getattr(disttree, name), name, **{key: word})
            else:
                model = fit(getattr(disttree, name), name, quantile=0.5, **{key: word})
                assert len(model.predict(X)) == len(X)


@every_class
def test_every_method_takes_the_same_arguments_and_gives_the_same_shape(name):
    ours, their = pair(name)
    for method, function in inspect.getmembers(type(their), inspect.isfunction):
        if method.startswith("_") or method.endswith("_request"):
            continue
        own, wanted = (inspect.signature(each).parameters for each in (getattr(type(ours), method), function))
        positional = [key for key, each in wanted.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
        assert list(own)[: len(positional)] == positional, method
        assert set(wanted) <= set(own), method
        if positional[1:2] == ["X"] and "y" not in positional and method != "decision_path":
            with np.errstate(divide="ignore"):
                answers = [getattr(each, method)(X) for each in (ours, their)]
            found, expected = (next(each) if "staged" in method else each for each in answers)
            is_flat = (name, method) == ("GradientBoostingClassifier", "apply")
            assert found.shape == (expected.reshape(len(X), -1) if is_flat else expected).shape, method


@every_class
def test_every_fitted_attribute_is_there_or_is_refused(name):
    ours, their = pair(name)
    refused = REFUSED_ATTRIBUTES.get(re.sub("Classifier|Regressor", "", name), ())
    for key in (key for key in dir(their) if re.fullmatch(r"[a-z]\w*_", key)):
        if key in refused:
            assert f"`{key}`" in DIFFERENCES
            with pytest.raises(AttributeError, match=rf"has no `{key}`\. .+ `validation_score_`"):
                getattr(ours, key)
            continue
        found, expected = getattr(ours, key), getattr(their, key)
        if key.startswith(("n_", "max_", "do_", "is_", "classes_", "feature_names")):
            assert np.array_equal(found, expected), key
        elif isinstance(expected, np.ndarray):
            assert found.shape == expected.shape, key
        elif isinstance(expected, list):
            assert len(found) == len(expected), key
        assert not hasattr(clone(ours), key), key


@pytest.mark.parametrize(
    ("model", "instead"),
    [
        (GradientBoostingRegressor(criterion="absolute_error"), "choose the `loss`"),
        (GradientBoostingRegressor(ccp_alpha=0.1), "`min_impurity_decrease`"),
        (GradientBoostingRegressor(min_weight_fraction_leaf=0.1), "`min_child_weight`"),
        (GradientBoostingRegressor(init=DummyRegressor()), "`offset`"),
        (HistGradientBoostingRegressor(scoring="r2"), "`disttree.GridSearchCV`"),
        (HistGradientBoostingRegressor(scoring=None), "`disttree.GridSearchCV`"),
        (HistGradientBoostingRegressor(validation_fraction=20), "`X_val`"),
        (HistGradientBoostingRegressor(validation_fraction=None), "`X_val`"),
        (HistGradientBoostingRegressor(loss=sklearn._loss.HalfSquaredError()), "name of a built-in loss"),
        (RandomForestClassifier(class_weight=[{0: 1}, {0: 2}]), "a model for each target"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_refusal_names_the_alternative(model, instead):
    with pytest.raises(DisttreeError, match=instead):
        model.fit(X, LABEL)
    with pytest.raises(DisttreeError, match=instead):
        disttree.cross_validate(model, X, LABEL)


def test_a_monitor_and_several_targets_are_refused():
    with pytest.raises(DisttreeError, match=r"`monitor` .* `warm_start`"):
        GradientBoostingRegressor().fit(X, AMOUNT, None, print)
    with pytest.raises(DisttreeError, match=r"MultiOutputRegressor"):
        DecisionTreeRegressor().fit(X, np.c_[AMOUNT, AMOUNT])


def preorder(tree, node=0):
    children = (tree.children_left[node], tree.children_right[node])
    return [node, *(each for child in children if child > 0 for each in preorder(tree, child))]


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_the_arrays_and_paths_are_scikit_learns_but_for_the_numbering(name):
    ours, their = pair(name)
    order = preorder(ours.tree_)
    for key in ("feature", "threshold", "impurity", "n_node_samples", "weighted_n_node_samples", "value"):
        np.testing.assert_allclose(getattr(ours.tree_, key)[order], getattr(their.tree_, key), err_msg=key)
    paths = ours.decision_path(X)
    assert np.array_equal(paths.toarray()[:, order], their.decision_path(X).toarray())
    assert paths.indices[paths.indptr[1:] - 1].tolist() == ours.apply(X).tolist()
    assert ours.tree_.apply(X.to_numpy(np.float32)).tolist() == ours.apply(X).tolist()
    assert (ours.decision_path(X[:1], sparse=True) != paths[0]).nnz == 0
    assert ours.decision_path(X[:1])["node"].tolist() == paths[0].indices.tolist()
    assert (ours.decision_path(pa.table(X).to_reader()) != paths).nnz == 0
    assert ours.decision_path(X[:0]).shape == (0, len(order))


def test_the_arrays_are_read_only_and_follow_the_latest_fit():
    model = DecisionTreeClassifier(max_depth=1).fit(X, LABEL)
    with pytest.raises(ValueError, match="read-only"):
        model.tree_.children_left[0] = -1
    with pytest.raises(AttributeError):
        model.tree_ = None
    assert model.set_params(max_depth=2).fit(X, LABEL).tree_.max_depth == 2
    assert pickle.loads(pickle.dumps(model.tree_)).node_count == model.tree_.node_count


def test_a_tree_that_tests_categories_has_no_arrays():
    model = DecisionTreeClassifier(max_depth=1, categorical=["c", "a", "b"], category_penalty=0).fit(X, LABEL)
    assert not hasattr(model, "tree_")
    with pytest.raises(DisttreeError, match=r"holds categories.*`to_text`"):
        sklearn.tree.export_text(model)


def test_a_forests_paths_are_its_trees_side_by_side():
    forest = pair("RandomForestClassifier")[0]
    paths, starts = forest.decision_path(X)
    for tree, start, stop in zip(forest.estimators_, starts, starts[1:], strict=False):
        assert (paths[:, start:stop] != tree.tree_.decision_path(X.to_numpy(np.float32))).nnz == 0
    assert starts[-1] == paths.shape[1]
    with pytest.raises(DisttreeError, match="Call `apply`"):
        forest.decision_path(dd.from_pandas(X, 2))


def test_log_probabilities_also_of_lazy_input():
    model = pair("GradientBoostingClassifier")[0]
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    assert np.array_equal(model.predict_log_proba(dd.from_pandas(X, 2)).compute(), model.predict_log_proba(X))


def test_boosting_is_its_start_and_its_trees_by_round_and_class():
    model = pair("GradientBoostingRegressor")[0]
    by_hand = model.init_.predict(X) + sum(tree.predict(X) for tree in model.estimators_[:, 0])
    np.testing.assert_allclose(by_hand, model.predict(X))
    model = GradientBoostingClassifier(2).fit(X, LABEL)
    np.testing.assert_allclose(model.init_.class_prior_, np.bincount(LABEL) / len(LABEL))
    assert model.estimators_[1, 2].fingerprint_ == model.estimators_[5].fingerprint_


@pytest.mark.parametrize("kind", [HistGradientBoostingClassifier, HistGradientBoostingRegressor])
def test_the_scores_of_early_stopping_have_scikit_learns_sign_scale_and_start(kind):
    y = LABEL > 0 if is_classifier(kind()) else AMOUNT
    ours = kind(max_iter=2, early_stopping=True).fit(X, y, X_val=X, y_val=y)
    their = theirs(kind.__name__)(max_iter=2, early_stopping=True, validation_fraction=None).fit(X, y)
    np.testing.assert_allclose(ours.train_score_, their.train_score_, rtol=1e-4)
    np.testing.assert_allclose(ours.validation_score_, their.train_score_, rtol=1e-4)
    plain = kind(max_iter=2).fit(X, y)
    assert (plain.do_early_stopping_, len(plain.train_score_), len(plain.validation_score_)) == (False, 0, 0)
