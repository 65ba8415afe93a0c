"""Held-out scores of the ensembles on real data, beside scikit-learn's forest and LightGBM's boosting.

DISTTREE_REFERENCE_DATA=... python -m benchmarks.accuracy [--defaults] [NAME...]

With --defaults, each library's boosting has its own defaults, and is judged by its log loss or RMSE.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import pandas as pd
import sklearn.ensemble
from sklearn.metrics import log_loss, root_mean_squared_error

import disttree
from examples.flights import write_flights

FOREST = {"n_estimators": 100, "min_samples_leaf": 3, "random_state": 0}
BOOSTING = {"n_estimators": 100, "learning_rate": 0.1, "max_depth": 6}
TARGETS = {
    "adult": "income",
    "letter": "lettr",
    "diamonds": "price",
    "california-housing": "median_house_value",
    "flights": "arrival",
}
NUMERIC = ("diamonds", "california-housing")
N_SPLITS = 3


def rows_of(name):
    if name != "flights":
        return pd.read_parquet(Path(os.environ["DISTTREE_REFERENCE_DATA"], "datasets", f"{name}.parquet"))
    with TemporaryDirectory() as folder:
        write_flights(Path(folder))
        flights = pd.read_parquet(folder)
    return flights.assign(month=flights["month"].astype(int), time_hour=flights["time_hour"].astype("int64"))


def prepared(name):
    """The features as they lie and with pandas' categoricals, the target, and the classes' suffix."""
    features = rows_of(name)
    y, kind = features.pop(TARGETS[name]).to_numpy(), "Regressor" if name in NUMERIC else "Classifier"
    coded = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    return features, coded, y, kind


def held_out(y, seed=0):
    return np.random.default_rng(seed).random(len(y)) < 0.2


def scores(name):
    """A random fifth is held out. scikit-learn gets one-hot columns, and LightGBM its own categoricals."""
    features, coded, y, kind = prepared(name)
    is_held = held_out(y)
    theirs = {"num_leaves": 64, "min_child_samples": 20, "reg_lambda": 1.0, "verbose": -1}
    ours = {"min_samples_leaf": 20, "l2_regularization": 1.0}
    for model, table in (
        (getattr(disttree, f"RandomForest{kind}")(**FOREST), features),
        (getattr(sklearn.ensemble, f"RandomForest{kind}")(**FOREST, n_jobs=-1), pd.get_dummies(coded)),
        (getattr(disttree, f"GradientBoosting{kind}")(**BOOSTING, **ours), features),
        (getattr(lightgbm, f"LGBM{kind}")(**BOOSTING, **theirs), coded),
    ):
        predicted, truth = model.fit(table[~is_held], y[~is_held]).predict(table[is_held]), y[is_held]
        yield (
            np.sqrt(np.mean((predicted - truth) ** 2.0))
            if name in NUMERIC
            else 100 * np.mean(predicted == truth)
        )


def held_loss(model, table, y, seed):
    is_held = held_out(y, seed)
    model.fit(table[~is_held], y[~is_held])
    if hasattr(model, "predict_proba"):
        return log_loss(y[is_held], model.predict_proba(table[is_held]), labels=model.classes_)
    return root_mean_squared_error(y[is_held], model.predict(table[is_held]))


def losses_with_defaults(name):
    """Each is the mean over a few held-out fifths. scikit-learn gets codes for over 255 categories."""
    features, coded, y, kind = prepared(name)
    many = [each for each in coded.select_dtypes("category") if coded[each].nunique() > 255]
    fewer = coded.assign(**{each: coded[each].cat.codes for each in many})
    ours = getattr(disttree, f"HistGradientBoosting{kind}")
    for model, table in (
        (getattr(lightgbm, f"LGBM{kind}")(verbose=-1), coded),
        (ours(), features),
        (ours(early_stopping=False), features),
        (getattr(sklearn.ensemble, f"HistGradientBoosting{kind}")(random_state=0), fewer),
    ):
        yield np.mean([held_loss(model, table, y, seed) for seed in range(N_SPLITS)])


def compare_defaults(names):
    print("| Data | Loss | LightGBM | disttree | Without early stopping | scikit-learn |")
    print("|---|---|---:|---:|---:|---:|")
    excesses = []
    for name in names:
        lightgbms, *others = losses_with_defaults(name)
        excesses.append(np.divide(others, lightgbms) - 1)
        cells = " | ".join(f"{loss:.5g} ({loss / lightgbms - 1:+.1%})" for loss in others)
        print(
            f"| {name} | {'RMSE' if name in NUMERIC else 'Log loss'} | {lightgbms:.5g} | {cells} |",
            flush=True,
        )
    print(f"| Mean | | | {' | '.join(f'{each:+.1%}' for each in np.mean(excesses, axis=0))} |")


def compare_alike(names):
    print("| Data | Score | Forest | scikit-learn | Boosting | LightGBM |\n|---|---|---:|---:|---:|---:|")
    for name in names:
        cells = " | ".join(f"{score:,.2f}" for score in scores(name))
        print(f"| {name} | {'RMSE' if name in NUMERIC else 'Accuracy, %'} | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(TARGETS))
    parser.add_argument("--defaults", action="store_true")
    arguments = parser.parse_args()
    (compare_defaults if arguments.defaults else compare_alike)(arguments.names or TARGETS)
