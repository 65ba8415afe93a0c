"""Each entrant goes from a folder of Parquet files to a tree, and returns how to predict with it.

The boosters grow one unshrunk, unregularised tree on 255 bins. With a constant Hessian their gain ranks
splits as Gini does, so they solve the same problem.
"""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

DEPTH = 10
_TEXT = (pa.string(), pa.large_string())
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def read(path):
    """Text is read straight into dictionaries, which is the peers' cheapest way to categories."""
    text = [each.name for each in pq.ParquetDataset(path).schema if each.type in _TEXT]
    table = pq.read_table(path, read_dictionary=text)
    return table.drop_columns("label"), table["label"].to_numpy()


def _is_numeric(table):
    return all(pa.types.is_floating(kind) for kind in table.schema.types)


def _encoded(table):
    """Floats stay in Arrow. Otherwise text becomes pandas categories, and a timestamp a number."""
    if _is_numeric(table):
        return table
    columns = [each.cast(pa.int64()) if pa.types.is_timestamp(each.type) else each for each in table.columns]
    return pa.table(columns, table.column_names).to_pandas(strings_to_categorical=True)


def _dense(table):
    return matrix(table) if _is_numeric(table) else _encoded(table)


def _is_regression(label):
    return label.dtype.kind == "f"


def _answers(predict, label):
    return predict if _is_regression(label) else lambda table: predict(table) > 0.5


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
    features, label = read(path)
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

    features, label = read(path)
    parameters = parameters | {"num_threads": CORES} | ({"objective": "l2"} if _is_regression(label) else {})
    booster = lgb.train(parameters, lgb.Dataset(_encoded(features), label), n_rounds)
    return _answers(lambda table: booster.predict(_dense(table)), label)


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

    features, label = read(path)
    objective = {"objective": "reg:squarederror"} if _is_regression(label) else {}
    rows = xgb.QuantileDMatrix(_encoded(features), label, max_bin=255, nthread=CORES, enable_categorical=True)
    booster = xgb.train(parameters | objective | {"nthread": CORES}, rows, n_rounds)
    return _answers(lambda table: booster.inplace_predict(_encoded(table)), label)


def onedal(path, estimator, **parameters):
    """Intel's builds of scikit-learn's forests, and its own boosting."""
    import daal4py.sklearn.ensemble
    import sklearnex.ensemble

    kind = getattr(sklearnex.ensemble, estimator, None) or getattr(daal4py.sklearn.ensemble, estimator)
    features, label = read(path)
    model = kind(max_bins=256, random_state=0, **parameters).fit(matrix(features), label)
    return lambda table: model.predict(matrix(table))


def catboost(path, **parameters):
    """Its trees are symmetric. Plain boosting with no sampling solves the problem that the others do."""
    from catboost import CatBoostClassifier

    features, label = read(path)
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": CORES}
    model = CatBoostClassifier(boosting_type="Plain", bootstrap_type="No", **quiet, **parameters)
    model.fit(matrix(features), label)
    return lambda table: model.predict(matrix(table))


def scikit_learn_histograms(path):
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    features, label = read(path)
    kind = HistGradientBoostingRegressor if _is_regression(label) else HistGradientBoostingClassifier
    shape = {"max_depth": DEPTH, "max_leaf_nodes": None, "min_samples_leaf": 1}
    model = kind(max_iter=1, learning_rate=1.0, early_stopping=False, **shape).fit(_dense(features), label)
    return lambda table: model.predict(_dense(table))


def scikit_learn_boosting(path, **parameters):
    from sklearn.ensemble import HistGradientBoostingClassifier

    features, label = read(path)
    model = HistGradientBoostingClassifier(random_state=0, **parameters).fit(_dense(features), label)
    return lambda table: model.predict(_dense(table))


def ydf(path):
    """Its boosted learner, which unlike its CART learner searches a node on all cores. A root has depth 1."""
    import ydf

    ydf.verbose(0)
    features, label = read(path)
    model = ydf.GradientBoostedTreesLearner(
        label="label",
        task=ydf.Task.REGRESSION if _is_regression(label) else ydf.Task.CLASSIFICATION,
        num_trees=1,
        shrinkage=1.0,
        max_depth=DEPTH + 1,
        min_examples=1,
        validation_ratio=0.0,
        early_stopping="NONE",
        discretize_numerical_columns=True,
        num_threads=CORES,
    ).train(_arrays(features) | {"label": label})
    return _answers(lambda table: model.predict(_arrays(table)), label)


def _arrays(table):
    """NumPy arrays by name, with text as bytes, which YDF reads without converting it."""
    arrays = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.type in _TEXT or pa.types.is_dictionary(column.type):
            coded = column.dictionary_encode().combine_chunks()
            arrays[name] = np.array(coded.dictionary.to_pylist(), np.bytes_)[coded.indices.to_numpy()]
        else:
            arrays[name] = (
                column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column
            ).to_numpy()
    return arrays


def read_only(path):
    """The floor: pyarrow reading the files."""
    pq.read_table(path)
