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
