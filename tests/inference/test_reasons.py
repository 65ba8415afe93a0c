"""Each row's reasons, against the shap package and against sorting its SHAP values by hand."""

from itertools import product

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from disttree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    DisttreeWarning,
    HistGradientBoostingRegressor,
)
from tests.helpers import hard_cases, tables
from tests.helpers.trained import KINDS, trained

ROWS = tables.class_table(120, seed=3).drop_columns("label")


def plain(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def by_hand(effects, rows, top):
    """Of rows of `mixed_table`."""
    table = []
    for own, values in zip(effects.to_dict("records"), rows.to_pylist(), strict=True):
        sizes = {name: round(abs(own[name]), 12) for name in values}
        names = sorted((name for name in values if sizes[name]), key=lambda name: (-sizes[name], name))
        texts = {
            name: None if value is None or value != value else str(value) for name, value in values.items()
        }
        cells = [cell for name in names for cell in (name, texts[name], pytest.approx(own[name], abs=1e-12))]
        table.append((cells + [None, None, 0.0] * top)[: 3 * top])
    return table


@pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")
@pytest.mark.parametrize("kind", ["cart", "regression", "id3", "c45", *KINDS])
@pytest.mark.every_stack
def test_reasons_are_the_largest_effects_with_their_values(kind):
    model, rows = (
        trained(kind) if kind in KINDS else hard_cases.mixed_models()[kind],
        hard_cases.mixed_rows(70),
    )
    for top, of_class in [(2, None), (5, getattr(model, "classes_", [None])[0])]:
        found = model.reasons(rows, top, of_class=of_class)
        assert plain(found) == by_hand(model.explain(rows, of_class=of_class), rows, top)
    assert list(found)[:4] == ["reason_1", "value_1", "effect_1", "reason_2"]


def test_effects_equal_the_shap_packages():
    shap = pytest.importorskip("shap")
    X = np.random.default_rng(0).normal(size=(500, 12)).astype(np.float32)
    model = DecisionTreeClassifier(max_depth=8).fit(X, X.sum(axis=1) > 0)
    effects = shap.TreeExplainer(model.to_sklearn()).shap_values(X[:50])[:, :, 1]
    found, rows = model.reasons(X[:50]), np.arange(50)
    for rank, columns in enumerate(np.argsort(-np.abs(effects), axis=1).T[:3], 1):
        assert found[f"reason_{rank}"].tolist() == [f"x{each}" for each in columns]
        np.testing.assert_allclose(found[f"effect_{rank}"], effects[rows, columns], atol=1e-12)
        assert np.array_equal(found[f"value_{rank}"].to_numpy(str).astype(np.float32), X[rows, columns])


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_equal_effects_go_by_name_and_none_is_no_reason(order):
    frame = pd.DataFrame({"idle": 1} | dict(zip(order, ([0, 0, 1, 1], [0, 1, 0, 1]), strict=True)))
    model = DecisionTreeRegressor().fit(frame, 2 * (frame["a"] + frame["b"]))
    assert plain(model.reasons({"a": 0, "b": 1, "idle": 1})) == [["a", "0", -1, "b", "1", 1, None, None, 0]]
    assert plain(DecisionTreeRegressor().fit(frame, [1] * 4).reasons(frame[:1], 1)) == [[None, None, 0]]


def test_rounding_neither_breaks_a_tie_nor_makes_a_reason():
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "b": [True, False, None, True]})
    model = DecisionTreeRegressor().fit(frame, [1, 5, 3, 9])
    assert 0 < abs(model.explain(frame)["b"][2]) < 1e-15
    assert plain(model.reasons(frame, 2))[2] == ["x", "3", pytest.approx(-1.5), None, None, 0]

    cube = pd.DataFrame(product([0, 1], repeat=5), columns=list("edcba"))
    model = DecisionTreeRegressor().fit(cube, cube.all(axis=1) * 0.7)
    assert model.explain(cube[-1:]).iloc[0, :5].nunique() > 1
    (found,) = plain(model.reasons(cube[-1:], 5))
    assert (found[::3], len(set(found[2::3]))) == (list("abcde"), 1)


def test_fields_are_named_and_an_offset_is_no_reason():
    table = pa.table({"home": [{"rooms": n % 2} for n in range(60)], "exposure": [50.0] * 60})
    model = HistGradientBoostingRegressor(max_iter=2).fit(table, [0, 9] * 30, offset="exposure")
    assert plain(model.reasons(table[1:2], 2).filter(regex="reason|value")) == [
        ["home.rooms", "1", None, None]
    ]


def test_every_input_gives_the_same_table(tmp_path):
    model, frame = trained("boosted classes"), ROWS.to_pandas().set_axis(np.arange(120) * 2)
    expected = model.reasons(frame)
    assert expected.index.equals(frame.index)
    with tables.tiny_pieces(11):
        files = tables.write_parts(ROWS, tmp_path, 3)
        for data in (files, ROWS.select([3, 1, 2, 0]), ROWS.to_reader(), ROWS.to_pylist()):
            pd.testing.assert_frame_equal(model.reasons(data), expected.reset_index(drop=True))
    pd.testing.assert_frame_equal(model.reasons(frame[:0]), expected[:0])


@pytest.mark.every_stack
def test_dask_input_stays_lazy():
    model, frame, reads = hard_cases.mixed_models()["c45"], ROWS.to_pandas(), []

    def noted(part):
        reads.append(len(part))
        return part

    lazy = model.reasons(dd.from_pandas(frame, 3).map_partitions(noted, meta=frame[:0]))
    assert not any(reads)
    pd.testing.assert_frame_equal(lazy.compute(), model.reasons(frame))
    assert lazy.dtypes.equals(model.reasons(frame).dtypes)

    X = np.array([[n / 2, "abc"[n % 3]] for n in range(30)], object)
    model = DecisionTreeRegressor(max_depth=3).fit(X, np.arange(30) % 3 + np.arange(30) / 9)
    pd.testing.assert_frame_equal(model.reasons(da.from_array(X, (16, 1))).compute(), model.reasons(X))


def test_a_new_category_is_shown_and_reported():
    frame = pd.DataFrame({"town": ["Hull", "Hull", "York"]})
    with pytest.warns(DisttreeWarning, match="never saw in 1 row"):
        found = DecisionTreeRegressor().fit(frame, [1, 1, 4]).reasons({"town": "Ely"}, 1)
    assert plain(found) == [["town", "Ely", -1]]


@pytest.mark.parametrize("top", [0, -1, 1.5, True, None, 10**9])
def test_a_wrong_count_is_refused(top):
    with pytest.raises(DisttreeError, match=r"`top` is .* from 1 to 1,000"):
        trained("forest").reasons(ROWS, top)
