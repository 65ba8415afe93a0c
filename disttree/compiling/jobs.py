"""The usual jobs, in small. They name no kernel, so they reach whichever ones their code calls today.

A new kernel that needs a new option to be reached needs a line in `_fits`, and a test says so.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from disttree import estimators, impurity
from disttree._native.tuning import tuned
from disttree.compiling.tables import LAYOUTS, made_up
from disttree.estimators.tuning.validation import cross_validate
from disttree.inspection.ranking import rank_features

N_ROWS = 3000
# With these sizes, the few rows take the paths that many millions would.
_AS_IF_LARGE = {"hand_off_rows": 400, "shard_bytes": 1 << 15, "cached_bytes": 1, "in_memory_bytes": 0}
_table = cache(partial(made_up, N_ROWS))


class Rehearsal(NamedTuple):
    estimator: str
    target: str
    parameters: dict[str, Any]
    is_common: bool = False  # so that it is tried on more kinds of data, and used in more ways


def _fits() -> Iterator[Rehearsal]:
    for kind, targets in (("Classifier", ["two", "three"]), ("Regressor", ["number"])):
        for target in targets:
            yield Rehearsal(f"DecisionTree{kind}", target, {"max_depth": 6}, is_common=True)
            yield Rehearsal(
                f"RandomForest{kind}", target, {"n_estimators": 2, "max_depth": 5}, is_common=True
            )
            yield Rehearsal(f"GradientBoosting{kind}", target, {"n_estimators": 2}, is_common=True)
            yield Rehearsal(f"HistGradientBoosting{kind}", target, {"max_iter": 2, "early_stopping": True})
        target = targets[0]
        for more in ({"max_bins": None}, {"max_leaf_nodes": 8}, {"monotonic_cst": {"float64": 1}}):
            yield Rehearsal(f"DecisionTree{kind}", target, {"max_depth": 6, **more})
        yield Rehearsal(f"DecisionTree{kind}", target, {"max_depth": 4, "ccp_alpha": "cv", "ccp_folds": 2})
        for more in ({"oob_score": True, "max_features": 2}, {"bootstrap": False, "max_features": 2}):
            yield Rehearsal(f"RandomForest{kind}", target, {"n_estimators": 2, "max_depth": 5, **more})
        for options in (
            {"subsample": 0.5, "max_features": 2},
            {"monotonic_cst": {"float64": 1}},
            {"gradient_subsample": 0.5},
            {"gradient_subsample": 0.5, "gradient_bits": 4},
        ):
            yield Rehearsal(f"GradientBoosting{kind}", target, {"n_estimators": 2, **options})
    for target in ("two", "three"):
        yield Rehearsal("DecisionTreeClassifier", target, {"max_depth": 6, "criterion": "entropy"})
        yield Rehearsal("DecisionTreeClassifier", target, {"max_depth": 6, "class_weight": "balanced"})
        yield Rehearsal("ID3Classifier", target, {"max_depth": 3})
        yield Rehearsal("C45Classifier", target, {"max_depth": 3})
    for criterion in ("squared_error", "absolute_error", "poisson"):
        yield Rehearsal("DecisionTreeRegressor", "count", {"max_depth": 4, "criterion": criterion})
    for loss in ("absolute_error", "quantile", "huber", "poisson", "gamma", "tweedie"):
        yield Rehearsal("GradientBoostingRegressor", "count", {"n_estimators": 2, "loss": loss})


def usual_jobs(is_thorough: bool = True) -> list[Callable[[], None]]:
    """If not thorough, they still reach every kernel, though not with every type of argument."""
    jobs: list[Callable[[], None]] = [_read_files, _inspect_data, _grow_in_full, _use_many_rows]
    for fit in _fits():
        layouts = [name for name in LAYOUTS if fit.is_common or name != "floats"]
        for layout, weight, is_large in product(layouts, (None, "weight"), (False, True)):
            if (
                is_thorough
                or (not weight and layout != "wide codes")
                or (fit.is_common and layout == "mixed")
            ):
                jobs.append(partial(_fit_and_use, fit, layout, weight, _AS_IF_LARGE if is_large else {}))
    return jobs


def _fit_and_use(fit: Rehearsal, layout: str, weight: str | None, sizes: dict[str, int]) -> None:
    table = _table().select([*LAYOUTS[layout], fit.target, *filter(None, [weight])])
    model = getattr(estimators, fit.estimator)(**fit.parameters, n_jobs=2 if sizes else 1)
    with tuned(**sizes):
        model.fit(table, fit.target, weight)
    if sizes:
        return
    few = table[:20]
    for rows in (table, few, few.select(LAYOUTS[layout]).to_pylist()[:1]):
        getattr(model, "predict_proba", model.predict)(rows)
        model.predict(rows)
    model.apply(table)
    model.explain(few)
    model.evaluate(table, fit.target, weight)
    if fit.is_common and layout == "mixed":
        model.score(table, fit.target, weight)
        model.permutation_importance(few, fit.target, weight)
        model.partial_dependence(few, ["float64"], weight)
        cross_validate(model, table.drop_columns(weight or []), fit.target, cv=2)


def _read_files() -> None:
    """Each form of input gives arrays of its own kind, such as read-only ones."""
    table = _table().select([*LAYOUTS["mixed"], "two", "number", "copies"]).drop_columns("duration")
    with TemporaryDirectory() as folder:
        pyarrow.parquet.write_table(table, parquet := Path(folder, "rows.parquet"))
        pyarrow.csv.write_csv(table, csv := Path(folder, "rows.csv"))
        for rows in (parquet, csv, table.to_pandas()):
            estimators.DecisionTreeClassifier(max_depth=3).fit(rows, "two", "copies").predict(rows)
            estimators.DecisionTreeRegressor(max_depth=3).fit(rows, "number").predict(rows)
    for dtype in (np.float32, np.float64, np.int64):
        matrix = np.column_stack([table["float64"], table["int64"]]).astype(dtype)
        tree, forest = estimators.DecisionTreeClassifier(max_depth=3), estimators.RandomForestClassifier(2)
        for model in (tree, forest.set_params(max_depth=3)):
            model.fit(matrix, table["two"].to_numpy())
            for n_rows in (1, 20, N_ROWS):
                model.predict(matrix[:n_rows])


def _grow_in_full() -> None:
    """C4.5 then raises subtrees and divides rows, and a target of few values gives MAE a long chain."""
    table = _table()[:1000].select(["gappy32", "gappy64", "int32", "few", "two"])
    for sizes in ({}, _AS_IF_LARGE):
        with tuned(**sizes):
            estimators.C45Classifier().fit(table, "two").predict(table)
    chain = pa.table({"x": np.arange(1000.0), "y": (np.arange(1000) % 3 == 1).astype(np.float64)})
    for max_bins in (None, 255):
        estimators.DecisionTreeRegressor(criterion="absolute_error", max_bins=max_bins).fit(chain, "y")


def _use_many_rows() -> None:
    table = pa.concat_tables([_table().select(["int8", "int32", "many", "two"])] * 10).combine_chunks()
    tree = estimators.DecisionTreeClassifier(max_depth=3).fit(table, "two")
    for column in ("int32", "many"):
        cross_validate(tree, table, "two", cv=2, groups=column)


def _inspect_data() -> None:
    for target in ("two", "number"):
        rank_features(_table().select([*LAYOUTS["mixed"], target]), target)
    impurity.information([1, 2])
    impurity.gini([1, 2])
