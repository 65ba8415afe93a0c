"""The examples run, and say what the README says that they do."""

import json
import re
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from disttree import DecisionTreeClassifier
from tests.helpers import tables
from tests.helpers.command import installed
from tests.helpers.project import EXAMPLES, printed_by
from tests.helpers.servers import spark_environment


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flights")
    return folder, printed_by("flights.py", folder)


def test_flights_beat_the_baseline(flights):
    folder, printed = flights
    accuracy, baseline = map(float, re.findall(r"(?:accuracy|baseline): ([\d.]+)%", printed))
    assert accuracy > baseline + 10
    assert "dep_delay <= " in printed
    assert len(list(folder.glob("data/month=*/*.parquet"))) == 12


def test_optuna_keeps_its_best_trial(tmp_path):
    table = tables.class_table(400).rename_columns({"label": "arrival"})
    printed = printed_by("optuna_search.py", tables.write_parts(table, tmp_path, 2), "3")
    *trials, best = map(float, re.findall(r"log loss ([\d.]+)", printed))
    assert len(set(trials)) == 3
    assert best == min(trials)


def test_the_weather_is_worked_through():
    printed = printed_by("weather.py")
    assert "gains: outlook 0.247, humidity 0.152, windy 0.048, temperature 0.029" in printed
    assert "|-- outlook is overcast: yes (100.0% of 4 rows)" in printed


def test_outliers_pull_only_the_variance_tree_off():
    by_variance, by_mae = map(float, re.findall(r"clean prices is ([\d.]+)", printed_by("outliers.py")))
    assert by_mae < 13 < 500 < by_variance


def test_the_figures_are_drawn_and_the_page_quotes_them(tmp_path):
    rows = {line.split()[0]: line.split()[1:] for line in printed_by("criteria.py", tmp_path).splitlines()}
    assert float(rows["clerk"][1]) > float(rows["has_job"][1])
    assert float(rows["clerk"][2]) < float(rows["has_job"][2])
    docs = EXAMPLES.parent / "docs"
    assert {path.name for path in tmp_path.iterdir()} == {
        path.name
        for path in (docs / "figures").iterdir()
        if not path.name.startswith(("flights-", "speed", "one-fit"))
    }
    assert all(
        figure in (docs / "criteria.md").read_text() for figure in rows["clerk"][1:3] + rows["has_job"][1:3]
    )


def test_the_pictures_are_drawn(tmp_path):
    printed = printed_by("pictures.py", tmp_path)
    assert "dep_delay" in printed
    assert (tmp_path / "flights-tree.svg").read_text() == (
        EXAMPLES.parent / "docs/figures/flights-tree.svg"
    ).read_text()
    assert (tmp_path / "flights-report.html").exists()


def test_every_example_is_run_here():
    names = [path.name for path in EXAMPLES.rglob("*") if path.suffix in (".py", ".sh")]
    assert [name for name in names if f'{name}"' not in Path(__file__).read_text()] == []


def test_the_nightly_job_publishes_only_a_model_that_passes(flights, tmp_path):
    def night(data):
        return subprocess.run(
            [EXAMPLES / "nightly/run.sh", data, tmp_path / "out"], env=installed()
        ).returncode

    assert night(flights[0] / "data") == 0
    published = (tmp_path / "out/model.json").read_bytes()
    spoilt = pq.read_table(flights[0] / "data").to_pandas().astype({"month": int}).assign(dep_delay=0.0)
    spoilt.to_parquet(tmp_path / "spoilt.parquet")
    assert night(tmp_path / "spoilt.parquet") == 3
    assert (tmp_path / "out/model.json").read_bytes() == published
    assert json.loads((tmp_path / "out/reports/evaluate.json").read_text())["status"] == "failed"


def test_spark_submit(tmp_path):
    environment, table = installed(**spark_environment()), tables.class_table(1000)
    command = [
        "spark-submit",
        "--master",
        "local[2]",
        "--conf",
        "spark.ui.enabled=false",
        EXAMPLES / "spark_job.py",
    ]
    command += [tables.write_parts(table, tmp_path / "data", 2), "label", tmp_path]
    printed = subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout
    expected = DecisionTreeClassifier(max_depth=6, min_samples_leaf=50).fit(table, "label")
    scored = pq.read_table(tmp_path / "scored")
    assert expected.fingerprint_ in printed
    assert (len(scored), scored["prediction"].to_pylist()) == (1000, expected.predict(scored).tolist())
