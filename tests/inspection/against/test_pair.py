"""Which models can be compared, and what is said of them."""

import re
from functools import cache
from html import escape

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics

from disttree import DecisionTreeClassifier, DecisionTreeRegressor, GradientBoostingRegressor
from disttree.errors import DisttreeWarning, InputError
from disttree.export.style import class_colour
from tests.helpers import tables

TRAIN, TEST = (tables.mixed_table(400, seed).to_pandas().eval("w = count + 1") for seed in (0, 1))


@cache
def tree(target, *features, without=None):
    kind = DecisionTreeRegressor if target == "amount" else DecisionTreeClassifier
    return kind(max_depth=3, features=list(features)).fit(TRAIN[TRAIN["label"] != without], target)


def test_one_reading_of_a_stream_scores_each_model_as_alone(tmp_path):
    new, old = tree("label", "size", "count"), tree("label", "colour", "when")
    old.save(tmp_path / "old.json")
    stream, options = pa.table(TEST).to_reader(100), {"sample_weight": "w", "by": "colour"}
    result = new.evaluate(stream, against=tmp_path / "old.json", **options)
    for model, found in ((new, result), (old, result.against)):
        alone = model.evaluate(TEST, **options)
        assert found.metrics == alone.metrics
        pd.testing.assert_frame_equal(found.by[alone.by.columns], alone.by, check_exact=True)
    assert (alone.against, alone.comparison, alone.changes) == (None, None, None)
    moved = abs(new.predict_proba(TEST) - old.predict_proba(TEST)).sum(axis=1) / 2
    expected = {"changed_share": new.predict(TEST) != old.predict(TEST), "mean_absolute_change": moved}
    assert result.changes == pytest.approx({k: np.average(v, weights=TEST["w"]) for k, v in expected.items()})
    red = new.evaluate(TEST[TEST["colour"] == "red"], sample_weight="w", against=old).comparison
    pd.testing.assert_frame_equal(result.groups["red"].comparison, red, check_exact=True)
    names = ["auc", "against_auc", "auc_difference", "auc_difference_low", "auc_difference_high"]
    assert list(result.by.loc["red", names]) == list(red.loc["auc"])


@pytest.mark.parametrize("tolerance", [None, 0, 0.5])
def test_a_number_changes_if_it_moves_by_more_than_the_tolerance(tolerance):
    new = tree("amount", "size")
    old = GradientBoostingRegressor(n_estimators=2, features=["size"]).fit(
        TRAIN.eval("o = w / 9"), "amount", offset="o"
    )
    frame = TEST.eval("o = w / 9")
    change, share = new.predict(frame) - old.predict(frame), 0.01 if tolerance is None else tolerance
    assert new.evaluate(frame, against=old, tolerance=tolerance).changes == pytest.approx(
        {
            "changed_share": np.mean(abs(change) > share * abs(old.predict(frame))),
            "mean_absolute_change": abs(change).mean(),
            "mean_change": change.mean(),
        }
    )


@pytest.mark.parametrize(("ours", "theirs"), [(None, "high"), ("low", None), ("low", "high")])
def test_models_of_different_classes_are_scored_over_all_of_them(ours, theirs):
    new, old = tree("label", "size", without=ours), tree("label", "size", "count", without=theirs)
    with pytest.warns(DisttreeWarning, match="model lacks the class '(high|low)'"):
        result = new.evaluate(TEST, against=old)
    assert result.changes["changed_share"] == pytest.approx(np.mean(new.predict(TEST) != old.predict(TEST)))
    for model, found in ((new, result), (old, result.against)):
        shares = pd.DataFrame(model.predict_proba(TEST), columns=model.classes_)
        shares, truth = shares.reindex(columns=["high", "low", "mid"], fill_value=0.0), TEST["label"]
        expected = {
            "auc": metrics.roc_auc_score(truth, shares, multi_class="ovr"),
            "log_loss": metrics.log_loss(truth, shares),
            "f1": metrics.f1_score(truth, model.predict(TEST), average="macro"),
            "majority_baseline": model.evaluate(TEST).metrics["majority_baseline"],
        }
        assert {name: found.metrics[name] for name in expected} == pytest.approx(expected)
    assert result.comparison.notna().all(axis=None)


