"""Each entrant goes from a folder of Parquet files to a tree, and returns how to predict with it.

The boosters grow one unshrunk, unregularised tree on 255 bins. With a constant Hessian their gain ranks
splits as Gini does, so they solve the same problem.
"""

import os

import numpy as np
import pyarrow.parquet as pq

DEPTH = 10
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def _read(path):
    table = pq.read_table(path)
    return table.drop_columns("label"), table["label"].to_numpy()


def matrix(table):
    """Column-major, as scikit-learn's splitter reads it."""
    return np.stack([column.to_numpy() for column in table.columns]).T


def disttree(path, estimator="DecisionTreeClassifier", **parameters):
    import disttree

    return getattr(disttree, estimator)(**parameters).fit(path, "label").predict


def scikit_learn(path, estimator="DecisionTreeClassifier", **parameters):
    import sklearn.ensemble
    import sklearn.tree

    kind = getattr(sklearn.tree, estimator, None) or getattr(sklearn.ensemble, estimator)
    features, label = _read(path)
    model = kind(random_state=0, **parameters).fit(matrix(features), label)
    return lambda table: model.predict(matrix(table))


LIGHTGBM_TREE = {
    "objective": "binary",
    "max_depth": DEPTH,
    "num_leaves": 2**DEPTH,
    "max_bin": 255,
    "learning_rate": 1.0,
    "min_data_in_leaf": 1,
    "force_col_wise": True,  # its docs advise choosing, to skip the trial of both layouts
    "verbose": -1,
}


def lightgbm(path, parameters=LIGHTGBM_TREE, n_rounds=1):
    import lightgbm as lgb

    features, label = _read(path)
    booster = lgb.train(parameters | {"num_threads": CORES}, lgb.Dataset(features, label), n_rounds)
    return lambda table: booster.predict(matrix(table)) > 0.5


XGBOOST_TREE = {
    "objective": "binary:logistic",
    "tree_method": "hist",
    "max_depth": DEPTH,
    "max_bin": 255,
    "eta": 1.0,
    "lambda": 0.0,
    "min_child_weight": 0.0,
}


def xgboost(path, parameters=XGBOOST_TREE, n_rounds=1):
    import xgboost as xgb

    features, label = _read(path)
    booster = xgb.train(
        parameters | {"nthread": CORES},
        xgb.QuantileDMatrix(features, label, max_bin=255, nthread=CORES),
        n_rounds,
    )
    return lambda table: booster.inplace_predict(table) > 0.5


def read_only(path):
    """The floor: pyarrow reading the files."""
    _read(path)
