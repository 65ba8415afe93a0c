"""What a scheduled job relies on: the config file, the gate, the report, the log and `check`."""

import json
import logging
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import disttree
from disttree import C45Classifier, DecisionTreeClassifier, DisttreeWarning
from tests.helpers import tables
from tests.helpers.command import output, refusal, run

pytestmark = pytest.mark.usefixtures("workspace")
TABLE = tables.class_table()
TRAIN = ("train", "data", "--target", "label", "--out", "model.json")


@pytest.fixture
def model(workspace):
    fitted = DecisionTreeClassifier(max_depth=5).fit(TABLE, "label")
    fitted.save("model.json")
    return fitted


def test_a_config_file_gives_defaults_and_flags_win():
    Path("job.toml").write_text(
        'data = "data"\ntarget = "label"\nmodel = "model.json"\njson = true\n'
        '[train]\nout = "model.json"\nmax-depth = 3\nmin_samples_leaf = 9\nfeatures = ["size", "colour"]\n'
        'class_weight = {low = 2}\nexact = true\n[evaluate]\nrequire = ["accuracy>0.99"]\n',
        "utf-8-sig",
    )
    expected = DecisionTreeClassifier(
        max_depth=4, min_samples_leaf=9, features=["size", "colour"], class_weight={"low": 2}, max_bins=None
    ).fit(TABLE, "label")
    assert (
        json.loads(output("train", "--config", "job.toml", "--max-depth", 4))["fingerprint"]
        == expected.fingerprint_
    )
    assert run("evaluate", "--config", "job.toml").code == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max_dept = 3", "Did you mean `max_depth`?"),
        ("eta = 0.1", "Here it is called `learning_rate`."),
        ("[train]\nmin-child-samples = 5", "Here it is called `min_samples_leaf`."),
        ("[evaluate]\nmax_depth = 3", "not an option of `evaluate`"),
        ("max_depth = [3]", "a single value"),
        ("max_depth = 3.5", "whole number"),
        ("max_depth = = 3", "line 1"),
    ],
)
def test_a_bad_config_gets_one_line(text, words):
    Path("job.toml").write_text(text)
    assert words in refusal(*TRAIN, "--config", "job.toml")


