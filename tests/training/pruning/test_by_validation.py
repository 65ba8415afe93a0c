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


@pytest.mark.parametrize("scoring", ["auc", "neg_log_loss", "f1_macro", "brier"])
def test_any_metric_picks_its_best_subtree(scoring, tmp_path):
    table, held_out, tree = (
        tables.class_table(150),
        tables.class_table(600, 1),
        disttree.DecisionTreeClassifier(),
    )
    truth, merits = held_out["label"].to_numpy(), {}
    for alpha in tree.cost_complexity_pruning_path(table, "label").ccp_alphas:
        pruned = disttree.DecisionTreeClassifier(ccp_alpha=alpha).fit(table, "label")
        shares = pruned.predict_proba(held_out)
        merits[pruned.get_n_leaves()] = {
            "auc": metrics.roc_auc_score(truth, shares, multi_class="ovr"),
            "neg_log_loss": -metrics.log_loss(truth, shares),
            "f1_macro": metrics.f1_score(truth, pruned.predict(held_out), average="macro"),
            "brier": -np.square(shares - (truth[:, None] == pruned.classes_)).sum(axis=1).mean(),
        }[scoring]
    tree.fit(table, "label", X_val=held_out, scoring=scoring)
    assert tree.get_n_leaves() == max(sorted(merits), key=merits.get)
    assert abs(tree.report_["validation"]["score"]) == pytest.approx(abs(max(merits.values())))
    folders = [tables.write_parts(each, tmp_path / str(len(each)), 2) for each in (table, held_out)]
    options = ["--target", "label", "--max-depth", "none", "--scoring", scoring, "--out", tmp_path / "m.json"]
    assert tree.fingerprint_ in output("train", folders[0], "--validate", folders[1], *options)


def test_of_very_many_subtrees_a_spread_is_tried():
    random = np.random.default_rng(0)
    X, weight = random.normal(size=(2, 5000, 2)), random.uniform(1, 2, 5000)
    y, tree = X.sum(axis=2) + random.normal(size=(2, 5000)) > 0, disttree.DecisionTreeClassifier()
    assert len(tree.cost_complexity_pruning_path(X[0], y[0], weight).ccp_alphas) > 300
    choice = tree.fit(X[0], y[0], weight, X_val=X[1], y_val=y[1], scoring="auc").report_["validation"]
    assert choice["score"] == pytest.approx(metrics.roc_auc_score(y[1], tree.predict_proba(X[1])[:, 1]))
    assert choice["score"] > choice["unpruned_score"] + 0.1
