"""Spark sessions of other kinds, each in a process of its own."""

import json
import os
import re
import socket
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from disttree import DecisionTreeClassifier
from tests.helpers import tables
from tests.helpers.command import refusal, run
from tests.helpers.servers import ROOT, spark_environment

TABLE = tables.class_table(1500)


def job(name, folder):
    rows = tables.write_parts(TABLE, folder / "rows", 4)
    command = [sys.executable, "-m", "tests.helpers.spark_jobs", name, rows]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | spark_environment(), capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def expected():
    return DecisionTreeClassifier(max_depth=4, max_bins=None).fit(TABLE, "label")


def test_spark_connect(tmp_path, expected):
    pytest.importorskip("pyspark", "4.0", "before 4.0, the Connect server is not part of pyspark")
    accuracy = expected.score(TABLE, "label")
    assert job("connect", tmp_path) == [
        "pyspark.sql.connect.dataframe",
        expected.fingerprint_,
        accuracy,
        accuracy,
    ]
    assert (
        pq.read_table(tmp_path / "rows.parquet")["prediction"].to_pylist() == expected.predict(TABLE).tolist()
    )


def test_a_session_that_refuses_to_persist_trains_from_scratch(tmp_path, expected):
    code, message, fingerprint = job("refuse_to_persist", tmp_path)
    assert (code, fingerprint) == (1, expected.fingerprint_)
    assert re.fullmatch(r"error: This Spark session refuses `persist`: .*Absent.* --scratch\.", message)
    assert not list((tmp_path / "rows-scratch").iterdir())


def test_the_commands_check_their_spark_options(tmp_path):
    pytest.importorskip("pyspark")
    rank = ["rank", tables.write_parts(TABLE, tmp_path, 1), "--target", "label"]
    assert "only one of them" in refusal(*rank, "--spark", "local", "--workers", 2)
    assert "Add --spark" in refusal(*rank, "--scratch", tmp_path)
    assert "sc://HOST:PORT" in refusal(*rank, "--spark", "sc://127.0.0.1:port")
    with socket.socket() as silent:  # bound, and not listening
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        code, _, message = run(*rank, "--spark", f"sc://{address}/;token=hidden")
    assert (code, "hidden" in message) == (1, False)
    assert f"Cannot reach a Spark Connect server at {address}" in message


def test_an_executor_is_killed(tmp_path, expected):
    assert job("lose_an_executor", tmp_path) == [expected.fingerprint_, [2]]
