"""`evaluate` agrees with scikit-learn and SciPy, and gives the same bits wherever the rows are."""

import datetime as dt
import json
from functools import cache
from html import escape

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics
from sklearn.calibration import calibration_curve

import disttree
from disttree import DecisionTreeClassifier, DecisionTreeRegressor, use_engine
from disttree._native.tuning import tuned
from disttree.errors import InputError
from disttree.export.evaluation import plain
from disttree.inspection import groups
from disttree.inspection.thresholds import ThresholdGoal
from tests.helpers import tables, trees
from tests.helpers.trained import with_few_trees

RATES = ("precision", "recall", "f1")


@cache
def rows(seed):
    frame = tables.mixed_table(900, seed).to_pandas()
    frame["is_high"] = np.where(frame["label"] == "high", "yes", "no")
    return frame.assign(w=np.random.default_rng(seed).lognormal(size=len(frame)))


@cache
def fitted(target):
    estimator = DecisionTreeRegressor if target == "amount" else DecisionTreeClassifier
    return estimator(max_depth=5, features=["size", "colour"]).fit(rows(0), target)


def expected_metrics(model, frame, truth, weight):
    predicted, shares = model.predict(frame), model.predict_proba(frame)
    options, ranked = {"sample_weight": weight}, range(int(shares.shape[1] == 2), shares.shape[1])
    pairs = [(truth == model.classes_[each], shares[:, each]) for each in ranked]
    found = {
        "accuracy": metrics.accuracy_score(truth, predicted, **options),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted, **options),
        "log_loss": metrics.log_loss(truth, shares, **options),
        "auc": np.mean([metrics.roc_auc_score(*pair, **options) for pair in pairs]),
        "average_precision": np.mean([metrics.average_precision_score(*pair, **options) for pair in pairs]),
        "brier": sum(metrics.brier_score_loss(*pair, **options) for pair in pairs),
    }
    plain_average = {"average": "binary", "pos_label": "yes"} if len(pairs) == 1 else {"average": "macro"}
    averages = {"": plain_average, "_macro": {"average": "macro"}, "_weighted": {"average": "weighted"}}
    for suffix, how in averages.items():
        rates = metrics.precision_recall_fscore_support(truth, predicted, zero_division=0, **how, **options)
        found |= {name + suffix: value for name, value in zip(RATES, rates, strict=False)}
    return found


@pytest.mark.parametrize("target", ["is_high", "label"])
def test_metrics_of_classes_overall_and_by_group(target):
    model, frame = fitted(target), rows(1)
    result = model.evaluate(frame, sample_weight="w", by="colour")
    assert list(result.by.index) == ["blue", "green", "grey", "red", None]
    assert result.metrics == model.evaluate(frame, target, frame["w"].to_numpy()).metrics
    parts = [(result.metrics, frame), (result.by.iloc[-1], frame[frame["colour"].isna()])]
    for found, part in [*parts, (result.groups["red"].metrics, frame[frame["colour"] == "red"])]:
        expected = expected_metrics(model, part, part[target], part["w"])
        assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-12)
    pair, weighted = (frame[target], model.predict(frame)), {"sample_weight": frame["w"]}
    np.testing.assert_allclose(result.confusion_matrix, metrics.confusion_matrix(*pair, **weighted))
    by_class = metrics.precision_recall_fscore_support(*pair, **weighted)
    np.testing.assert_allclose(result.per_class[[*RATES, "support"]].T, by_class)
    assert list(result.per_class.index) == list(result.confusion_matrix) == list(model.classes_)


@pytest.mark.parametrize(("target", "label"), [("is_high", "no"), ("label", "mid")])
def test_curves_with_weights_are_those_of_repeated_rows(target, label):
    model, frame = fitted(target), rows(1)
    result = model.evaluate(frame, sample_weight="count", pos_label=label)
    repeated = frame.loc[frame.index.repeat(frame["count"])]
    truth = (repeated[target] == label).to_numpy()
    shares = model.predict_proba(repeated)[:, list(model.classes_).index(label)]
    false, true, thresholds = metrics.roc_curve(truth, shares, drop_intermediate=False)
    np.testing.assert_array_equal(result.roc_curve().T, [thresholds, false, true])
    precision, recall, _ = metrics.precision_recall_curve(truth, shares)
    np.testing.assert_allclose(
        result.precision_recall_curve()[["precision", "recall"]][::-1].T, [precision, recall]
    )
    bins = result.calibration_curve()
    np.testing.assert_allclose(bins[["observed", "predicted"]].T, calibration_curve(truth, shares, n_bins=10))
    # Ten copies of each row make the deciles whole, and each row stands for the rate among its ties.
    rates = pd.Series(truth).groupby(shares).transform("mean").to_numpy()[np.argsort(-shares)]
    lift = rates.repeat(10).reshape(10, -1).mean(axis=1) / truth.mean()
    np.testing.assert_allclose(result.lift()[["lift", "gain"]].T, [lift, lift.cumsum() / 10], atol=1e-12)
    if target == "is_high":
        gap = (bins["share"] * (bins["predicted"] - bins["observed"]).abs()).sum()
        assert result.metrics["calibration_error"] == pytest.approx(gap)
        assert result.metrics["ks"] == pytest.approx(ks_2samp(shares[truth], shares[~truth]).statistic)
    else:
        stacked = model.evaluate(frame, sample_weight="count").lift()
        assert stacked[stacked["class"] == label]["lift"].tolist() == result.lift()["lift"].tolist()