@pytest.mark.parametrize(
    "estimator", [DecisionTreeClassifier(max_depth=6), C45Classifier(max_depth=4)], ids=repr
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_metrics_are_scikit_learns(estimator, n_classes, cluster):
    training, new = (
        each.filter(np.isin(each["label"], ["low", "mid", "high"][:n_classes]))
        for each in (TABLE, tables.class_table(seed=1))
    )
    estimator.fit(training, "label").save("model.json")
    command = ("evaluate", "model.json", tables.write_parts(new, "new", 5), "--weight", "count", "--json")
    report = json.loads(output(*command))
    truth, shares, weight = new["label"].to_numpy(), estimator.predict_proba(new), new["count"].to_numpy()
    scores = shares[:, 1] if n_classes == 2 else shares
    assert report["auc"] == pytest.approx(
        metrics.roc_auc_score(truth, scores, sample_weight=weight, multi_class="ovr")
    )
    assert report["log_loss"] == pytest.approx(metrics.log_loss(truth, shares, sample_weight=weight))
    counts = metrics.confusion_matrix(truth, estimator.predict(new), sample_weight=weight).tolist()
    assert report["confusion_matrix"] == {"classes": list(estimator.classes_), "counts": counts}
    assert json.loads(output(*command, "--scheduler", cluster.scheduler_address)) == report


@pytest.mark.parametrize(
    ("requirements", "code"),
    [
        (["accuracy>=0.5", "log_loss < 9", "rows>=3000", "accuracy>majority_baseline"], 0),
        (["accuracy>=0.5", "auc>=0.999"], 3),
        (["rmse<1"], 2),
        (["accuracy"], 2),
        ([""], 2),
    ],
)
@pytest.mark.usefixtures("model")
def test_the_gate_sets_the_exit_code(requirements, code):
    outcome = run("evaluate", "model.json", "data", *(f"--require={each}" for each in requirements))
    assert outcome.code == code
    assert ("true \\ predicted" in outcome.out) == (code != 2)
    assert bool(re.search(r"does not meet auc>=0.999 \(it is 0.8\d+\)\.$", outcome.err)) == (code == 3)


@pytest.mark.usefixtures("model")
def test_an_undefined_metric_meets_nothing_and_a_new_class_counts_as_wrong():
    pq.write_table(TABLE[:9].set_column(4, "label", [["new"] * 9]), "new.parquet")
    outcome = run("evaluate", "model.json", "new.parquet", "--require", "auc>=0", "--json")
    report = json.loads(outcome.out)
    assert (outcome.code, report["auc"], report["accuracy"]) == (3, None, 0)
    assert list(map(sum, report["confusion_matrix"]["counts"])) == [0, 0, 0, 9]


def test_the_report_has_rows_passes_and_warnings():
    output(
        "train",
        "data",
        "--target",
        "colour",
        "--weight",
        "count",
        "--out",
        "model.json",
        "--report",
        "run.json",
    )
    report, has_target = json.loads(Path("run.json").read_text()), TABLE["colour"].is_valid().to_numpy()
    n_zero = int((has_target & (TABLE["count"].to_numpy() == 0)).sum())
    assert report["rows_left_out"] == {"missing_target": TABLE["colour"].null_count, "zero_weight": n_zero}
    assert (report["status"], report["rows_read"], report["rows"]) == (
        "done",
        3000,
        has_target.sum() - n_zero,
    )
    assert [each["name"] for each in report["passes"]][:4] == ["open", "profile", "encode", "level 1"]
    assert 0 < sum(each["seconds"] for each in report["passes"]) <= report["seconds"] + 0.01
    assert report["warnings"] == [
        f"Left out {TABLE['colour'].null_count} rows in which the target 'colour' is missing."
    ]


def test_a_failed_run_is_reported_too():
    message = refusal(*TRAIN, "--weight", "size", "--report", "run.json")
    report = json.loads(Path("run.json").read_text())
    assert (report["status"], report["exit_code"], f"error: {report['error']}") == ("failed", 2, message)
    assert "would replace" in refusal(*TRAIN, "--report", "model.json")


def test_the_library_logs_and_keeps_a_report(caplog, capsys):
    with caplog.at_level(logging.INFO, "disttree"), pytest.warns(DisttreeWarning):
        model = DecisionTreeClassifier(max_depth=2).fit("data", "colour")
    logged = {(record.levelname, record.getMessage()[:13]) for record in caplog.records}
    assert {("INFO", "level 1: done"), ("WARNING", model.report_["warnings"][0][:13])} <= logged
    assert (model.report_["rows_read"], capsys.readouterr().err) == (3000, "")


def test_a_log_level_gives_each_line_once_with_its_time():
    lines = run(
        "train", "data", "--target", "colour", "--out", "model.json", "--log-level", "info"
    ).err.splitlines()
    for words in ("INFO disttree: profile: done", "WARNING disttree: Left out"):
        (line,) = [line for line in lines if words.split(": ", 1)[1] in line]
        assert re.match(rf"\d{{4}}-\d\d-\d\d [\d:,]+ {words}", line)


def test_check_foretells_what_training_does():
    more = {"id": np.arange(3000).astype(str), "tags": [["a"]] * 3000, "void": pa.nulls(3000, pa.float64())}
    pq.write_table(pa.table(dict(zip(TABLE.column_names, TABLE.columns, strict=True)) | more), "wide.parquet")
    report = json.loads(output("check", "wide.parquet", "--target", "label", "--json"))
    fates = {each["name"]: each for each in report["columns"]}
    assert {name: each["role"] for name, each in fates.items()} == {
        **dict.fromkeys(["size", "count", "when"], "ordered"),
        **dict.fromkeys(["colour", "void"], "categorical"),
        **dict.fromkeys(["id", "tags"], "left out"),
        "label": "target",
    }
    assert (fates["id"]["detail"], fates["count"]["detail"][:9]) == ("looks like an identifier", "12 values")
    assert [fates[name]["missing_share"] for name in ("size", "colour")] == [
        TABLE[name].null_count / 3000 for name in ("size", "colour")
    ]
    assert re.search(r"label +string +0.0% +categorical +3 values", output("check", "wide.parquet"))


@pytest.mark.parametrize("name", ["new.parquet", "new.csv"])
@pytest.mark.usefixtures("model")
def test_check_says_how_new_data_differs(name):
    new = pa.table(
        {
            "size": [None, None, None, 1.5],
            "count": list("abcd"),
            "colour": ["pink", "red", "tan", "tan"],
            "more": [1] * 4,
        }
    )
    getattr(new.to_pandas(), f"to_{name[4:]}")(name, index=False)
    outcome = run("check", name, "--model", "model.json", "--json")
    report = json.loads(outcome.out)
    size, count, colour, when = report["columns"]
    assert (outcome.code, count["status"], when["status"], report["extra_columns"]) == (
        2,
        "changed type",
        "absent",
        ["more"],
    )
    assert (size["missing_share"], size["trained_missing_share"]) == (0.75, TABLE["size"].null_count / 3000)
    assert (colour["unseen_rows"], colour["unseen_examples"]) == (3, ["tan", "pink"])
    assert "unseen in 3 rows: tan, pink" in run("check", name, "--model", "model.json").out
    assert run("check", "data", "--model", "model.json").code == 0


def test_a_model_file_past_the_limit_is_refused_unread():
    with Path("huge.json").open("wb") as file:
        file.truncate(9 << 30)
    with pytest.raises(disttree.DisttreeError, match="the limit is 8"):
        disttree.load("huge.json")


def test_check_points_out_values_that_look_alike():
    Path("typed.csv").write_text("city,y\nOslo,a\noslo.,b\n")
    assert "'Oslo' and 'oslo.' count as two" in output("check", "typed.csv")
