"""`disttree explain`, and the reasons and partitions of `disttree predict`."""

import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.helpers import tables
from tests.helpers.command import output, refusal, run
from tests.helpers.layouts import contents, tiny_tree

TABLE = tables.class_table()


@pytest.mark.parametrize("out", ["out.parquet", "out.csv", "out"])
def test_explain_writes_every_effect(model, out):
    printed = output("explain", "model.json", "data", "--out", out, "--keep", "count", "--json")
    assert json.loads(printed) == {"rows": 3000, "unseen_categories": {}, "out": out}
    written, expected = (
        pd.read_csv(out) if out.endswith("csv") else pd.read_parquet(out),
        model.explain(TABLE),
    )
    assert list(written) == ["count", "prediction", *(f"shap_{name}" for name in expected)]
    assert written["prediction"].tolist() == model.predict(TABLE).tolist()
    np.testing.assert_allclose(written.iloc[:, 2:], expected, atol=1e-15)


def test_reasons_go_into_partitions_and_a_bad_night_changes_nothing(model, tmp_path, engine_flags):
    predict = ("predict", "model.json", "data", "--out", "out", "--partition-by", "count", *engine_flags)
    predict += ("--keep", "when", "--reasons", 2, "--of-class", "low")
    assert output(*predict) == "Wrote 3,000 predictions to 12 partitions of out\n"
    assert json.loads(output(*predict, "--where", "count = 3", "--json"))["partitions"] == ["count=3"]
    ordered = TABLE.sort_by("when")
    written = duckdb.sql("""FROM 'out/*/*.parquet' ORDER BY "when" """).df()
    expected = model.reasons(ordered, 2, of_class="low")
    pd.testing.assert_frame_equal(written[list(expected)].astype(expected.dtypes), expected)
    assert written["count"].tolist() == ordered["count"].to_pylist()

    before = contents(tmp_path / "out")
    assert run(*predict, "--require", "rows>3000").code == 3
    with Path("data/part-002.parquet").open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 2000)
    assert "part-002.parquet is damaged" in refusal(*predict)
    assert contents(tmp_path / "out") == before


@pytest.mark.usefixtures("workspace")
def test_a_class_is_named_by_its_text():
    pq.write_table(rows := pa.table({"x": [1, 2]}), "rows.parquet")
    tiny_tree(rows.append_column("label", [[10, 20]])).save("model.json")
    explain = ("explain", "model.json", "rows.parquet", "--out", "out", "--partition-by", "x")
    assert output(*explain, "--of-class", "10") == "Wrote 2 explanations to 2 partitions of out\n"
    assert pq.read_table("out")["shap_x"].to_pylist() == [0.5, -0.5]
    assert "--of-class is '30'. Use one of the classes: '10', '20'" in refusal(*explain, "--of-class", "30")


@pytest.mark.usefixtures("model")
def test_a_class_at_the_top_of_a_config_file_serves_only_what_explains():
    shared = 'model = "model.json"\ndata = "data"\nof-class = "low"\nout = "out.parquet"\n'
    Path("job.toml").write_text(f'{shared}[explain]\nout = "effects.parquet"')
    output("predict", "--config", "job.toml")
    assert pq.read_schema("out.parquet").names == ["prediction"]
    output("predict", "--config", "job.toml", "--reasons", 1)
    output("explain", "--config", "job.toml")
    reason, effects = (pq.read_table(name).to_pylist()[0] for name in ("out.parquet", "effects.parquet"))
    assert reason["effect_1"] == effects[f"shap_{reason['reason_1']}"]
    assert "Add --reasons" in refusal("predict", "--config", "job.toml", "--of-class", "low")


@pytest.mark.usefixtures("model")
def test_refusals_name_the_flags():
    for flags, words in [
        (("--reasons", 0), "--reasons is 0"),
        (("--of-class", "low"), "Add --reasons"),
        (("--partition-by", "cont"), "(named in --partition-by). Did you mean 'count'?"),
        (("--partition-by", ""), "--partition-by is empty"),
    ]:
        assert words in refusal("predict", "model.json", "data", "--out", "out", *flags)
