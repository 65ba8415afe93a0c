"""Run an exported model in its own engine."""

import pyarrow as pa
import pytest


def assert_sql_agrees(database, model, table, outputs=("prediction",), load=True):
    if load:
        database.load(table)
    methods = {"prediction": "predict", "leaf": "apply", "probabilities": "predict_proba"}
    expected = [getattr(model, methods[output])(table).reshape(len(table), -1).tolist() for output in outputs]
    found = database.select(", ".join(model.to_sql(database.dialect, output=output) for output in outputs))
    assert [list(row) for row in found] == [
        [value for part in row for value in part] for row in zip(*expected, strict=True)
    ]


def session_of(model):
    onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    proto = model.to_onnx()
    onnx.checker.check_model(proto, full_check=True)
    return onnxruntime.InferenceSession(proto.SerializeToString())


def feeds(table):
    """NaN for a missing float, a mask for any other value, and counts for times and decimals."""
    given = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_floating(column.type):
            given[name] = column.to_numpy()
            continue
        given[f"{name}.missing"] = column.is_null().to_numpy()
        if pa.types.is_decimal(column.type):
            column = pa.array(
                [value and int(value.scaleb(column.type.scale)) for value in column.to_pylist()], pa.int64()
            )
        elif pa.types.is_temporal(column.type):
            column = column.cast(f"int{column.type.bit_width}").cast(pa.int64())
        given[name] = column.fill_null(pa.scalar(0).cast(column.type)).to_numpy(zero_copy_only=False)
    return given
