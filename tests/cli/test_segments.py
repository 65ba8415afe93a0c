"""`disttree errors` and `disttree diff`."""

import json
from pathlib import Path

import pandas as pd
import pytest

import disttree
from tests.helpers.command import output, refusal
from tests.helpers.planted import MODEL_FEATURES, broken_sales, is_planted, sales

LATER = broken_sales().drop(columns="visits")


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LATER.to_parquet("later.parquet")
    old = disttree.DecisionTreeRegressor(max_depth=5, features=MODEL_FEATURES).fit(sales(), "amount")
    new = disttree.DecisionTreeRegressor(max_depth=7).fit(LATER.drop(columns="band"), "amount")
    old.save("old.json")
    new.save("new.json")
    return old, new


def test_errors_prints_the_worst_segment_first_and_writes_a_model():
    lines = output("errors", "old.json", "later.parquet", "--max-depth", 2, "--out", "tree.json").splitlines()
    assert lines[0].split()[:4] == ["rows", "share", "squared_error", "ratio"]
    assert lines[1].split()[0] == str(is_planted(LATER).sum())
    assert "shop is west" in lines[1]
    assert "hour > 17.5" in lines[1]
    assert lines[-1].split()[:2] == ["1,500", "100.0%"]
    assert "explains.measure: squared_error" in output("show", "tree.json")
    output("export", "tree.json", "--out", "tree.html")
    output("predict", "tree.json", "later.parquet", "--out", "scored.parquet")
    assert ((pd.read_parquet("scored.parquet")["prediction"] > 20) == is_planted(LATER)).all()


def test_the_json_holds_the_table_that_python_gets(models):
    flags = ["--where", "size > 3", "--ignore", "band", "--weight", "age", "--json"]
    rows = LATER[LATER["size"] > 3]
    report = json.loads(output("errors", "old.json", "later.parquet", "--quantile", 0.9, *flags))
    tree = disttree.error_tree(models[0], rows, sample_weight="age", quantile=0.9, ignore=["band"])
    assert report["segments"] == tree.segments_.to_dict("records")
    assert report["fingerprint"] == tree.fingerprint_
    assert (report["measure"], report["quantile"]) == ("pinball_loss", 0.9)
    n_weightless = (rows["age"] == 0).sum()
    assert report["rows_left_out"] == {"where": len(LATER) - len(rows), "zero_weight": n_weightless}


def test_diff_takes_the_old_model_first(models):
    flags = ["--features", "shop,hour", "--max-leaf-nodes", 3, "--report", "run.json", "--json"]
    report = json.loads(output("diff", "old.json", "new.json", "later.parquet", *flags))
    tree = disttree.difference_tree(*models, LATER, features=["shop", "hour"], max_leaf_nodes=3)
    assert report["segments"] == tree.segments_.to_dict("records")
    assert report["segments"][0]["mean"] > 3
    assert json.loads(Path("run.json").read_text())["segments"] == report["segments"]


def test_a_config_for_training_does_not_shape_the_tree_or_take_its_place(models):
    for_training = 'out = "old.json"\nloss = "huber"\nmax_depth = 9\nfeatures = ["age"]\n'
    Path("job.toml").write_text(f'{for_training}ignore = ["band"]\n[errors]\nmin_samples_leaf = 200\n')
    report = json.loads(output("errors", "old.json", "later.parquet", "--config", "job.toml", "--json"))
    tree = disttree.error_tree(models[0], LATER, ignore=["band"], min_samples_leaf=200)
    assert report["fingerprint"] == tree.fingerprint_
    assert disttree.load("old.json").fingerprint_ == models[0].fingerprint_


def test_classifiers_get_notes_and_categories_stay_text():
    data = LATER.assign(shop=LATER["shop"].replace("west", "\x1b[2J"), band=LATER["amount"] > 12)
    data.drop(columns="amount").to_parquet("later.parquet")
    disttree.DecisionTreeClassifier().fit(sales()[MODEL_FEATURES], sales()["amount"].to_numpy() > 12).save(
        "old.json"
    )
    disttree.DecisionTreeClassifier().fit(data.drop(columns="amount"), "band").save("new.json")
    printed = output("errors", "old.json", "later.parquet", "--target", "band")
    assert "--loss brier" in printed
    assert r"\x1b[2J" in printed
    assert "\x1b" not in printed
    printed = output("diff", "old.json", "new.json", "later.parquet", "--of-class", "false")
    assert printed.endswith("Probabilities are of the class false.\n")
    assert "--target" in refusal("errors", "old.json", "later.parquet")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("errors old.json later.parquet --out old.json", "would replace a model"),
        ("diff old.json new.json later.parquet --out ./old.json", "would replace a model"),
        ("errors old.json later.parquet --out later.parquet", "would replace the input"),
        ("errors old.json later.parquet --out tree.html", "takes a model file"),
        ("errors old.json later.parquet --loss auc", "must be one of"),
        ("errors old.json later.parquet --max-depth deep", "--max-depth is 'deep'"),
        ("errors old.json later.parquet --ignore huor", "Did you mean 'hour'"),
        ("diff old.json new.json later.parquet --change class", "no class can change"),
        ("diff old.json later.parquet later.parquet", "not a disttree model"),
    ],
)
def test_bad_usage_is_explained(arguments, message):
    assert message in refusal(*arguments.split())
