"""The intervals agree with the paired t-test, DeLong's test, a plain bootstrap and numerical derivatives."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from disttree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier
from disttree._native.tuning import tuned
from disttree.inspection import groups
from disttree.inspection.against import paired_sums
from tests.helpers import tables

OPTIONS = {"amount": {"quantile": 0.8, "tweedie_power": 1.0, "huber_delta": 0.5}, "label": {}, "is_high": {}}


@cache
def rows(seed, n_rows=500):
    frame = tables.mixed_table(n_rows, seed).to_pandas()
    weight = np.random.default_rng(seed).lognormal(0, 0.5, n_rows)
    return frame.assign(is_high=frame["label"] == "high", amount=frame["amount"] + 9, w=weight)


@cache
def models(target):
    """Of other features and, for classes, of other algorithms."""
    ours, theirs = {"features": ["size", "count", "when"]}, {"features": ["size", "colour"], "max_depth": 3}
    if target == "amount":
        pair = DecisionTreeRegressor(max_depth=4, **ours), DecisionTreeRegressor(**theirs)
    else:
        pair = (
            RandomForestClassifier(5, max_depth=4, random_state=0, **ours),
            DecisionTreeClassifier(**theirs),
        )
    return [each.fit(rows(0), target) for each in pair]


def compared(target, data, **options):
    new, old = models(target)
    return new.evaluate(data, against=old, **OPTIONS[target], **options)


def reach(result):
    return (result.comparison["high"] - result.comparison["low"]) / 2


def of_one_class(w, score, is_class):
    levels = np.unique(score)[::-1]
    own, others = (w @ ((score[:, None] == levels) & each[:, None]) for each in (is_class, ~is_class))
    true, false = own.cumsum(1), others.cumsum(1)
    bins = np.searchsorted(np.linspace(0, 1, 11)[1:-1], score)[:, None] == np.arange(10)
    return {
        "auc": (others * (true - own / 2)).sum(1) / true[:, -1] / false[:, -1],
        "average_precision": (own * true / np.maximum(true + false, 1e-300)).sum(1) / true[:, -1],
        "ks": np.abs(true / true[:, -1:] - false / false[:, -1:]).max(1),
        "calibration_error": np.abs(w @ (bins * (score - is_class)[:, None])).sum(1),
        "brier": w @ (score - is_class) ** 2,
    }


def class_metrics(w, model, frame, target):
    truth, predicted = (
        np.asarray(each)[:, None] == model.classes_ for each in (frame[target], model.predict(frame))
    )
    shares, is_binary = model.predict_proba(frame), len(model.classes_) == 2
    ranked = [of_one_class(w, shares[:, c], truth[:, c]) for c in range(is_binary, shares.shape[1])]
    found = {name: np.mean([each[name] for each in ranked], axis=0) for name in ranked[0]}
    right, actual, guessed = w @ (truth & predicted), w @ truth, w @ predicted
    rates = {"precision": right / guessed, "recall": right / actual, "f1": 2 * right / (actual + guessed)}
    for name, rate in rates.items():
        found |= {f"{name}_macro": rate.mean(1), f"{name}_weighted": (rate * actual).sum(1)}
        found[name] = rate[:, 1] if is_binary else rate.mean(1)
    return found | {
        "brier": found["brier"] * len(ranked),
        "accuracy": right.sum(1),
        "majority_baseline": w @ (frame[target] == rows(0)[target].mode()[0]),
        "balanced_accuracy": found["recall_macro"],
        "log_loss": w @ -np.log(np.clip(shares[truth], np.finfo(float).eps, None)),
    }


def number_metrics(w, model, frame, target):
    y, guess = frame[target].to_numpy(), model.predict(frame)
    miss, mse = y - guess, w @ (y - guess) ** 2
    return {
        "mse": mse,
        "rmse": np.sqrt(mse),
        "mae": w @ abs(miss),
        "r2": 1 - mse / (w * (y - (w @ y)[:, None]) ** 2).sum(1),
        "pinball_loss": w @ np.maximum(0.8 * miss, -0.2 * miss),
        "tweedie_deviance": w @ (2 * (y * np.log(y / guess) - miss)),
        "huber_loss": w @ np.where(abs(miss) < 0.5, miss**2 / 2, 0.5 * (abs(miss) - 0.25)),
    }


def differences(target, frame, weights):
    """Each metric of the new model less that of the old, under each row of `weights`."""
    w = weights / weights.sum(1, keepdims=True)
    metrics = number_metrics if target == "amount" else class_metrics
    new, old = (pd.DataFrame(metrics(w, each, frame, target)) for each in models(target))
    return new - old


@pytest.mark.parametrize("target", OPTIONS)
def test_every_interval_is_that_of_numerical_derivatives_and_near_a_bootstraps(target):
    frame = rows(1)
    result, weight, n_rows = compared(target, frame, sample_weight="w"), frame["w"].to_numpy(), len(frame)
    found, expected = result.comparison, differences(target, frame, weight[None]).iloc[0]
    assert found["difference"].to_dict() == pytest.approx(expected.to_dict(), abs=1e-12)
    assert ((found["low"] + found["high"]) / 2).to_dict() == pytest.approx(expected.to_dict(), abs=1e-12)

    slopes = (differences(target, frame, weight * (1 + 1e-5 * np.eye(n_rows))) - expected) / 1e-5
    for name, error in np.sqrt((slopes**2).sum()).items():
        is_by_rarer = target == "is_high" and name in ("auc", "average_precision", "ks")
        parts = [weight[frame[target]], weight[~frame[target]]] if is_by_rarer else [weight]
        n = min(each.sum() ** 2 / (each**2).sum() for each in parts)
        widened = stats.t.ppf(0.975, n - 1) * error * np.sqrt(n / (n - 1))
        assert reach(result)[name] == pytest.approx(widened, rel=1e-4, abs=1e-8), name

    draws = np.random.default_rng(0).multinomial(n_rows, np.full(n_rows, 1 / n_rows), 1500)
    ends = differences(target, frame, draws * weight).quantile([0.025, 0.975])
    for name, (low, high) in ends.items():
        room = 0.45 if name in ("ks", "calibration_error") else 0.1  # a maximum, and a sum of sizes
        assert reach(result)[name] == pytest.approx((high - low) / 2, rel=room, abs=1e-12), name


def test_a_mean_has_the_interval_of_the_paired_t_test():
    frame = rows(1)[:12]
    misses = [abs(frame["amount"] - each.predict(frame)) for each in models("amount")]
    found = compared("amount", frame).comparison.loc["mae", ["low", "high"]]
    assert list(found) == pytest.approx(stats.ttest_rel(*misses).confidence_interval(), rel=1e-5)


def test_the_auc_has_delongs_interval_also_on_a_coarse_grid(monkeypatch):
    frame = rows(2, 3000)
    is_high = frame["is_high"].to_numpy()
    scores = (each.predict_proba(frame)[:, 1] for each in models("is_high"))
    new, old = (np.sign(each[is_high, None] - each[~is_high]) / 2 for each in scores)
    variance = sum(each.var(ddof=1) / len(each) for each in ((new - old).mean(0), (new - old).mean(1)))
    exact = reach(compared("is_high", frame))["auc"]
    assert exact == pytest.approx(1.96 * np.sqrt(variance), rel=0.003)
    monkeypatch.setattr(paired_sums, "_CELLS", 128)
    monkeypatch.setattr(paired_sums, "_LEAST_CELLS", 128)
    assert 0 < abs(reach(compared("is_high", frame))["auc"] / exact - 1) < 0.1


def test_copies_of_a_row_count_as_rows_and_the_scale_of_weights_does_not():
    once = reach(compared("label", rows(1)))
    assert list(reach(compared("label", pd.concat([rows(1)] * 4)))) == pytest.approx(list(once / 2), rel=0.01)
    for weight in (1e-200, 3.0, 1e200):
        assert list(reach(compared("label", rows(1), sample_weight=[weight] * 500))) == pytest.approx(
            list(once)
        )


@pytest.mark.parametrize("target", OPTIONS)
def test_a_model_does_not_differ_from_itself(target):
    new, _ = models(target)
    result = new.evaluate(rows(1), sample_weight="w", against=new)
    assert (result.comparison[["difference", "low", "high"]] == 0).all(axis=None)
    assert set(result.changes.values()) == {0}


def test_too_few_rows_give_no_interval():
    frame = rows(1)
    assert compared("amount", frame[:1]).comparison["low"].isna().all()
    one_high = pd.concat([frame[frame["is_high"]][:1], frame[~frame["is_high"]]])
    found = compared("is_high", one_high).comparison
    assert found.loc["auc"].isna().tolist() == [False, False, False, True, True]
    assert found.loc["accuracy"].notna().all()
    assert compared("is_high", one_high[1:]).comparison.loc["auc"].isna().all()
    assert np.isnan(compared("amount", frame.assign(amount=9.0)).comparison.loc["r2", "low"])


def everything(target, data):
    result = compared(target, data, sample_weight="w", by="colour")
    return result.comparison.to_csv(), result.changes, result.by.to_csv()


@pytest.mark.parametrize("target", ["label", "amount"])
def test_order_and_partitioning_change_no_bit_even_past_the_limits(target, monkeypatch):
    whole = reach(compared(target, rows(1), sample_weight="w"))
    for name, limit in {"_CELLS": 200, "_LEAST_CELLS": 200, "_SAMPLE": 150, "_OUTCOMES": 15}.items():
        monkeypatch.setattr(paired_sums, name, limit)
    monkeypatch.setattr(groups, "_SCORES", 500)
    monkeypatch.setattr(groups, "_VALUES_AT_ONCE", 1500)
    expected = everything(target, rows(1))
    with tuned(batch_rows=90, partition_rows=180):
        assert everything(target, rows(1).sample(frac=1, random_state=0)) == expected
    ratios = (reach(compared(target, rows(1), sample_weight="w")) / whole).dropna()
    assert ratios.between(0.5, 1.6).all()
    assert (ratios != 1).any() == (target == "label")
