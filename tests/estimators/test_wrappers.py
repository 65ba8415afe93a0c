"""The tools that people wrap around scikit-learn's trees, around ours. Its own trees are the oracle."""

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import PartialDependenceDisplay, partial_dependence, permutation_importance

from disttree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)

RANDOM = np.random.default_rng(1)
FRAME = pd.DataFrame(RANDOM.integers(0, 40, (200, 3)) / 4, columns=["size", "noise", "age"])
AMOUNT = (FRAME["size"] + FRAME["age"] * 0.7 + RANDOM.random(200)).to_numpy()
Y = np.where(AMOUNT > 9, "yes", "no")
CLASSIFIERS = [
    DecisionTreeClassifier(max_depth=3),
    RandomForestClassifier(4, max_depth=3, max_features=2),
    GradientBoostingClassifier(3, max_depth=2, learning_rate=0.7),
    HistGradientBoostingClassifier(max_iter=3, max_depth=2, learning_rate=0.7),
]
every_classifier = pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda each: type(each).__name__)
every_form = pytest.mark.parametrize("X", [FRAME, FRAME.to_numpy()], ids=["frame", "array"])


def twins(kind, X, **parameters):
    y = AMOUNT if kind is DecisionTreeRegressor else Y
    return [
        each(max_depth=2, **parameters).fit(X, y) for each in (kind, getattr(sklearn.tree, kind.__name__))
    ]


@pytest.fixture
def axes():
    FigureCanvasAgg(figure := Figure())
    return figure.subplots()


@every_form
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_text_and_graphviz(kind, X):
    ours, theirs = twins(kind, X)
    assert sklearn.tree.export_text(ours, show_weights=True) == sklearn.tree.export_text(
        theirs, show_weights=True
    )
    labels = [
        [
            line.partition(" ")[2]
            for line in sklearn.tree.export_graphviz(each, filled=True).split("\n")
            if "samples" in line
        ]
        for each in (ours, theirs)
    ]
    assert labels[0] == labels[1] != []


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_plot_tree(kind, axes):
    options = {"ax": axes, "feature_names": list(FRAME), "class_names": True}
    ours, theirs = (sklearn.tree.plot_tree(each, **options) for each in twins(kind, FRAME))
    assert [each.get_text() for each in ours] == [each.get_text() for each in theirs]


def test_an_ensembles_trees_print_too():
    for ensemble in CLASSIFIERS[1:]:
        assert "<=" in sklearn.tree.export_text(clone(ensemble).fit(FRAME, Y).estimators_[0])


@every_form
def test_partial_dependence_of_a_regression_tree(X):
    (ours, theirs), options = twins(DecisionTreeRegressor, X), {"features": [2, 0], "grid_resolution": 3}
    expected = partial_dependence(theirs, X, method="brute", **options)["average"]
    np.testing.assert_allclose(partial_dependence(ours, X, **options)["average"], expected)


def test_partial_dependence_on_categories_in_a_frame_that_holds_the_target():
    town = np.array(["Ely", "Rye", "Wye"])[np.arange(200) % 3]
    frame = pd.DataFrame({"y": 50.0 * (town == "Rye"), "town": town}).join(FRAME)
    model = DecisionTreeRegressor(max_depth=1).fit(frame, "y")
    found = partial_dependence(model, frame, ["town"], categorical_features=["town"])
    assert found["average"].tolist() == [[0, 50, 0]]


@every_classifier
def test_the_display_of_partial_dependence(model, axes):
    model = clone(model).fit(FRAME, Y)
    shown = PartialDependenceDisplay.from_estimator(model, FRAME, ["size"], grid_resolution=3, ax=axes)
    grid, curve = shown.lines_[0, 0].get_data()
    by_hand = [model.predict_proba(FRAME.assign(size=each))[:, 1].mean() for each in grid]
    np.testing.assert_allclose(curve, by_hand)


@every_form
@every_classifier
def test_importance_and_selection_drop_the_noise(model, X):
    found = permutation_importance(clone(model).fit(X, Y), X, Y, n_repeats=2, random_state=0)
    assert found.importances_mean.argmin() == 1
    for selector in (RFE(model, n_features_to_select=2), SelectFromModel(model, threshold=0.15)):
        assert selector.fit(X, Y).get_support().tolist() == [True, False, True]


@every_form
def test_calibration_and_stacking(X):
    stack = StackingClassifier([(type(each).__name__, each) for each in CLASSIFIERS], cv=2)
    for model in (stack, *(CalibratedClassifierCV(each, cv=2) for each in CLASSIFIERS)):
        assert model.fit(X, Y).score(X, Y) > 0.85


@every_form
def test_adaboost_and_bagging_give_what_they_give_around_scikit_learns_stumps(X):
    for wrapper in (AdaBoostClassifier, BaggingClassifier):
        stumps = (DecisionTreeClassifier(max_depth=1), sklearn.tree.DecisionTreeClassifier(max_depth=1))
        ours, theirs = (wrapper(each, n_estimators=4, random_state=0).fit(X, Y) for each in stumps)
        np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
        np.testing.assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X))
