"""The examples run, and say what the README says that they do."""

import json
import re
import runpy
import shutil
import subprocess
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq
import pytest

import disttree
from disttree import DecisionTreeClassifier
from examples.flights import read_flights
from examples.nightly.deliver import deliver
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


class Nights:
    """The nightly job, on every third flight."""

    def __init__(self, folder, flights):
        self.table, self.out, self.flights = folder / "table", folder / "out", flights

    def deliver(self, *months, fault=None):
        return deliver(self.flights, self.table, list(months), fault)

    def run(self, month, **variables):
        command = [EXAMPLES / "nightly/run.sh", self.table, str(month), self.out]
        return subprocess.run(command, env=installed() | variables).returncode

    def published(self):
        paths = [self.out / "model.json", *(self.out / "scores").rglob("*")]
        return {path.relative_to(self.out).as_posix(): path.read_bytes() for path in paths if path.is_file()}

    def reports(self, month):
        paths = (self.out / f"nights/{month}").glob("*.json")
        return {path.stem: json.loads(path.read_text()) for path in paths if path.stem != "challenger"}


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nightly")
    job = Nights(folder, read_flights()[::3])
    with patch("sys.argv", ["deliver.py", str(job.table), "1"]):
        runpy.run_path(str(EXAMPLES / "nightly/deliver.py"), run_name="__main__")
    job.deliver(1, 2, 3, 4)
    assert job.run(4) == 0
    return job


@pytest.fixture
def nights(first_night, tmp_path):
    shutil.copytree(first_night.out.parent, tmp_path, dirs_exist_ok=True)
    return Nights(tmp_path, first_night.flights)


@pytest.mark.filterwarnings("ignore:Column .dest. has a category that training never saw")
def test_a_good_night_publishes_and_scores_its_own_month(nights):
    before, champion, n_rows = nights.published(), disttree.load(nights.out / "model.json"), nights.deliver(5)
    assert nights.run(5) == 0
    model, after = disttree.load(nights.out / "model.json"), nights.published()
    assert (champion.metadata_["source"]["where"], model.metadata_["source"]["where"]) == (
        "month < 4",
        "month < 5",
    )
    assert model.metadata_["source"]["version"] == 2
    assert (
        nights.reports(5)["evaluate"]["against"]["fingerprint"] == champion.fingerprint_ != model.fingerprint_
    )
    april = {name: content for name, content in before.items() if "month=4" in name}
    assert april
    assert april.items() <= after.items()
    scores, new_rows = (
        pq.read_table(nights.out / "scores/month=5"),
        disttree.Delta(nights.table, where="month = 5"),
    )
    assert len(scores) == n_rows
    assert sorted(scores["probability_late"].to_pylist()) == sorted(model.predict_proba(new_rows)[:, 0])
    assert scores.to_pandas()["reason_1"].mode()[0] == "dep_delay"
    assert "effect_3" in scores.column_names
    assert (nights.out / "published/4.json").read_bytes() == before["model.json"]
    assert (nights.run(4), nights.published()) == (2, after)  # it would bring back the older model


def test_a_later_night_does_not_learn_from_a_month_that_is_still_bad(nights):
    before = nights.published()
    nights.deliver(5, fault="kilometres")
    nights.deliver(6)
    assert (nights.run(6), nights.published()) == (3, before)
    assert nights.reports(6)["check"]["worst_feature"] == "distance"


def test_a_night_that_cannot_write_its_scores_publishes_no_model(nights, tmp_path):
    stand_in, before = tmp_path / "bin/disttree", nights.published()
    for folder in (stand_in.parent, nights.out / "nights/5"):
        folder.mkdir()
    stand_in.write_text('#!/bin/sh\ncase $1 in tune) echo new > "$6";; predict) exit 7;; esac\n')
    stand_in.chmod(0o755)
    assert nights.run(5, PATH=f"{stand_in.parent}:{installed()['PATH']}") == 7
    assert ((nights.out / "nights/5/challenger.json").read_text(), nights.published()) == ("new\n", before)


@pytest.mark.parametrize(
    ("fault", "months", "step", "unmet"),
    [
        ("kilometres", [5], "check", "psi<=0.2"),
        ("labels", [1, 2, 3, 4], "evaluate", "auc>=against_auc-0.01"),
        ("empty", [5], "check", "rows>=1000"),
    ],
)
def test_a_bad_night_changes_nothing_that_is_published(nights, fault, months, step, unmet):
    before = nights.published()
    nights.deliver(5)
    nights.deliver(*months, fault=fault)
    assert nights.run(5) == 3
    assert nights.published() == before
    reports = nights.reports(5)
    assert [name for name, each in reports.items() if each["status"] == "failed"] == [step]
    assert next(each["require"] for each in reports[step]["requirements"] if not each["met"]) == unmet
    if fault == "kilometres":
        assert reports["check"]["worst_feature"] == "distance"
    if fault == "labels":
        assert "AA" in reports["diff"]["segments"][0]["rule"]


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
