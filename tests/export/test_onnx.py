"""Exported graphs, run by onnxruntime, against `predict`."""

import json
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given

from disttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    ID3Classifier,
)
from tests.helpers import hard_cases, tables
from tests.helpers.exports import feeds, session_of
from tests.helpers.hard_cases import COLUMNS, chain, full, separating, shaped

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")  # of new and rare categories

ALL_COLUMNS = COLUMNS | {
    "nanoseconds": hard_cases.NANOSECONDS,
    "uint64": hard_cases.UNSIGNED,
    "float16": pa.array(np.array([-np.inf, 0, 1, 1.001, 65504], np.float16)),
    "NUL": pa.array(["a", "a\0", "a\0b"]),
}


def assert_agrees(model, table):
    methods = ["predict", *["predict_proba"] * hasattr(model, "predict_proba"), "apply"]
    for found, method in zip(session_of(model).run(None, feeds(table)), methods, strict=True):
        assert found.tolist() == getattr(model, method)(table).tolist()


@pytest.mark.parametrize("algorithm", ["cart", "regression", "id3", "c45"])
def test_every_output_of_every_algorithm(algorithm):
    model, rows = hard_cases.mixed_models()[algorithm], hard_cases.mixed_rows(3000)
    for table in (rows, rows.drop_null()[1:2], rows[:0]):
        assert_agrees(model, table)


@pytest.mark.parametrize("as_categories", [False, True])
@pytest.mark.parametrize("name", ALL_COLUMNS)
def test_neighbouring_values_of_each_type(name, as_categories):
    assert_agrees(*separating(ALL_COLUMNS[name], as_categories))


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, ID3Classifier, C45Classifier])
@pytest.mark.parametrize("unlisted_are_rare", [False, True])
def test_rare_categories(estimator, unlisted_are_rare):
    assert_agrees(*hard_cases.with_rare_categories(estimator, unlisted_are_rare))


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, C45Classifier])
@pytest.mark.parametrize("shape", [chain(1000), full(10), [0]], ids=["chain", "full", "leaf"])
def test_trees_of_any_shape(estimator, shape):
    assert_agrees(shaped(estimator(), shape), pa.table({"x": [None, 0.0, 499.5, 500.0, 2000.0]}))


@given(table=tables.labelled_tables())
def test_any_table(table):
    for estimator in (DecisionTreeClassifier(), ID3Classifier(), C45Classifier(prune=False)):
        model = estimator.fit(table[: len(table) // 2 + 1], "y", "w")
        blank, features = pa.nulls(len(table), pa.float64()), model.model_.features
        assert_agrees(
            model,
            pa.table({each.name: blank if each.kind == "empty" else table[each.name] for each in features}),
        )


def test_c45_breaks_near_ties_as_predict_does():
    model = shaped(C45Classifier(), full(1))
    for steps in ([0, 0.6, 1.2], [0, 1.2, 1.8], [0, 0.9, 0.9]):
        model.model_.tree.value[:] = 1 / 3 + 1e-6 * np.array(steps)
        assert_agrees(model, pa.table({"x": [np.nan]}))


def test_inputs_are_the_columns_in_their_own_types_and_masks_are_optional():
    model, rows = hard_cases.mixed_models()["cart"], hard_cases.mixed_rows().drop_null()
    session = session_of(model)
    assert [(each.name, each.type) for each in session.get_inputs()] == [
        ("size", "tensor(double)"),
        ("count", "tensor(int64)"),
        ("colour", "tensor(string)"),
        ("when", "tensor(int64)"),
    ]
    (found,) = session.run(["prediction"], {name: feeds(rows)[name] for name in rows.column_names})
    assert found.tolist() == model.predict(rows).tolist()
    metadata = session.get_modelmeta().custom_metadata_map
    assert (json.loads(metadata["classes"]), metadata["fingerprint"]) == (
        model.classes_.tolist(),
        model.fingerprint_,
    )


def test_columns_may_have_the_graphs_own_names():
    names = ["prediction", "leaf", "_0", "_1", "rows", "é \"'"]
    table = pa.table({name: np.arange(7) == index for index, name in enumerate(names)})
    model = DecisionTreeClassifier().fit(table, np.arange(7) - 3)
    assert_agrees(model, table)
    assert [each.name for each in model.to_onnx().graph.output] == ["prediction_", "probabilities", "leaf_"]


def test_a_decimal_past_64_bits_is_refused():
    model, _ = separating(pa.array([Decimal(10**30), Decimal(10**30 + 1)]))
    with pytest.raises(DisttreeError, match="'x' needs a number that does not fit 64 bits"):
        model.to_onnx()


def test_the_absent_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"disttree\[onnx\]") as caught:
        DecisionTreeRegressor().fit([[0], [1]], [0, 1]).to_onnx()
    assert isinstance(caught.value, DisttreeError)
