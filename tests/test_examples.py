"""The examples run, and say what the README says that they do."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def printed_by(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_flights_beat_the_baseline(tmp_path):
    printed = printed_by("flights.py", tmp_path)
    accuracy, baseline = map(float, re.findall(r"(?:accuracy|baseline): ([\d.]+)%", printed))
    assert accuracy > baseline + 10
    assert "dep_delay <= " in printed
    assert len(list(tmp_path.glob("data/month=*/*.parquet"))) == 12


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
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in (docs / "figures").iterdir()}
    assert all(
        figure in (docs / "criteria.md").read_text() for figure in rows["clerk"][1:3] + rows["has_job"][1:3]
    )
