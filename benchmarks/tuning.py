"""Entrants that cross-validate. A search returns how to predict, and the others their mean accuracy."""

import numpy as np

from benchmarks import clusters, entrants
from benchmarks.entrants import CORES

N_FOLDS, DEPTHS, LEAF_SIZES = 5, [4, 6, 8, 10], [1, 20, 400]


def folds(path, estimator="DecisionTreeClassifier", **parameters):
    import disttree

    model = getattr(disttree, estimator)(**parameters)
    return disttree.cross_validate(model, path, "label", cv=N_FOLDS)["test_score"].mean()


def search(path):
    import disttree

    grid = {"max_depth": DEPTHS, "min_samples_leaf": LEAF_SIZES}
    return (
        disttree.GridSearchCV(disttree.DecisionTreeClassifier(), grid, cv=N_FOLDS).fit(path, "label").predict
    )


def search_on_dask(path):
    clusters.dask_client()
    return search(path)


def search_on_spark(path):
    return search(clusters.spark_session().read.parquet(path))


def search_over_lightgbm(path):
    """One fit at a time, each on all the cores, with as many leaves as its depth allows."""
    from lightgbm import LGBMClassifier
    from sklearn.model_selection import GridSearchCV

    features, label = entrants.read(path)
    fixed = {name: value for name, value in entrants.LIGHTGBM_TREE.items() if name != "min_data_in_leaf"}
    grid = [
        {"max_depth": [depth], "num_leaves": [2**depth], "min_child_samples": LEAF_SIZES} for depth in DEPTHS
    ]
    tree = LGBMClassifier(n_estimators=1, n_jobs=CORES, **fixed)
    best = GridSearchCV(tree, grid, cv=N_FOLDS).fit(np.ascontiguousarray(entrants.matrix(features)), label)
    return lambda table: best.predict(entrants.matrix(table))


def search_in_mllib(path):
    from pyspark.ml.classification import DecisionTreeClassifier
    from pyspark.ml.evaluation import MulticlassClassificationEvaluator
    from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

    clusters.spark_session()  # an MLlib estimator is made in the JVM
    tree = DecisionTreeClassifier(**clusters.MLLIB_TREE)
    grid = ParamGridBuilder().addGrid(tree.maxDepth, DEPTHS).addGrid(tree.minInstancesPerNode, LEAF_SIZES)
    return clusters.fitted_on_vectors(
        CrossValidator,
        path,
        estimator=tree,
        estimatorParamMaps=grid.build(),
        evaluator=MulticlassClassificationEvaluator(metricName="accuracy"),
        numFolds=N_FOLDS,
        parallelism=CORES,
    )


def lightgbm_folds(path, parameters, n_rounds):
    import lightgbm as lgb

    features, label = entrants.read(path)
    parameters = parameters | {"num_threads": CORES, "metric": "binary_error"}
    curves = lgb.cv(parameters, lgb.Dataset(features, label), n_rounds, nfold=N_FOLDS, stratified=False)
    return 1 - curves["valid binary_error-mean"][-1]


def xgboost_folds(path, parameters, n_rounds):
    """Its folds are slices, which a `QuantileDMatrix` cannot give."""
    import xgboost as xgb

    features, label = entrants.read(path)
    rows = xgb.DMatrix(features, label, nthread=CORES)
    del features
    curves = xgb.cv(parameters | {"nthread": CORES}, rows, n_rounds, nfold=N_FOLDS, metrics="error")
    return 1 - curves["test-error-mean"].iloc[-1]
