"""`--validate` picks the best subtree."""

import json

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

import disttree
from tests.helpers import tables
from tests.helpers.command import output


@pytest.mark.parametrize(
    ("criterion", "metric", "loss"),
    [
        ("gini", "accuracy", metrics.zero_one_loss),
        ("variance", "rmse", metrics.root_mean_squared_error),
        ("mae", "mae", metrics.mean_absolute_error),
    ],
)
def test_validation_picks_the_best_subtree(criterion, metric, loss, tmp_path):
    make, target = (tables.class_table, "label") if criterion == "gini" else (tables.number_table, "amount")
    estimator = disttree.DecisionTreeClassifier if criterion == "gini" else disttree.DecisionTreeRegressor
    table, held_out = make(150), make(900, seed=1)
    command = (
        "train",
        tables.write_parts(table, tmp_path / "a", 2),
        "--target",
        target,
        "--criterion",
        criterion,
    )
    command += (
        "--out",
        tmp_path / "model.json",
        "--validate",
        tables.write_parts(held_out, tmp_path / "b", 3),
    )
    report = json.loads(output(*command, "--json"))

    alphas = estimator(criterion, max_depth=10).cost_complexity_pruning_path(table, target).ccp_alphas
    models = [estimator(criterion, max_depth=10, ccp_alpha=alpha).fit(table, target) for alpha in alphas]
    losses = [round(loss(held_out[target].to_numpy(), each.predict(held_out)), 12) for each in models]
    best = min(range(len(models)), key=lambda index: (losses[index], models[index].get_n_leaves()))
    saved, choice = disttree.load(tmp_path / "model.json"), report["validation"]
    assert saved.fingerprint_ == report["fingerprint"] == models[best].fingerprint_
    assert (choice["metric"], choice["rows"], choice["ccp_alpha"]) == (metric, 900, saved.ccp_alpha)
    assert choice["score"] == pytest.approx(1 - losses[best] if metric == "accuracy" else losses[best])
    assert 1 < report["leaves"] < choice["unpruned_leaves"] == models[0].get_n_leaves()
    assert saved.fit(table, target).fingerprint_ == report["fingerprint"]
    assert f"kept {report['leaves']} of {choice['unpruned_leaves']} leaves" in output(*command)


@pytest.mark.parametrize("criterion", ["variance", "mae"])
def test_an_outlier_does_not_blur_validation(criterion, tmp_path):
    x = np.arange(200)
    for seed in range(2):
        y = np.where(x == 0, 1e9, x // 50 + np.random.default_rng(seed).normal(0, 0.1, 200))
        tables.write_parts(pa.table({"x": x, "y": y}), tmp_path / str(seed), 1)
    flags = ("--target", "y", "--criterion", criterion, "--out", tmp_path / "model.json", "--json")
    report = json.loads(output("train", tmp_path / "0", "--validate", tmp_path / "1", *flags))
    assert report["leaves"] >= 4
    assert report["validation"]["score"] <= report["validation"]["unpruned_score"]
