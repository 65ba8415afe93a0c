"""The estimators among scikit-learn's tools."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_regressor
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from disttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    ID3Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests.helpers import tables

ESTIMATORS = [DecisionTreeClassifier(), DecisionTreeRegressor(), ID3Classifier(), C45Classifier()]
ESTIMATORS += [RandomForestClassifier(4), RandomForestRegressor(4)]
ESTIMATORS += [
    GradientBoostingClassifier(5, learning_rate=0.5),
    GradientBoostingRegressor(5, learning_rate=0.5),
    HistGradientBoostingClassifier(max_iter=4, learning_rate=0.7, max_depth=3, min_samples_leaf=1),
    HistGradientBoostingRegressor(max_iter=4, learning_rate=0.7, max_depth=3, min_samples_leaf=1),
]


def expected_failures(estimator):
    failures = {}
    if isinstance(estimator, RandomForestClassifier | RandomForestRegressor):
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "A row of weight 2 is drawn as one row, and its two copies as two, as in scikit-learn's forest."
        )
    if isinstance(estimator, GradientBoostingClassifier | HistGradientBoostingClassifier):
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "Hessians are rounded to fixed point after weighting, so probabilities agree only to about 1e-8."
        )
    failures |= {name.replace("dense", "sparse"): why for name, why in failures.items()}
    if isinstance(estimator, GradientBoostingClassifier):
        failures["check_class_weight_classifiers"] = "It sets `min_weight_fraction_leaf`, which is refused."
    if not isinstance(estimator, ID3Classifier):
        return failures
    return failures | {
        "check_class_weight_classifiers": "A tree grown to pure leaves keeps even the lightest class. "
        "scikit-learn's own passes only because the check sets `min_weight_fraction_leaf`, which ID3 lacks."
    }


@pytest.fixture(autouse=True)
def _allow_the_array_api_check(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")


@pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    if isinstance(estimator, HistGradientBoostingClassifier) and "check_class_weight" in repr(check):
        estimator = clone(estimator).set_params(
            early_stopping=True, tol=1.0
        )  # the check asks for 1,000 rounds
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_searches_and_cross_validation_on_a_frame_with_strings_and_nulls(estimator):
    frame = tables.mixed_table(400).to_pandas()
    X, y = frame.drop(columns=["label", "amount"]), frame["amount" if is_regressor(estimator) else "label"]
    folds, shallow = KFold(2), clone(estimator).set_params(max_depth=3)
    by_hand = [
        clone(shallow).fit(X.iloc[a], y.iloc[a]).score(X.iloc[b], y.iloc[b]) for a, b in folds.split(X)
    ]
    assert cross_val_score(shallow, X, y, cv=folds).tolist() == by_hand
    search = GridSearchCV(Pipeline([("tree", estimator)]), {"tree__max_depth": [1, 3]}, cv=folds).fit(X, y)
    assert search.cv_results_["mean_test_score"][1] == np.mean(by_hand)
    best = clone(estimator).set_params(max_depth=search.best_params_["tree__max_depth"]).fit(X, y)
    assert pickle.loads(pickle.dumps(search)).predict(X).tolist() == best.predict(X).tolist()


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_after_a_transformer(estimator):
    X, y = load_iris(return_X_y=True)
    assert make_pipeline(StandardScaler(), clone(estimator)).fit(X, y).score(X, y) > 0.95
