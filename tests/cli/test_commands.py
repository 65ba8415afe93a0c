"""The commands, their output and their refusals."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import disttree
from tests.helpers import tables
from tests.helpers.command import output, refusal, run

pytestmark = pytest.mark.usefixtures("workspace")
TABLE = tables.class_table()
COMMAND = [sys.executable, "-m", "disttree"]


def train(*more, data="data", target="label"):
    return ("train", data, "--target", target, "--out", "model.json", *more)


def test_train_reports_on_the_right_streams(model):
    outcome = run(*train("--json"))
    report = json.loads(outcome.out)
    assert (report["rows"], report["leaves"], report["depth"]) == (3000, model.get_n_leaves(), 10)
    assert report["fingerprint"] == model.fingerprint_ == disttree.load("model.json").fingerprint_
    assert "task: classification" in outcome.err
    assert "level 1: done" in outcome.err
    assert "\x1b" not in outcome.err


@pytest.mark.parametrize(
    ("flags", "parameters"),
    [
        ("--criterion entropy --max-depth none", {"criterion": "entropy", "max_depth": None}),
        ("--min-samples-leaf 9 --min-samples-split 99", {"min_samples_leaf": 9, "min_samples_split": 99}),
        ("--max-leaf-nodes 7 --max-bins 5", {"max_leaf_nodes": 7, "max_bins": 5}),
        ("--min-impurity-decrease 0.01 --threads 1", {"min_impurity_decrease": 0.01}),
        ("--class-weight low=3,mid=0.5", {"class_weight": {"low": 3, "mid": 0.5}}),
        (
            "--features size,count --categorical count",
            {"features": ["size", "count"], "categorical": ["count"]},
        ),
        ("--exact --memory-limit 1GiB", {"max_bins": None}),
        ("--ccp-alpha 0.002", {"ccp_alpha": 0.002}),
        ("--ignore when --ignore size", {"features": ["colour", "count"]}),
    ],
)
def test_flags_mean_what_the_parameters_do(flags, parameters):
    expected = disttree.DecisionTreeClassifier(**{"max_depth": 10} | parameters).fit(TABLE, "label")
    assert expected.fingerprint_ in output(*train(*flags.split()))


@pytest.mark.parametrize(
    ("target", "flags", "task"),
    [
        ("count", [], "classification"),
        ("count", ["--task", "regression"], "regression"),
        ("size", [], "regression"),
    ],
)
def test_the_task_follows_the_target(target, flags, task):
    assert json.loads(output(*train("--json", *flags, target=target)))["task"] == task


def test_workers_are_started_on_request(model):
    done = subprocess.run(
        [*COMMAND, *train("--workers", "2", "--quiet")], capture_output=True, text=True, check=True
    )
    assert model.fingerprint_ in done.stdout
    assert [line[:5] for line in done.stderr.splitlines()] == ["task:"]


def test_a_terminal_gets_bars():
    reader, terminal = pty.openpty()
    environment = {"TERM": "xterm", "COLUMNS": "80", "PYTHONUTF8": "1"}
    with subprocess.Popen(
        [*COMMAND, *train()], stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | environment
    ) as job:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux's way of saying that the other end has closed
            while chunk := os.read(reader, 1 << 16):
                shown += chunk
    os.close(reader)
    assert job.returncode == 0
    assert all(word in shown.decode() for word in ("profile", "level 1", "━", "100%"))


def test_evaluate_gives_accuracy_beside_the_baseline(model, engine_flags):
    held_out = tables.class_table(seed=1)
    report = json.loads(
        output("evaluate", "model.json", tables.write_parts(held_out, "new", 4), "--json", *engine_flags)
    )
    truth = held_out["label"].to_numpy()
    assert report["accuracy"] == pytest.approx(metrics.accuracy_score(truth, model.predict(held_out)))
    assert report["majority_baseline"] == pytest.approx(
        (truth == TABLE["label"].to_pandas().mode()[0]).mean()
    )


def test_evaluate_a_regression():
    table = tables.number_table()
    folder = tables.write_parts(table, "numbers", 5)
    output(*train("--max-depth", "3", "--weight", "count", data=folder, target="amount"))
    report = json.loads(output("evaluate", "model.json", folder, "--weight", "count", "--json"))
    pair = (table["amount"].to_numpy(), disttree.load("model.json").predict(table))
    oracles = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    for name, oracle in oracles.items():
        assert report[name] == pytest.approx(oracle(*pair, sample_weight=table["count"].to_numpy()))


def test_show_prints_the_tree(model):
    assert output("show", "model.json").startswith(model.to_text() + "\n")
    assert output("show", "model.json", "--max-depth", "1").startswith(model.to_text(max_depth=1) + "\n")


def test_one_class_gives_one_leaf_and_a_warning():
    pq.write_table(pa.table({"x": [1, 2], "label": ["a", "a"]}), "one.parquet")
    outcome = run(*train(data="one.parquet"))
    assert (outcome.code, "1 leaf" in outcome.out) == (0, True)
    assert "warning: The target 'label' has only one class" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (train(target="lable"), "Did you mean 'label'?"),
        (train("--features", "sise"), "Did you mean 'size'?"),
        (train("--ignore", "wen"), "Did you mean 'when'?"),
        (train("--weight", "cont"), "Did you mean 'count'?"),
        (train(data="nowhere"), "no file or folder at 'nowhere'"),
        (train(data="empty"), "no Parquet files in empty"),
        (train(data="no-rows.parquet"), "it has no rows"),
        (train(data="cut.parquet"), "cut.parquet is damaged"),
        (train("--weight", "w", data="odd.parquet"), "negative (-2)"),
        (train(data="odd.parquet", target="far"), "infinite"),
        (train("--max-depth", "deep"), "whole number"),
        (train("--criterion", "ginny"), "'gini'"),
        (train("--workers", "1", "--scheduler", "tcp://127.0.0.1:1"), "only one"),
        (("train", "data", "--target", "label", "--out", "data"), "it is a folder"),
        (("train", "data", "--target", "label", "--out", "new/"), "it is a folder"),
        (train("--algorithm", "c45", "--criterion", "gini"), "--criterion does not apply to --algorithm c45"),
        (train("--algorithm", "id3", "--validate", "data"), "--validate does not apply"),
        (train("--algorithm", "id3", "--task", "regression"), "only classifies"),
        (train("--algorithm", "c45", "--confidence", "0.9"), "at most 0.5"),
        (train("--exact", "--max-bins", "9"), "only one"),
        (train("--memory-limit", "2 pints"), "such as '2GB'"),
        (train("--validate", "nowhere"), "no file or folder"),
        (("rank", "data", "--target", "lable"), "Did you mean 'label'?"),
        (("predict", "model.json", "data", "--out", "-"), "standard output"),
        (("predict", "model.json", "data", "--out", "model.json/x"), "not a writable folder"),
        (("predict", "model.json", "data", "--out", "o.feather"), "End --out in .parquet"),
        (("show", "~nobody-at-all/model.json"), "no model file"),
        (("show", "absent.json"), "no model file absent.json"),
        (("show", "cut.json"), "cut.json is damaged"),
        (("predict", "data/part-000.parquet", "data", "--out", "o.csv"), "not a disttree model"),
        (("predict", "model.json", "odd.parquet", "--out", "o.csv"), "no column 'size'"),
        (("evaluate", "model.json", "no-rows.parquet"), "it has no rows"),
    ],
)
@pytest.mark.usefixtures("model")
def test_bad_input_gets_one_line_and_loses_nothing(arguments, words, tmp_path):
    saved = (tmp_path / "model.json").read_bytes()
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.json").write_bytes(saved[:-99])
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "data/part-000.parquet").read_bytes()[:-99])
    pq.write_table(TABLE[:0], "no-rows.parquet")
    pq.write_table(pa.table({"w": [1, -2], "far": [0.5, np.inf], "label": ["a", "b"]}), "odd.parquet")
    assert words in refusal(*arguments)
    assert (tmp_path / "model.json").read_bytes() == saved


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "disttree", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pyarrow", "numba", "pandas", "dask", "sklearn"}
