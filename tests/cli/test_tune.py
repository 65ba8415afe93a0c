"""`train --cv` and `tune` give what Python gives."""

import json
from pathlib import Path

import numpy as np
import pytest

import disttree
from tests.helpers import tables
from tests.helpers.command import output, refusal

pytestmark = pytest.mark.usefixtures("workspace")

TABLE, DATA = tables.class_table(), ("data", "--target", "label", "--out", "model.json")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--cv", 3], {"cv": 3}),
        (["--cv", "count"], {"cv": "count"}),
        (["--cv", 3, "--order-by", "when"], {"cv": 3, "order_by": "when"}),
    ],
)
def test_train_prints_the_scores_of_the_folds(flags, options):
    tree, scoring = disttree.DecisionTreeClassifier(max_depth=3), ["auc", "f1_macro"]
    expected = disttree.cross_validate(tree, TABLE, "label", scoring=scoring, **options)
    command = ("train", *DATA, "--max-depth", 3, "--scoring", "auc,f1_macro", *flags)
    folds = json.loads(output(*command, "--json"))["cross_validation"]
    assert {name: each["folds"] for name, each in folds["scores"].items()} == {
        name: expected[f"test_{name}"].tolist() for name in scoring
    }
    title, first, *others = (line.split() for line in output(*command).splitlines())
    assert title[-2:] == scoring
    assert first == ["1", *(f"{folds[rows][0]:,}" for rows in ("training_rows", "test_rows")), *first[3:]]
    assert ["mean", *(f"{expected[f'test_{name}'].mean():.4f}" for name in scoring)] in others
    table = TABLE.drop_columns("count") if options["cv"] == "count" else TABLE
    assert disttree.load("model.json").fingerprint_ == tree.fit(table, "label").fingerprint_


def test_train_keeps_the_rounds_that_the_folds_chose():
    flags = ("--algorithm", "boosting", "--learning-rate", 1, "--n-iter-no-change", 2, "--cv", 2)
    printed = output("train", *DATA, *flags, "--groups", "count", "--ignore", "count")
    model = disttree.load("model.json")
    assert f"stopped falling after {model.n_estimators_} rounds" in printed
    assert "count" not in model.feature_names_in_


def test_tune_ranks_the_grid_and_saves_the_best(engine_flags):
    grid = {"max_depth": [2, 5, None], "class_weight": [None, {"low": 2.0, "mid": 3.0}]}
    search = disttree.GridSearchCV(disttree.DecisionTreeClassifier(), grid, scoring="log_loss", cv=2)
    with disttree.use_engine("threads"):
        results = search.fit(TABLE, "label").cv_results_
    flags = ["--grid", "max-depth=2, 5,none", "--grid", 'class_weight=none,"low=2,mid=3"']
    found = json.loads(
        output("tune", *DATA, *flags, "--scoring", "log_loss", "--cv", 2, "--json", *engine_flags)
    )
    assert [(each["parameters"], each["scores"]["log_loss"]["mean"]) for each in found["candidates"]] == [
        (results["params"][at], results["mean_test_score"][at])
        for at in np.argsort(results["rank_test_score"])
    ]
    assert found["best_parameters"] == search.best_params_
    assert (
        disttree.load("model.json").fingerprint_
        == search.best_estimator_.fingerprint_
        == found["fingerprint"]
    )


def test_tune_takes_its_grid_from_the_config_file():
    Path("job.toml").write_text(
        'algorithm = "forest"\n[tune]\ncv = 2\nmax_depth = 2\n'
        '[tune.grid]\nn_estimators = [1, 3]\nbootstrap = [true, false]\nmax_features = ["sqrt", 1.0]\n'
    )
    title, *rows, _, saved = output("tune", *DATA, "--config", "job.toml").splitlines()
    assert title.split() == ["rank", "n_estimators", "bootstrap", "max_features", "accuracy", "std"]
    assert len({tuple(row.split()[1:4]) for row in rows}) == 8
    means = [float(row.split()[4]) for row in rows]
    assert means == sorted(means, reverse=True)
    best = disttree.load("model.json")
    assert rows[0].split()[:4] == ["1", str(best.n_estimators), str(best.bootstrap), str(best.max_features)]
    assert best.fingerprint_ in saved
    assert (
        len(json.loads(output("tune", *DATA, "--config", "job.toml", "--samples", 3, "--json"))["candidates"])
        == 3
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tune"], "There is no grid"),
        (["tune", "--grid", "max_depth"], "is not NAME=A,B"),
        (["tune", "--grid", "num_leaves=3"], "Here it is called `max_leaf_nodes`"),
        (["tune", "--grid", "max_depth=2,x"], "--max-depth is 'x'"),
        (["tune", "--grid", "learning_rate=0.1"], "--learning-rate does not apply to --algorithm cart"),
        (["tune", "--grid", "memory_limit=1GB"], "cannot be in the grid"),
        (["tune", "--grid", "max_depth=2", "--max-depth", 3], "Give only one"),
        (["tune", "--grid", "max_depth=2", "--scoring", "aucc"], "Did you mean 'auc'"),
        (["train", "--cv", 1], "--cv is 1"),
        (["train", "--cv", 3, "--validate", "data"], "Give only one"),
        (["train", "--groups", "count"], "Add --cv"),
        (["train", "--scoring", "auc"], "--scoring is for --cv"),
    ],
)
def test_refusals(arguments, message):
    assert message in refusal(arguments[0], *DATA, *arguments[1:])
    assert not Path("model.json").exists()
