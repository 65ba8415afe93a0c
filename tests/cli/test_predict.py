"""`disttree predict`, whose output must be whole and must never be lost."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.helpers import layouts, tables
from tests.helpers.command import output, refusal, run
from tests.helpers.layouts import contents, everywhere, lay_out, tiny_tree

pytestmark = pytest.mark.usefixtures("workspace")
TABLE = tables.class_table()


@pytest.mark.parametrize("out", ["out.parquet", "out.csv", "out"])
def test_predict_writes_every_row_in_order(model, out, engine_flags):
    assert "3,000 predictions" in output(
        "predict", "model.json", "data", "--out", out, "--keep", "count", "--proba", *engine_flags
    )
    written = pd.read_csv(out) if out.endswith("csv") else pd.read_parquet(out)
    assert list(written) == ["count", "prediction", "probability_high", "probability_low", "probability_mid"]
    assert written["prediction"].tolist() == model.predict(TABLE).tolist()
    assert written["count"].tolist() == TABLE["count"].to_pylist()
    np.testing.assert_allclose(written.iloc[:, 2:], model.predict_proba(TABLE))


@pytest.mark.parametrize("out", ["out.parquet", "out"])
def test_predictions_replace_earlier_ones_whole_or_not_at_all(model, out, tmp_path, engine_flags):
    output("predict", "model.json", "data", "--out", out, *engine_flags)
    output("predict", "model.json", "data/part-000.parquet", "--out", out, *engine_flags)
    assert len(pq.read_table(out)) == 1000
    with (tmp_path / "data/part-002.parquet").open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 2000)
    assert "part-002.parquet is damaged" in refusal(
        "predict", "model.json", "data", "--out", out, *engine_flags
    )
    assert len(pq.read_table(out)) == 1000
    assert {path.name for path in tmp_path.iterdir()} == {"data", "model.json", out}


@pytest.mark.usefixtures("model")
def test_predict_will_not_remove_other_files(tmp_path):
    assert "would replace the input" in refusal("predict", "model.json", "data", "--out", "data")
    tables.write_parts(TABLE, "precious", 1)
    assert "not earlier predictions" in refusal("predict", "model.json", "data", "--out", "precious")
    assert pq.read_table("precious") == TABLE


@pytest.mark.usefixtures("model")
def test_kept_structs_keep_the_fields_of_every_file():
    for index, value in enumerate([{"a": 1}, {"a": 1, "b": 2}]):
        pq.write_table(TABLE[:1].append_column("more", [[value]]), f"{index}.parquet")
    output("predict", "model.json", "0.parquet", "1.parquet", "--out", "out.parquet", "--keep", "more")
    assert pq.read_table("out.parquet")["more"].to_pylist() == [{"a": 1, "b": None}, {"a": 1, "b": 2}]


def test_csv_text_is_not_a_formula(tmp_path):
    pq.write_table(pa.table({"x": [1, 2], "y": ["=1+1", "-1"]}), "odd.parquet")
    output("train", "odd.parquet", "--target", "y", "--out", "model.json")
    output("predict", "model.json", "odd.parquet", "--out", "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == ['"\'=1+1"', '"-1"']


@pytest.mark.usefixtures("model")
def test_unseen_categories_are_counted_in_the_report():
    pq.write_table(TABLE[:4].set_column(2, "colour", [["pink"] * 4]), "new.parquet")
    report = json.loads(output("predict", "model.json", "new.parquet", "--out", "out.parquet", "--json"))
    assert report["unseen_categories"] == {"colour": 4}


@everywhere
@pytest.mark.parametrize("name", ["out", "out.parquet", "out.csv"])
def test_a_day_without_rows(tmp_path, scheme, name):
    lay_out(tmp_path, "a.parquet")
    lay_out(tmp_path, "none.parquet", table=layouts.TABLE[:0])
    tiny_tree().save(tmp_path / "model.json")
    predict = ("predict", tmp_path / "model.json", "--out", f"{scheme}{tmp_path}/{name}")
    good = run(*predict, tmp_path / "a.parquet", "--require", "rows>=4")
    assert (good.code, "warning" in good.err) == (0, False)
    before = contents(tmp_path)
    for data in ([tmp_path / "none.parquet"], [tmp_path / "a.parquet", "--where", "x > 9"]):
        outcome = run(*predict, *data, "--require", "rows>=1")
        assert (outcome.code, "rows>=1 (it is 0)" in outcome.err) == (3, True)
        assert contents(tmp_path) == before
    outcome = run(*predict, tmp_path / "none.parquet", "--json")
    assert "warning: There are no rows to predict" in outcome.err
    assert json.loads(outcome.out)["rows"] == 0
    assert contents(tmp_path) != before


def test_predict_leaves_a_config_files_shared_tests_to_evaluate(tmp_path):
    lay_out(tmp_path, "a.parquet")
    tiny_tree().save(tmp_path / "model.json")
    predict = ("predict", tmp_path / "model.json", tmp_path / "a.parquet", "--out", tmp_path / "out.csv")
    for table, require, code in [
        ("", '["auc>0.5", "rows>=5"]', 0),
        ("[predict]", '"rows>=5"', 3),
        ("[predict]", '"row>=1"', 2),
    ]:
        (tmp_path / "job.toml").write_text(f"{table}\nrequire = {require}")
        assert run(*predict, "--config", tmp_path / "job.toml").code == code
    assert "Choose from 'rows'" in refusal(*predict, "--require", "accuracy>=0.8")
