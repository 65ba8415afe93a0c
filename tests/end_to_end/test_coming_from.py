"""The tables for users of other libraries are true of the libraries that are installed."""

import ast
import inspect
import json
import re
from operator import attrgetter

import lightgbm
import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
import xgboost

import disttree
import disttree.spark
from tests import ROOT
from tests.helpers.spark_ml import mllib

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 12, (600, 3)).astype(float)
Y = X[:, 0] + X[:, 1] * X[:, 2] / 8 + RANDOM.gamma(2, size=len(X))
TASKS = ("Classifier", "Regressor")


def rows_of(page, heading):
    """The cells of the table under a heading."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8").partition(f"\n## {heading}\n")[2]
    lines = [line for line in text.partition("\n## ")[0].splitlines() if line.startswith("|")][2:]
    assert lines
    return [line.split("|")[1:-1] for line in lines]


def code_in(cell):
    return re.findall(r"`([^`]+)`", cell)


def assert_true_of(defaults, cells):
    """Each `name` exists, and each `name=value` is its default."""
    for name, _, value in (code.partition("=") for cell in cells for code in code_in(cell)):
        assert name in defaults
        if value and isinstance(shown := ast.literal_eval(value), int | float):
            assert float(defaults[name]) == pytest.approx(float(shown)), name
        elif value:
            assert defaults[name] == shown, name


def parameters_of(module, family):
    return {
        key: value for task in TASKS for key, value in getattr(module, family + task)().get_params().items()
    }


def lightgbm_defaults():
    model = lightgbm.LGBMRegressor(verbose=-1, n_jobs=1)
    text = model.fit(X, Y).booster_.model_to_string()
    return dict(re.findall(r"^\[(\w+): (.*)\]$", text, re.MULTILINE)) | model.get_params()


def xgboost_defaults():
    found = xgboost.XGBRegressor().get_params()
    for options in (
        {"objective": "reg:quantileerror", "quantile_alpha": 0.5},
        {"objective": "reg:tweedie"},
        {},
    ):
        booster = xgboost.XGBRegressor(**options).fit(X[:9], Y[:9]).get_booster()
        json.loads(booster.save_config(), object_hook=found.update)  # which flattens it
    return found | {"n_estimators": booster.num_boosted_rounds()}


def test_the_parameters_of_boosting():
    ours, of_lightgbm, of_xgboost, _ = zip(*rows_of("lightgbm-xgboost.md", "Parameters"), strict=True)
    assert_true_of(parameters_of(disttree, "HistGradientBoosting"), ours)
    assert_true_of(lightgbm_defaults(), of_lightgbm)
    assert_true_of(xgboost_defaults(), of_xgboost)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("column", "prefix"), [(1, "LGBM"), (2, "XGB")])
def test_parameters_in_one_row_give_the_same_predictions(task, column, prefix):
    names = {
        code_in(row[0])[0].partition("=")[0]: code.partition("=")[0]
        for row in rows_of("lightgbm-xgboost.md", "Parameters")
        for code in code_in(row[column])
    }
    settings = {"max_iter": 5, "learning_rate": 0.4, "max_depth": 4, "min_child_weight": 6.5}
    settings |= {"max_leaf_nodes": 9, "max_bins": 40}
    # With this penalty, LightGBM's second classification tree lacks a split that XGBoost's and ours have.
    settings |= {} if prefix + task == "LGBMClassifier" else {"l2_regularization": 3.0}
    y, method = (Y, "predict") if task == "Regressor" else (Y > 12, "predict_proba")
    theirs = {names[name]: value for name, value in settings.items()}
    if task == "Regressor":
        settings |= {"min_impurity_decrease": 0.1}
        theirs |= {names["min_impurity_decrease"]: 0.1 * len(X)}
    if prefix == "LGBM":
        peer = getattr(lightgbm, prefix + task)(**theirs, min_child_samples=1, verbose=-1, n_jobs=1)
    else:
        peer = getattr(xgboost, prefix + task)(**theirs, grow_policy="lossguide")
    model = getattr(disttree, f"HistGradientBoosting{task}")(**settings, min_samples_leaf=1).fit(X, y)
    assert getattr(model, method)(X) == pytest.approx(getattr(peer.fit(X, y), method)(X), rel=1e-5)


def test_losses_in_one_row_predict_the_same_thing():
    """In each of two groups, the mean, the median and the quantile lie far apart."""
    group = np.arange(400)[:, None] % 2
    y = np.random.default_rng(1).lognormal(size=len(group)) * (1 + group[:, 0])
    (log_loss, *of_classes), *rows = (map(code_in, row) for row in rows_of("lightgbm-xgboost.md", "Losses"))
    common = {"learning_rate": 0.5, "n_jobs": 1}
    for (loss,), (of_lightgbm,), (of_xgboost,) in rows:
        models = [
            disttree.HistGradientBoostingRegressor(loss, quantile=0.9, max_iter=30, **common),
            lightgbm.LGBMRegressor(objective=of_lightgbm, alpha=0.9, n_estimators=30, verbose=-1, **common),
            xgboost.XGBRegressor(
                objective=of_xgboost, quantile_alpha=0.9, n_estimators=30, verbosity=0, **common
            ),
        ]
        ours, *theirs = (model.fit(group, y).predict(group[:2]) for model in models)
        assert theirs == [pytest.approx(ours, rel=0.05)] * 2, loss
    assert log_loss == [disttree.HistGradientBoostingClassifier().loss]
    labels = [X[:, 0] > 5, X[:, 0] // 4]
    assert of_classes == [
        [lightgbm.LGBMClassifier(n_estimators=1, verbose=-1).fit(X, y).objective_ for y in labels],
        [xgboost.XGBClassifier(n_estimators=1).fit(X, y).objective for y in labels],
    ]


@pytest.mark.parametrize(
    ("column", "module", "kind"),
    [
        (1, disttree, disttree.HistGradientBoostingClassifier),
        (2, lightgbm, lightgbm.LGBMClassifier),
        (3, xgboost, xgboost.XGBClassifier),
    ],
)
def test_the_methods_of_boosting(column, module, kind):
    for row in rows_of("lightgbm-xgboost.md", "Methods"):
        path, keyword = re.match(r"([\w.]+)\((\w*)", code_in(row[column])[0]).groups()
        method = attrgetter(path.removeprefix(f"{module.__name__}."))(module if "." in path else kind)
        known = kind().get_params() if path == "set_params" else inspect.signature(method).parameters
        assert not keyword or keyword in known


@pytest.mark.parametrize(
    ("family", "words"),
    [
        ("DecisionTree", "trees"),
        ("RandomForest", "forests"),
        ("GradientBoosting", "boosting"),
        ("HistGradientBoosting", "boosting"),
    ],
)
def test_what_is_added_to_scikit_learn(family, words):
    shown = {
        name
        for added, to, _ in rows_of("scikit-learn.md", "Parameters")
        if {"all", words, f"`{family.lower()}*`"} & set(to.lower().strip().split(", "))
        for name in code_in(added)
    }
    ours = parameters_of(disttree, family).keys()
    theirs = parameters_of(sklearn.tree if words == "trees" else sklearn.ensemble, family).keys()
    assert (ours - theirs, theirs - ours) == (shown, set())


def test_the_parameters_of_mllib():
    """tests/spark holds our defaults to MLlib's, which only a JVM knows."""
    kinds = [name for name in disttree.spark.__all__ if not name.endswith("Model")]
    declared = {
        key: each.default for name in kinds for key, each in getattr(disttree.spark, name)._declared().items()
    }
    of_mllib, ours, _ = zip(*rows_of("spark.md", "Parameters"), strict=True)
    shown = {code.partition("=")[0] for cell in of_mllib for code in code_in(cell)}
    assert_true_of(declared, of_mllib)
    assert_true_of(
        parameters_of(disttree, "RandomForest") | parameters_of(disttree, "GradientBoosting"), ours
    )
    assert shown <= {key for name in kinds for key in dir(mllib(name))}
    assert all(key.endswith(("Col", "Cols")) for key in declared.keys() - shown)
