"""Plain numbers are routed where they lie. Every layout must end where the coded rows do."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone

from disttree import C45Classifier, DecisionTreeClassifier, ID3Classifier
from disttree.model.predictor import TreePredictor
from tests.helpers import hard_cases

LAYOUTS = {
    "row-major": np.ascontiguousarray,
    "column-major": np.asfortranarray,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "every other": lambda X: X.repeat(2, axis=0)[::2],
    "unaligned": lambda X: np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
    "masked": lambda X: np.ma.array(np.nan_to_num(X, posinf=np.inf), mask=np.isnan(X)),
    "nullable": lambda X: pd.DataFrame(X).astype("Float64"),
    "two widths": lambda X: pd.DataFrame(X).astype({0: np.float64}),
}


def coded(model, table):
    tree = TreePredictor(model.model_, table.schema)
    return tree.route(tree.coding.codes(table.to_batches()[0]))


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(), ID3Classifier(), C45Classifier()], ids=repr)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_every_layout(estimator, dtype):
    random = np.random.default_rng(0)
    X = random.normal(size=(700, 3)).astype(dtype)
    model = clone(estimator).fit(X[:300], X[:300].sum(axis=1) > 0)
    X[400:][random.random((300, 3)) < 0.1] = np.nan
    X[::50, 1] = np.inf
    for rows in (X[:400], X):
        expected = coded(model, pa.table(list(rows.T), ["x0", "x1", "x2"]))
        for name, arranged in LAYOUTS.items():
            assert model.apply(arranged(rows)).tolist() == expected.nodes.tolist(), name
            assert np.array_equal(
                model.predict_proba(arranged(rows)), expected.probabilities(model.model_)
            ), name


@pytest.mark.parametrize("trained", ["float32", "float64", "int8", "int64", "decimal"])
@pytest.mark.parametrize("given", ["float32", "float64", "int8", "int64"])
def test_extreme_values_of_any_type_against_any_other(trained, given):
    model, _ = hard_cases.separating(hard_cases.COLUMNS[trained])
    table = pa.table({"x": hard_cases.with_missing(hard_cases.COLUMNS[given])})
    assert model.apply(table).tolist() == coded(model, table).nodes.tolist()