def test_classes_are_matched_by_value_whatever_their_type():
    X = [[0], [1], [2]]
    flags, numbers = (DecisionTreeClassifier().fit(X, y) for y in ([False, True, True], [0, 1, 300]))
    for new, old, accuracy in ((flags, numbers, [2 / 3, 1]), (numbers, flags, [1, 2 / 3])):
        with pytest.warns(DisttreeWarning, match="lacks the class '300'"):
            result = new.evaluate(X, [0, 1, 300], against=old)
        assert list(result.comparison.loc["accuracy"][:2]) == pytest.approx(accuracy)
        assert list(result.confusion_matrix.columns) == [0, 1, 300]


def test_the_old_models_columns_are_read_in_their_trained_types(tmp_path):
    frame = pd.DataFrame({"n": [1, 2, 3, 4], "zip": ["01", "02", "01", "02"], "y": [0, 1, 0, 1]})
    new, old = (DecisionTreeClassifier(features=[name]).fit(frame, "y") for name in ("n", "zip"))
    frame.assign(zip=["1", "02", "01", "02"]).to_csv(tmp_path / "rows.csv", index=False)
    with pytest.warns(DisttreeWarning, match="'zip' has a category that the old model never saw in 1 row"):
        result = new.evaluate(tmp_path / "rows.csv", against=old)
    assert (result.unseen_categories, result.against.unseen_categories) == ({}, {"zip": 1})


def test_the_notebook_view_has_the_comparison_and_escapes_text():
    result = tree("amount", "size").evaluate(TEST, by=["<b>", "&"] * 200, against=tree("amount", "count"))
    page, (_, old, difference, low, high) = result._repr_html_(), result.comparison.loc["rmse"]
    assert f"<td>{old:.6g}</td><td>{difference:+.6g}</td><td>{low:+.6g} to {high:+.6g}</td><td>better" in page
    assert "<b>" not in page
    for words in (escape("<b>"), "Curves of both models", "Against the old model, by", "(by over 1%)"):
        assert words in page


def colours_of(result):
    keys = re.findall(r'color: (#\w+)">■</span> ([^<]+)', result.to_html())
    assert len(dict(keys)) == len(keys) > 4  # each has one meaning
    return {name: colour for colour, name in keys}


def test_a_class_keeps_its_colour_in_the_plots_and_nothing_else_takes_it():
    new, old = tree("label", "size", without="high"), tree("label", "count")
    of_classes = {name: class_colour(at) for at, name in enumerate(old.classes_)}
    assert colours_of(old.evaluate(TEST, by="colour", pos_label="mid")).items() > of_classes.items()
    assert colours_of(new.evaluate(TEST, by="colour"))["mid"] == class_colour(1)
    with pytest.warns(DisttreeWarning, match="lacks the class"):
        found = colours_of(new.evaluate(TEST, by="colour", pos_label="mid", against=old))
    assert found.pop("new model") == class_colour(1)
    assert not set(found.values()) & set(of_classes.values())
    colours_of(tree("amount", "size").evaluate(TEST, by="colour", against=tree("amount", "count")))


def test_refusals():
    new, number, X = tree("label", "size"), tree("amount", "size"), [[0, 0], [1, 1]]
    of_array = DecisionTreeClassifier().fit(X, ["a", "b"])
    unnamed = [DecisionTreeClassifier().fit(X, y) for y in (["c", "d"], [0, 1])]
    narrow = DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])
    other = DecisionTreeClassifier(max_depth=1).fit(TRAIN.rename(columns={"label": "grade"}), "grade")
    for model, data, options, words in [
        (new, TEST, {"against": number}, "predicts classes and the old one numbers"),
        (new, TEST, {"against": other}, "predicts 'label' and the old one 'grade'"),
        (new, TEST, {"against": {}}, "`against` is of type dict"),
        (new, TEST, {"against": new, "tolerance": 0.1}, "these models predict classes"),
        (number, TEST, {"tolerance": 0.1}, "Give `against` too"),
        (number, TEST, {"against": number, "tolerance": -1}, "0 or more"),
        (new, TEST[["size", "label"]], {"against": tree("label", "count")}, "a feature of the old model"),
        (new, TEST.astype({"count": str}), {"against": tree("label", "count")}, "old model cannot read"),
        (of_array, X, {"y": ["a", "b"], "against": unnamed[0]}, "share no class"),
        (of_array, X, {"y": ["a", "b"], "against": unnamed[1]}, "the old one's are"),
        (of_array, X, {"y": ["a", "b"], "against": narrow}, "the old model is expecting 1"),
    ]:
        with pytest.raises(InputError, match=words):
            model.evaluate(data, **options)
