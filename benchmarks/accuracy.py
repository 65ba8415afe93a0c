"""Held-out scores of the ensembles on real data, beside scikit-learn's forest and LightGBM's boosting.

DISTTREE_REFERENCE_DATA=... python -m benchmarks.accuracy [NAME...]
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import pandas as pd
import sklearn.ensemble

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


def rows_of(name):
    if name != "flights":
        return pd.read_parquet(Path(os.environ["DISTTREE_REFERENCE_DATA"], "datasets", f"{name}.parquet"))
    with TemporaryDirectory() as folder:
        write_flights(Path(folder))
        flights = pd.read_parquet(folder)
    return flights.assign(month=flights["month"].astype(int), time_hour=flights["time_hour"].astype("int64"))


def scores(name):
    """A random fifth is held out. scikit-learn gets one-hot columns, and LightGBM its own categoricals."""
    features = rows_of(name)
    y, kind = features.pop(TARGETS[name]).to_numpy(), "Regressor" if name in NUMERIC else "Classifier"
    coded = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    is_held = np.random.default_rng(0).random(len(y)) < 0.2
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


if __name__ == "__main__":
    print("| Data | Score | Forest | scikit-learn | Boosting | LightGBM |\n|---|---|---:|---:|---:|---:|")
    for each in sys.argv[1:] or TARGETS:
        cells = " | ".join(f"{score:,.2f}" for score in scores(each))
        print(f"| {each} | {'RMSE' if each in NUMERIC else 'Accuracy, %'} | {cells} |", flush=True)