@pytest.mark.parametrize("goal", ["f1", "accuracy", "balanced_accuracy", "cost"])
def test_no_threshold_beats_the_best(goal):
    model, frame = fitted("is_high"), rows(1)
    truth, shares = (frame["is_high"] == "yes").to_numpy(), model.predict_proba(frame)[:, 1]

    def value(threshold):
        flags = shares >= threshold
        if goal == "cost":
            return np.average(1 * (flags & ~truth) + 5 * (truth & ~flags), weights=frame["w"])
        return getattr(metrics, f"{goal}_score")(truth, flags, sample_weight=frame["w"])

    result = model.evaluate(frame, sample_weight="w")
    best = result.best_threshold(costs=(1, 5)) if goal == "cost" else result.best_threshold(goal)
    reached = (min if goal == "cost" else max)(map(value, [np.inf, *np.unique(shares)]))
    assert [best[goal], value(best["threshold"])] == pytest.approx([reached] * 2)


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 50}])
@pytest.mark.parametrize("name", ["DecisionTree", "RandomForest", "HistGradientBoosting"])
def test_class_weights_do_not_move_the_baseline(name, class_weight, tmp_path):
    table = pa.table({"x": np.arange(100) % 7, "y": ["a"] * 25 + ["b"] * 75})
    model = with_few_trees(getattr(disttree, f"{name}Classifier")(class_weight=class_weight))
    model.fit(table, "y").save(tmp_path / "model.json")
    assert disttree.load(tmp_path / "model.json").evaluate(table).metrics["majority_baseline"] == 0.75


def test_metrics_of_numbers():
    frame = rows(1)
    booster = disttree.GradientBoostingRegressor(
        loss="quantile", alpha=0.8, n_estimators=1, features=["size"]
    )
    booster.fit(rows(0), "amount")
    for model, given, quantile in [(fitted("amount"), None, 0.5), (booster, None, 0.8), (booster, 0.1, 0.1)]:
        result = model.evaluate(frame, sample_weight="w", by=frame["count"] > 5, quantile=given)
        part = frame[frame["count"] > 5]
        pair, weighted = (part["amount"], model.predict(part)), {"sample_weight": part["w"]}
        assert result.by.loc[True, ["pinball_loss", "mse"]].tolist() == pytest.approx(
            [
                metrics.mean_pinball_loss(*pair, alpha=quantile, **weighted),
                metrics.mean_squared_error(*pair, **weighted),
            ]
        )
    assert result.confusion_matrix is result.per_class is None
    assert "quantile 0.1" in result._repr_html_()


@pytest.mark.parametrize("offset", [0, -1.5])
def test_deciles_of_numbers(offset):
    frame = rows(1).assign(amount=rows(1)["amount"] + offset)
    model = DecisionTreeRegressor(max_depth=5, features=["size", "colour"]).fit(frame[::2], "amount")
    result = model.evaluate(frame, sample_weight="count")
    repeated = frame.assign(predicted=model.predict(frame)).loc[frame.index.repeat(10 * frame["count"])]
    repeated["observed"] = repeated.groupby("predicted")["amount"].transform("mean")
    ranked = repeated.sort_values("predicted", ascending=False)[["predicted", "observed"]]
    means = ranked.to_numpy().reshape(10, -1, 2).mean(axis=1)
    np.testing.assert_allclose(result.calibration_curve()[list(ranked)], means)
    np.testing.assert_allclose(result.lift()["lift"], np.nan if offset else means[:, 1] / means[:, 1].mean())
    assert result.to_html().count("<svg") == (1 if offset else 2)


def everything(model, data, by="colour"):
    result = model.evaluate(data, sample_weight="w", by=by)
    report = plain.as_json(result, result.pos_label and ThresholdGoal.of(None, (1, 3)), True)
    return json.dumps(report, allow_nan=False), result.to_html(), model.to_rules(data, None, "w").to_csv()


@pytest.fixture
def parts(tmp_path):
    table = pa.Table.from_pandas(rows(1).sample(frac=1, random_state=0), preserve_index=False)
    return tables.write_parts(table, tmp_path / "parts", [0, 1, 300, 301, 700])


