"""The log link and the offset, against the same trees without them."""

import json
import pickle
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import disttree
from tests.helpers.command import output, refusal, run
from tests.helpers.offsets import OFFSET, ROWS, changed, counting, shifted_pair, with_offsets
from tests.helpers.trained import trained

pytestmark = pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")  # of new categories
OFFSETS = ROWS[OFFSET].to_numpy()


def test_the_offset_adds_to_the_score_and_the_link_comes_last():
    plain = trained("boosted numbers").predict(ROWS)
    assert_allclose(counting().predict(ROWS), np.exp(plain + OFFSETS), rtol=1e-14)
    assert_allclose(changed(counting(), offset=None).predict(ROWS), np.exp(plain), rtol=1e-15)
    assert_allclose(changed(counting(), link="identity").predict(ROWS), plain + OFFSETS, atol=1e-14)
    odds = trained("boosted pair").decision_function(ROWS) + OFFSETS
    assert_allclose(shifted_pair().predict_proba(ROWS)[:, 1], expit(odds), atol=1e-14)
    assert_array_equal(shifted_pair().predict(ROWS), odds > 0)


def test_every_input_gives_the_same_bits(tmp_path):
    model, frame = counting(), ROWS.to_pandas()
    pq.write_table(ROWS, tmp_path / "rows.parquet")
    pyarrow.csv.write_csv(ROWS, tmp_path / "rows.csv", pyarrow.csv.WriteOptions(quoting_style="none"))
    expected = model.predict(ROWS)
    for given in (frame, tmp_path / "rows.parquet", tmp_path / "rows.csv"):
        assert_array_equal(model.predict(given), expected)
    assert_array_equal(model.predict(dd.from_pandas(frame, 3)).compute(scheduler="sync"), expected)
    whole = model.predict(with_offsets([1.0, -2.0]))
    for stored in (pa.int8(), pa.float32(), pa.decimal128(5, 2)):
        assert_array_equal(model.predict(with_offsets([1, -2], stored)), whole)
    assert model.predict(with_offsets([Decimal("0.30")])) == model.predict(with_offsets([0.3]))


def test_spark(spark, tmp_path):
    pq.write_table(ROWS, tmp_path / "rows.parquet")
    found = counting().explain(counting().predict(spark.read.parquet(str(tmp_path / "rows.parquet"))))
    found = found.select("prediction", f"shap_{OFFSET}").collect()
    assert_array_equal(found, np.c_[counting().predict(ROWS), OFFSETS])


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (ROWS.drop_columns(OFFSET), "no column 'log exposure' .the model's offset"),
        (with_offsets([0.0, None]), "'log exposure' has a value that is missing"),
        (with_offsets([None, None], pa.string()), "is missing"),
        (with_offsets([0.0, -np.inf]), "has a value that is -inf"),
        (with_offsets(["1", "2"]), "is string. Give a column of numbers"),
    ],
)
def test_a_row_needs_a_finite_offset(rows, words, tmp_path):
    for method in (counting().predict, counting().explain, shifted_pair().predict_proba):
        with pytest.raises(disttree.DisttreeError, match=words):
            method(rows)
    counting().save(model := tmp_path / "model.json")
    pq.write_table(rows, data := tmp_path / "rows.parquet")
    assert OFFSET in refusal("predict", model, data, "--out", tmp_path / "out.parquet")
    checked = run("check", data, "--model", model)
    assert checked.code == 2
    assert OFFSET in checked.err


def test_files_pickles_and_commands(tmp_path):
    model, path, data = counting(), tmp_path / "model.json", tmp_path / "rows.parquet"
    model.save(path)
    for copy in (disttree.load(path), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(ROWS), model.predict(ROWS))
    others = [changed(model, **each) for each in ({"link": "identity"}, {"offset": None}, {"offset": "b"})]
    assert len({each.fingerprint_ for each in (model, trained("boosted numbers"), *others)}) == 5
    pq.write_table(ROWS, data)
    output("predict", path, data, "--out", tmp_path / "out.parquet")
    assert_array_equal(pq.read_table(tmp_path / "out.parquet")["prediction"], model.predict(ROWS))
    checked = output("check", data, "--model", path)
    assert "the offset" in checked
    assert "does not use" not in checked
    for words in (output("show", path), model.to_html()):
        assert "adds the offset log exposure" in words
        assert "exponential" in words


@pytest.mark.parametrize(
    ("kind", "keys", "fault"),
    [
        ("boosted numbers", {"link": "logit"}, "does not know"),
        ("boosted numbers", {"link": "log"}, "fingerprint"),
        ("boosted numbers", {"offset": "size"}, "also a feature"),
        ("boosted pair", {"link": "log"}, "a classifier has"),
        ("boosted classes", {"offset": "a"}, "more than one score"),
        ("forest of numbers", {"offset": "a"}, "only boosting"),
    ],
)
def test_damaged_files(kind, keys, fault, tmp_path):
    trained(kind).save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    assert not {"link", "offset"} & set(document)
    path.write_text(json.dumps(document | keys))
    with pytest.raises(disttree.DisttreeError, match=fault):
        disttree.load(path)


def test_explanations_add_up_to_the_score():
    values = counting().explain(ROWS)
    assert list(values.columns[-2:]) == [OFFSET, "baseline"]
    assert_array_equal(values[OFFSET], OFFSETS)
    assert_allclose(np.exp(values.sum(axis=1)), counting().predict(ROWS), rtol=1e-12)
    lazy = counting().explain(dd.from_pandas(ROWS.to_pandas(), 2))
    assert_array_equal(lazy.compute(scheduler="sync"), values)
    for label, sign in ((True, 1), (False, -1)):
        found = shifted_pair().explain(ROWS, of_class=label).sum(axis=1)
        assert_allclose(found, sign * shifted_pair().decision_function(ROWS), atol=1e-12)
