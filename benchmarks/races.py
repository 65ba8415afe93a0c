"""Who races whom, on what."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec

from benchmarks import clusters, data, entrants, tuning
from benchmarks.measure import measure, measure_j48


@dataclass(frozen=True)
class Race:
    title: str
    make_table: Callable
    n_rows: int
    parameters: dict  # disttree's
    peers: dict = field(default_factory=dict)  # each takes the paths and gives a measurement
    are_peers_slow: bool = False  # they take minutes, and run once
    shows_growth: bool = False  # also runs disttree on a tenth of the rows
    engine: Callable = entrants.disttree
    n_held_out: int | None = None  # by default a quarter as many, up to 500,000

    @property
    def entrant(self):
        return partial(self.engine, **self.parameters)

    @property
    def listens(self):
        """Whether a peer opens a port on every interface."""
        return any(name.endswith((".dask", ".spark")) for name in self.peers)

    @property
    def rivals(self):
        return [name for name in self.peers if "disttree" not in name and name not in FLOOR]


def _peer(entrant, **parameters):
    return partial(measure, partial(entrant, **parameters))


def _onedal(**parameters):
    """It is built for x86-64 alone."""
    return {"oneDAL": _peer(entrants.onedal, **parameters)} if find_spec("sklearnex") else {}


def _against_scikit_learn(title, make_table, n_rows, more_peers=(), **parameters):
    peers = {"scikit-learn": _peer(entrants.scikit_learn, **parameters), **dict(more_peers)}
    return Race(title, make_table, n_rows, parameters | {"max_bins": None}, peers, True, True)


def _on_dask(n_rows):
    peers = {
        "lightgbm.dask": _peer(clusters.lightgbm_on_dask),
        "xgboost.dask": _peer(clusters.xgboost_on_dask),
        "disttree, threads": _peer(entrants.disttree, **BINNED),
    }
    return Race("Dask, depth 10", data.two_classes, n_rows, BINNED, peers, engine=clusters.disttree_on_dask)


def _on_spark(n_rows):
    peers = {
        "MLlib": _peer(clusters.mllib),
        "disttree, paths": _peer(clusters.disttree_on_spark_paths, **BINNED),
    }
    return Race("Spark, depth 10", data.two_classes, n_rows, BINNED, peers, engine=clusters.disttree_on_spark)


def _best_first(title, make_table, n_rows, **parameters):
    """100 rounds of 31 leaves: the defaults of all but XGBoost, which is set to match."""
    usual = {"objective": "binary", "verbose": -1}
    by_leaf = {"objective": "binary:logistic", "grow_policy": "lossguide", "max_leaves": 31, "max_depth": 0}
    peers = {
        "LightGBM": _peer(entrants.lightgbm, parameters=usual, n_rounds=100),
        "LightGBM, quantized": _peer(
            entrants.lightgbm, parameters=usual | {"use_quantized_grad": True}, n_rounds=100
        ),
        "XGBoost": _peer(entrants.xgboost, parameters=by_leaf | {"eta": 0.1, "max_bin": 255}, n_rounds=100),
        "scikit-learn": _peer(entrants.scikit_learn_boosting, **parameters),
    }
    ours = parameters | {"estimator": "HistGradientBoostingClassifier"}
    return Race(f"Histogram boosting, {title}", make_table, n_rows, ours, peers, n_held_out=500_000)


BINNED = {"max_depth": entrants.DEPTH}
BOOSTERS = {"LightGBM": _peer(entrants.lightgbm), "XGBoost": _peer(entrants.xgboost)}
SINGLE_TREES = BOOSTERS | {
    "scikit-learn, histograms": _peer(entrants.scikit_learn_histograms),
    "YDF": _peer(entrants.ydf),
}
FLOOR = {"reading alone": _peer(entrants.read_only)}
ONE_FIT = {"disttree, one fit": _peer(entrants.disttree, **BINNED)}
ONE_CORE = {"disttree, one thread": _peer(entrants.disttree, **BINNED, n_jobs=1)}
SPILLING = {"disttree, in 200 MB": _peer(entrants.disttree, **BINNED, memory_limit="200MB")}
REGRESSION = BINNED | {"estimator": "DecisionTreeRegressor"}
LIMITED = {"memory_limit": "600MB"}
FOREST = {"estimator": "RandomForestClassifier", "n_estimators": 50, "max_depth": 12}
MLLIB_FOREST = {
    "estimator": "RandomForestClassifier",
    "numTrees": 50,
    "maxDepth": 12,
    "featureSubsetStrategy": "sqrt",
}
BOOSTING = {"estimator": "GradientBoostingClassifier", "n_estimators": 100, "max_depth": 6}
DRAWN = {"gradient_subsample": 0.2, "gradient_bits": 8}
# LightGBM picks its own layout here, since 100 rounds repay the trial.
LIGHTGBM_ROUNDS = {
    "parameters": entrants.LIGHTGBM_TREE
    | {"max_depth": 6, "num_leaves": 64, "learning_rate": 0.1, "force_col_wise": False},
    "n_rounds": 100,
}
QUANTIZED_ROUNDS = LIGHTGBM_ROUNDS | {
    "parameters": LIGHTGBM_ROUNDS["parameters"] | {"use_quantized_grad": True}
}
ONEDAL_ROUNDS = {
    "estimator": "GBTDAALClassifier",
    "max_iterations": 100,
    "max_tree_depth": 6,
    "shrinkage": 0.1,
}
XGBOOST_ROUNDS = {"parameters": entrants.XGBOOST_TREE | {"max_depth": 6, "eta": 0.1}, "n_rounds": 100}

RACES = {
    "binned": Race("Two classes, depth 10", data.two_classes, 2_000_000, BINNED, SINGLE_TREES | FLOOR),
    "binned-large": Race(
        "Two classes, depth 10",
        data.two_classes,
        10_000_000,
        BINNED,
        SINGLE_TREES | FLOOR | ONE_CORE | SPILLING,
        shows_growth=True,
    ),
    "regression": Race("Regression, depth 10", data.numbers, 2_000_000, REGRESSION, SINGLE_TREES | FLOOR),
    "regression-large": Race(
        "Regression, depth 10", data.numbers, 10_000_000, REGRESSION, SINGLE_TREES | FLOOR
    ),
    "flights": Race("The flights, depth 10", data.flights, 10_000_000, BINNED, SINGLE_TREES | FLOOR),
    "exact": _against_scikit_learn(
        "Exact, depth 10",
        data.two_classes,
        2_000_000,
        {"disttree, binned": _peer(entrants.disttree, **BINNED)},
        **BINNED,
    ),
    "full": _against_scikit_learn("Exact, fully grown", data.two_classes, 1_000_000),
    "mae": _against_scikit_learn(
        "MAE, exact, depth 8",
        data.numbers,
        1_000_000,
        estimator="DecisionTreeRegressor",
        criterion="absolute_error",
        max_depth=8,
    ),
    "wide": Race(
        "2,000 features, binned, depth 10",
        data.wide,
        100_000,
        BINNED,
        {"LightGBM": BOOSTERS["LightGBM"]},
        True,
        True,
    ),
    "c45": Race(
        "C4.5, mixed columns",
        data.mixed,
        1_000_000,
        {"estimator": "C45Classifier"},
        {"Weka J48": measure_j48},
        True,
        True,
    ),
    "dask": _on_dask(2_000_000),
    "dask-large": _on_dask(10_000_000),
    "spark": _on_spark(2_000_000),
    "spark-large": _on_spark(10_000_000),
    "forest": Race(
        "Forest, 50 trees, depth 12",
        data.two_classes,
        2_000_000,
        FOREST,
        # oneDAL is ten times as fast as scikit-learn, which stands in where it is not installed.
        _onedal(**FOREST, n_jobs=-1) or {"scikit-learn": _peer(entrants.scikit_learn, **FOREST, n_jobs=-1)},
        True,
    ),
    "forest-spark": Race(
        "Forest on Spark, 50 trees, depth 12",
        data.two_classes,
        250_000,
        FOREST,
        {
            "MLlib": _peer(clusters.mllib, **MLLIB_FOREST),
            "disttree, threads": _peer(entrants.disttree, **FOREST),
        },
        True,
        engine=clusters.disttree_on_spark,
    ),
    "boosting": Race(
        "Boosting, 100 rounds, depth 6",
        data.two_classes,
        2_000_000,
        BOOSTING,
        {
            "LightGBM": _peer(entrants.lightgbm, **LIGHTGBM_ROUNDS),
            "LightGBM, quantized": _peer(entrants.lightgbm, **QUANTIZED_ROUNDS),
            "XGBoost": _peer(entrants.xgboost, **XGBOOST_ROUNDS),
            "CatBoost": _peer(entrants.catboost, iterations=100, depth=6, learning_rate=0.1),
            "disttree, sampled and quantized": _peer(entrants.disttree, **BOOSTING, **DRAWN),
        }
        | _onedal(**ONEDAL_ROUNDS),
    ),
    "hist": _best_first("defaults", data.two_classes, 2_000_000),
    "hist-flights": _best_first("defaults, the flights", data.flights, 2_000_000),
    "hist-medium": _best_first("no early stopping", data.two_classes, 300_000, early_stopping=False),
    "hist-small": _best_first("no early stopping", data.two_classes, 20_000, early_stopping=False),
    "boosting-dask": Race(
        "Boosting on Dask, 100 rounds, depth 6",
        data.two_classes,
        2_000_000,
        BOOSTING,
        {
            "lightgbm.dask": _peer(clusters.lightgbm_on_dask, **LIGHTGBM_ROUNDS),
            "xgboost.dask": _peer(clusters.xgboost_on_dask, **XGBOOST_ROUNDS),
        },
        engine=clusters.disttree_on_dask,
    ),
    "boosting-spark": Race(
        "Boosting on Spark, 20 rounds, depth 6",
        data.two_classes,
        2_000_000,
        BOOSTING | {"n_estimators": 20},
        {
            "MLlib": _peer(clusters.mllib, estimator="GBTClassifier", maxIter=20, maxDepth=6),
            "xgboost.spark": _peer(
                clusters.xgboost_on_spark, n_estimators=20, max_depth=6, learning_rate=0.1
            ),
        },
        True,
        engine=clusters.disttree_on_spark,
    ),
    "folds": Race("Five folds, depth 10", data.two_classes, 2_000_000, BINNED, ONE_FIT, engine=tuning.folds),
    "search": Race(
        "Five folds of 12 candidates, and the refit",
        data.two_classes,
        2_000_000,
        {},
        ONE_FIT | {"GridSearchCV over LightGBM": _peer(tuning.search_over_lightgbm)},
        True,
        engine=tuning.search,
    ),
    "search-dask": Race(
        "The search on Dask",
        data.two_classes,
        2_000_000,
        {},
        {"disttree, one fit": _peer(clusters.disttree_on_dask, **BINNED)},
        engine=tuning.search_on_dask,
    ),
    "search-spark": Race(
        "The search on Spark",
        data.two_classes,
        1_000_000,
        {},
        {"MLlib": _peer(tuning.search_in_mllib), "disttree, threads": _peer(tuning.search)},
        True,
        engine=tuning.search_on_spark,
    ),
    "folds-boosting": Race(
        "Five folds of 100 rounds, depth 6",
        data.two_classes,
        2_000_000,
        BOOSTING,
        {
            "lightgbm.cv": _peer(tuning.lightgbm_folds, **LIGHTGBM_ROUNDS),
            "xgboost.cv": _peer(tuning.xgboost_folds, **XGBOOST_ROUNDS),
        },
        True,
        engine=tuning.folds,
    ),
    "full-large": Race("Binned, fully grown", data.two_classes, 10_000_000, {}),
    "wide-limited": Race("2,000 features, depth 10, in 600 MB", data.wide, 100_000, BINNED | LIMITED),
    "classes-limited": Race(
        "1,000 classes, depth 6, in 600 MB", data.thousand_classes, 1_000_000, {"max_depth": 6} | LIMITED
    ),
}
