"""Entrants on Dask and Spark, on the same cores. The cluster starts during the warm-up fit."""

import os
import socket
import sys
from contextlib import ExitStack
from functools import cache

from benchmarks import entrants
from benchmarks.entrants import CORES, DEPTH

started = ExitStack()
# `cacheNodeIds` and the larger aggregation budget are its guide's advice for deep trees.
MLLIB_TREE = {"maxDepth": DEPTH, "maxBins": 255, "cacheNodeIds": True, "maxMemoryInMB": 512}


def is_isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def isolate():
    """The distributed boosters listen on every interface, so start again where there is only loopback."""
    if not is_isolated():
        script = 'ip link set lo up && exec "$@"'
        command = ["unshare", "--net", "--map-root-user", "sh", "-c", script, "sh", *sys.orig_argv]
        os.execvp(command[0], command)


@cache
def dask_client():
    from distributed import Client

    from disttree.engines.dask.connect import local_cluster

    return started.enter_context(Client(started.enter_context(local_cluster(CORES))))


@cache
def spark_session():
    from tests.helpers.servers import spark_builder

    session = spark_builder(f"local[{CORES}]").config("spark.driver.memory", "6g").getOrCreate()
    started.callback(session.stop)
    return session


def disttree_on_dask(path, **parameters):
    dask_client()
    return entrants.disttree(path, **parameters)


def _dask_frame(path):
    """Read once and held, as both libraries advise."""
    import dask.dataframe as dd

    assert is_isolated(), "this entrant would listen on every interface"
    client, frame = dask_client(), dd.read_parquet(path).persist()
    return client, frame.drop(columns="label"), frame["label"]


def lightgbm_on_dask(path, parameters=entrants.LIGHTGBM_TREE, n_rounds=1):
    import lightgbm as lgb

    client, features, label = _dask_frame(path)
    model = lgb.DaskLGBMClassifier(client=client, n_estimators=n_rounds, tree_learner="data", **parameters)
    booster = model.fit(features, label).booster_
    return lambda table: booster.predict(entrants.matrix(table)) > 0.5


def xgboost_on_dask(path, parameters=entrants.XGBOOST_TREE, n_rounds=1):
    from xgboost import dask as dxgb

    client, features, label = _dask_frame(path)
    matrix = dxgb.DaskQuantileDMatrix(client, features, label, max_bin=255)
    booster = dxgb.train(client, parameters, matrix, num_boost_round=n_rounds)["booster"]
    return lambda table: booster.inplace_predict(table) > 0.5


def disttree_on_spark(path, **parameters):
    return entrants.disttree(spark_session().read.parquet(path), **parameters)


def disttree_on_spark_paths(path, **parameters):
    from disttree import use_engine

    with use_engine(spark_session()):
        return entrants.disttree(path, **parameters)


def mllib(path, estimator="DecisionTreeClassifier", **parameters):
    from pyspark.ml import classification

    parameters = MLLIB_TREE | parameters
    return fitted_on_vectors(getattr(classification, estimator), path, **parameters)


def xgboost_on_spark(path, **parameters):
    from xgboost.spark import SparkXGBClassifier

    assert is_isolated(), "this entrant would listen on every interface"
    return fitted_on_vectors(SparkXGBClassifier, path, num_workers=CORES, max_bin=255, **parameters)


def fitted_on_vectors(estimator, path, /, **parameters):
    from pyspark.ml.feature import VectorAssembler

    frame = spark_session().read.parquet(path)
    assembler = VectorAssembler(
        inputCols=[name for name in frame.columns if name != "label"], outputCol="features"
    )
    model = estimator(**parameters).fit(assembler.transform(frame))

    def predict(table):
        rows = assembler.transform(spark_session().createDataFrame(table))
        return model.transform(rows).select("prediction").toArrow().column(0).to_numpy() > 0.5

    return predict
