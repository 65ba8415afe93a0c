"""The intervals agree with published tests, a plain bootstrap and numerical derivatives."""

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

OF_COUNTS = ("accuracy", "balanced_accuracy", "precision", "recall", "f1")  # and their averages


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

    slopes = (differences(target, frame, weight * (1 + 1e-5 * np.eye(n_rows))) - expected) / 1e-5
    for name, error in np.sqrt((slopes**2).sum()).items():
        low, high = found.loc[name, ["low", "high"]]
        if name.startswith(OF_COUNTS):  # drawn towards 0 by two more rows, each of which moves it by `step`
            growth = 2 * expected[name] / (low + high)
            step = (growth - 1) / 2
            assert 0.5 / n_rows < step < 12 / n_rows, name
            added = 2 * step**2 * (1 + expected[name] ** 2 / growth)
            assert reach(result)[name] * growth == pytest.approx(1.96 * np.sqrt(error**2 + added), rel=1e-4)
            continue
        assert (low + high) / 2 == pytest.approx(expected[name], abs=1e-12)
        is_by_rarer = target == "is_high" and name in ("auc", "average_precision", "ks")
        parts = [weight[frame[target]], weight[~frame[target]]] if is_by_rarer else [weight]
        n = min(each.sum() ** 2 / (each**2).sum() for each in parts)
        widened = stats.t.ppf(0.975, n - 1) * error * np.sqrt(n / (n - 1))
        assert reach(result)[name] == pytest.approx(widened, rel=1e-4, abs=1e-8), name

    draws = np.random.default_rng(0).multinomial(n_rows, np.full(n_rows, 1 / n_rows), 1500)
    ends = differences(target, frame, draws * weight).quantile([0.025, 0.975])
    for name, (low, high) in ends.items():
        room = 0.2 if name.startswith(OF_COUNTS) else 0.1  # a bootstrap lacks the two more rows
        room = 0.45 if name in ("ks", "calibration_error") else room  # a maximum, and a sum of sizes
        assert reach(result)[name] == pytest.approx((high - low) / 2, rel=room, abs=1e-12), name


def test_a_mean_has_the_interval_of_the_paired_t_test():
    frame = rows(1)[:12]
    misses = [abs(frame["amount"] - each.predict(frame)) for each in models("amount")]
    found = compared("amount", frame).comparison.loc["mae", ["low", "high"]]
    assert list(found) == pytest.approx(stats.ttest_rel(*misses).confidence_interval(), rel=1e-5)


def of_outcomes(truth, new, old, **options):
    """The evaluation of two models that make these predictions."""
    known = pd.DataFrame({"new": range(3), "old": range(3)})[: max(2, np.max(truth) + 1)]
    ours, theirs = (DecisionTreeClassifier(features=[name]).fit(known, known.index) for name in known)
    return ours.evaluate(pd.DataFrame({"new": new, "old": old}), truth, against=theirs, **options)


def bonett_price(wins, losses, n_rows):
    won, lost = (wins + 1) / (n_rows + 2), (losses + 1) / (n_rows + 2)
    half = stats.norm.ppf(0.975) * np.sqrt((won + lost - (won - lost) ** 2) / (n_rows + 2))
    return pytest.approx([max(won - lost - half, -1), min(won - lost + half, 1)], abs=1e-6)


@pytest.mark.parametrize(("wins", "losses", "ties"), [(0, 0, 9), (1, 7, 13), (6, 0, 0)])
def test_accuracy_and_recall_have_the_interval_of_bonett_and_price(wins, losses, ties):
    kinds = [(1, 1, 0), (1, 0, 1), (1, 1, 1), (0, 0, 1), (0, 0, 0)]
    truth, new, old = np.repeat(kinds, [wins, losses, ties, 2, 50], axis=0).T
    found = of_outcomes(truth, new, old).comparison[["low", "high"]]
    assert list(found.loc["accuracy"]) == bonett_price(wins + 2, losses, len(truth))
    assert list(found.loc["recall"]) == bonett_price(wins, losses, truth.sum())
    for weight in (0.01, 100.0):  # of a whole class, which recall does not depend on
        found = of_outcomes(truth, new, old, sample_weight=np.where(truth, weight, 1)).comparison
        assert list(found.loc["recall", ["low", "high"]]) == bonett_price(wins, losses, truth.sum())


@pytest.mark.parametrize(("n_classes", "rare_weight"), [(2, 1), (2, 20), (3, 1)])
def test_intervals_of_counts_cover_with_a_rare_class_and_models_that_nearly_agree(n_classes, rare_weight):
    rare, n_samples, n_rows = n_classes - 1, 100, 500
    of_rare = [(rare, rare, rare), (rare, 0, 0), (rare, rare, 0)]  # the truth, and both predictions
    kinds = np.array([*of_rare, (0, rare, rare), (0, rare, 0), (0, 0, 0), (rare - 1,) * 3])
    share = np.array([20, 14, 2, 10, 1, 653, 300]) / 1000
    weight = np.where(kinds[:, 0] == rare, rare_weight, 1)
    true = of_outcomes(*kinds.T, sample_weight=share * weight).comparison["difference"]
    drawn = np.random.default_rng(0).choice(len(kinds), n_samples * n_rows, p=share)
    found = of_outcomes(*kinds[drawn].T, sample_weight=weight[drawn], by=np.arange(len(drawn)) // n_rows).by
    for name in OF_COUNTS:
        low, difference, high = (found[f"{name}_difference{end}"] for end in ("_low", "", "_high"))
        assert ((low <= true[name]) & (true[name] <= high)).mean() >= 0.93, name
        assert difference.between(low, high).all()
        assert (high - low).mean() < 2.5 * 3.92 * difference.std(), name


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
    assert list(reach(compared("label", pd.concat([rows(1)] * 4)))) == pytest.approx(list(once / 2), rel=0.03)
    for weight in (1e-200, 3.0, 1e200):
        assert list(reach(compared("label", rows(1), sample_weight=[weight] * 500))) == pytest.approx(
            list(once)
        )


@pytest.mark.parametrize("target", OPTIONS)
def test_a_model_does_not_differ_from_itself(target):
    new, _ = models(target)
    result = new.evaluate(rows(1), sample_weight="w", against=new)
    found = result.comparison
    assert (found["difference"] == 0).all()
    assert (found["low"] == -found["high"]).all()
    assert list(found["high"] > 0) == list(found.index.str.startswith(OF_COUNTS))  # other rows might differ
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