@pytest.mark.parametrize("target", ["is_high", "amount"])
def test_the_cutting_does_not_matter_even_when_curves_are_coarsened(target, parts, monkeypatch):
    model = fitted(target)
    fine = everything(model, rows(1), "count")
    monkeypatch.setattr(groups, "_SCORES", 60)
    whole = everything(model, rows(1), "count")
    monkeypatch.setattr(groups, "_VALUES_AT_ONCE", 10)
    with tuned(batch_rows=64, partition_rows=100):
        assert everything(model, parts, "count") == whole != fine


def test_a_coarsened_curve_is_exact_at_its_thresholds(monkeypatch):
    monkeypatch.setattr(groups, "_SCORES", 60)
    model, part = fitted("is_high"), rows(1).query("count == 3")
    curve = model.evaluate(rows(1), by="count").groups[3].roc_curve()
    shares = model.predict_proba(part)[part["is_high"] == "yes", 1]
    assert curve["true_positive_rate"].tolist() == [(shares >= each).mean() for each in curve["threshold"]]


@pytest.mark.parametrize("engine", ["client", "spark"])
def test_a_cluster_gives_the_same(engine, parts, request):
    model, old = (
        fitted("is_high"),
        DecisionTreeClassifier(max_depth=3, features=["count"]).fit(rows(0), "is_high"),
    )

    def compared(data):
        return plain.as_json(model.evaluate(data, sample_weight="w", by="colour", against=old), None, False)

    expected = everything(model, rows(1)), compared(rows(1))
    with use_engine(request.getfixturevalue(engine)), tuned(partition_rows=200):
        assert (everything(model, parts), compared(parts)) == expected


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (pa.array([0.0, -0.0, np.nan, None]), [0.0, None]),
        (pa.array([2**60 + 1, 2**60, None, 5]), [5, 2**60, 2**60 + 1, None]),
        (pa.array([dt.date(2024, 5, 1)] * 4), [dt.date(2024, 5, 1)]),
        (pa.DictionaryArray.from_arrays([3, 0, 1, None], ["b", None, "unused", "b"]), ["b", None]),
        (pa.nulls(4), [None]),
    ],
)
def test_groups_have_the_columns_own_values(column, values):
    table = pa.Table.from_pandas(rows(1)[:4]).append_column("group", column)
    result = fitted("label").evaluate(table, by="group")
    assert list(result.groups) == list(result.by.index) == values
    assert result.by["rows"].sum() == 4


def test_a_label_that_the_model_lacks_and_a_class_that_the_data_lacks():
    result = fitted("is_high").evaluate(rows(1)[:50].assign(is_high=["no", "new"] * 25))
    assert list(result.per_class.index) == list(result.confusion_matrix.index) == ["no", "yes", "(other)"]
    assert [result.metrics[name] for name in ("auc", "ks", "average_precision", "recall")] == [*[None] * 3, 0]
    assert result.best_threshold()["threshold"] == np.inf
    assert "nan" not in result.to_html()


@pytest.mark.parametrize(
    ("target", "call", "words"),
    [
        ("label", lambda model: model.evaluate(tables.class_table(), by="when"), "over 1,000 distinct"),
        ("label", lambda model: model.evaluate(rows(1), by="color"), "mean 'colour'"),
        ("label", lambda model: model.evaluate(rows(1), by=["colour", "count"]), "one column's name"),
        ("label", lambda model: model.evaluate(rows(1), pos_label="x"), "'high', 'low', 'mid'"),
        ("label", lambda model: model.evaluate(rows(1)).best_threshold(), "Name it in `of_class`"),
        ("is_high", lambda model: model.evaluate(rows(1)).lift("no"), "pos_label='no'"),
        ("is_high", lambda model: model.evaluate(rows(1)).best_threshold("auc"), "or give costs"),
        ("is_high", lambda model: model.evaluate(rows(1)).best_threshold(costs={"fp": 1}), "two finite"),
        ("amount", lambda model: model.evaluate(rows(1)).roc_curve(), "predicts numbers"),
        ("amount", lambda model: model.evaluate(rows(1), quantile=90), "from 0 to 1"),
    ],
)
def test_refusals(target, call, words):
    with pytest.raises(InputError, match=words):
        call(fitted(target))


def test_the_page_keeps_the_users_text_as_text(tmp_path):
    text = trees.AWKWARD[0] + trees.AWKWARD[1]
    table = pa.table({text: [text, "plain"] * 2, f"{text}!": [text, "other"] * 2})
    result = trees.awkward(text).evaluate(table, by=text)
    result.to_html(tmp_path / "page.html")
    for page in ((tmp_path / "page.html").read_text(encoding="utf-8"), result._repr_html_()):
        assert f"<h2>Evaluation of {escape(text)}!</h2>" in page
        assert [page.count(tag) for tag in ("<b>", "<img", "script>", "<svg")] == [0, 0, 0, 8]
