"""Rules, read back from their words alone, pick the rows that `apply` does. So does `decision_path`."""

import datetime as dt
import json
import re
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import disttree
from disttree import C45Classifier, DecisionTreeClassifier, DisttreeError, DisttreeWarning, ID3Classifier
from disttree.errors import printable
from tests.helpers import hard_cases, tables, trees

pytestmark = pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")


def read_value(word, like):
    if isinstance(like, bool):
        return {"true": True, "false": False}[word]
    if isinstance(like, str):
        return word.strip("'")
    if isinstance(like, int):  # a threshold between whole numbers need not be whole
        return Decimal(word)
    return dt.datetime.fromisoformat(word) if isinstance(like, dt.datetime) else type(like)(word)


def holds(clause, row):
    """The grammar in docs/reading.md, for names without spaces."""
    if inner := re.fullmatch(r"\((.*) or missing\)", clause):
        return row[re.search(r"(\w+) (<=|>|is|in|not) ", inner[1])[1]] is None or holds(inner[1], row)
    if found := re.fullmatch(r"(\w+) is (not )?missing", clause):
        return (row[found[1]] is None) != bool(found[2])
    if found := re.fullmatch(r"(.+) < (\w+) <= (.+)", clause):
        return holds(f"{found[2]} > {found[1]}", row) and holds(f"{found[2]} <= {found[3]}", row)
    name, test, words = re.fullmatch(r"(\w+) (<=|>|is not|is|not in|in) \{?(.*?)}?", clause).groups()
    if (value := row[name]) is None:
        return False
    if test in ("<=", ">"):
        return (value <= read_value(words, value)) == (test == "<=")
    return (value in [read_value(word, value) for word in words.split(", ")]) != ("not" in test)


def check_rules(model, probes):
    rules, nodes = model.to_rules(), model.to_frame()
    assert sorted(rules["node"]) == list(nodes["node"][nodes["feature"].isna()])
    clauses = [[] if rule == "every row" else rule.split(" and ") for rule in rules["rule"]]
    for row, end in zip(probes.to_pylist(), model.apply(probes), strict=True):
        row = {name: None if value != value else value for name, value in row.items()}
        matched = [all(holds(clause, row) for clause in each) for each in clauses]
        assert matched == list(rules["node"] == end), row


def recombined(table, n_rows=30):
    """The table's values in new combinations, with nulls in every column and a string that it never had."""
    random, columns = np.random.default_rng(0), {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        extra = [None] * (1 + len(table) // 6) + (["new"] * 5 if column.type == pa.string() else [])
        values = pa.chunked_array([*column.chunks, pa.array(extra, column.type)])
        columns[name] = values.take(random.integers(0, len(values), n_rows))
    return pa.table(columns)


ESTIMATORS = st.sampled_from(
    [DecisionTreeClassifier, ID3Classifier, lambda: C45Classifier(min_samples_leaf=1)]
)
COLUMNS = {key: values for key, values in tables.COLUMN_VALUES.items() if key != pa.float32()}


@given(table=tables.labelled_tables(columns=COLUMNS), estimator=ESTIMATORS)
def test_rules_and_paths_agree_with_apply_on_any_table(table, estimator):
    table = table.drop_columns("w").append_column("z", pa.array(np.arange(len(table)) % 2))
    model, probes = estimator().fit(table, "y"), recombined(table)
    check_rules(model, probes)
    for index, end in enumerate(model.apply(probes[:2])):
        path = model.decision_path(probes[index : index + 1])
        assert path["node"][~(path["route"] == "divided").cummax()].iloc[-1] == end


@pytest.mark.parametrize("kind", trees.KINDS)
def test_rules_agree_with_apply(kind):
    check_rules(trees.fitted(kind), recombined(tables.mixed_table(600), 120))


@pytest.mark.parametrize("kind", ["cart", "id3", "variance", "mae"])
def test_support_and_confidence_are_those_of_the_rows(kind):
    model, data = trees.fitted(kind), tables.mixed_table(600).to_pandas()
    rules, leaves = model.to_rules(), model.apply(data)
    assert rules["support"].is_monotonic_decreasing
    for rule in rules.itertuples():
        rows = data[leaves == rule.node]
        assert (rule.rows, rule.support) == (len(rows), pytest.approx(len(rows) / 600))
        if kind == "variance":
            assert rule.spread == pytest.approx(rows["amount"].std(ddof=0))
        elif kind == "mae":
            assert rule.spread == pytest.approx((rows["amount"] - rows["amount"].median()).abs().mean())
        else:
            assert rule.confidence == pytest.approx((rows["label"] == rule.prediction).mean(), nan_ok=True)


def rules_of(estimator, **columns):
    return set(estimator.fit(pa.table(columns), "y").to_rules()["rule"])


def test_tests_of_one_feature_merge():
    age, y = [18, 19, 20, 21, 35, 36, 37, 38, 39, 40], list("aaabbccccc")
    assert rules_of(ID3Classifier(), age=age, y=y) == {"age <= 20.5", "20.5 < age <= 35.5", "age > 35.5"}
    assert rules_of(DecisionTreeClassifier(), age=age[:-1], y=y[:-1]) == {
        "(age <= 20.5 or missing)",
        "20.5 < age <= 35.5",
        "age > 35.5",
    }
    assert rules_of(DecisionTreeClassifier(), x=[1, 2], y=[0, 0]) == {"every row"}
    assert rules_of(DecisionTreeClassifier(), x=[1, 2, None], y=[0, 0, 1]) == {
        "x is missing",
        "x is not missing",
    }


def test_values_cannot_pass_for_the_words_of_a_rule():
    values = ["missing", "not sure", "salt and pepper", "<rare>", None]
    assert rules_of(ID3Classifier(), x=values, y=range(5)) == {
        "x in {missing}",
        "x in {not sure}",
        "x in {salt and pepper}",
        "x is '<rare>'",
        "x is missing",
    }


def test_rare_and_numeric_categories():
    assert rules_of(ID3Classifier(max_categories=2), x=list("aaabbbcd"), y=list("pppqqqrr")) == {
        "x is a",
        "x is b",
        "x is <rare>",
    }
    prices = [Decimal("1.50"), Decimal("2.25"), Decimal("2.25")]
    assert rules_of(DecisionTreeClassifier(categorical=["x"]), x=prices, y=[0, 1, 1]) == {
        "x is 1.5",
        "(x is not 1.5 or missing)",
    }


def test_a_chain_has_short_rules_and_a_long_path():
    model = trees.chain(5000)
    assert "4320.5 < x <= 4321.5" in set(model.to_rules()["rule"])
    assert list(model.decision_path({"x": 5000})["depth"]) == list(range(5001))


@pytest.mark.parametrize("text", trees.AWKWARD)
def test_awkward_text_is_printable(text):
    model = trees.awkward(text)
    for words in (*model.to_rules()["rule"], model.decision_path({text: text})["condition"][1]):
        assert words.isprintable()
        assert words.startswith(printable(text))


def test_a_path_names_the_values_and_the_default_branches():
    table = pa.table({"age": [20, 30, 40, 40, 40], "town": list("aaaab"), "y": list("nnyyn")})
    model = DecisionTreeClassifier().fit(table, "y")
    with pytest.warns(DisttreeWarning, match="'town' has a category that training never saw"):
        path = model.decision_path({"age": 50, "town": "z"})
    assert path[["condition", "value", "route", "rows", "prediction"]].to_numpy().tolist() == [
        [None, None, None, 5, "n"],
        ["age > 35", 50, "test", 3, "y"],
        ["town is a", "z", "default", 2, "y"],
    ]


def test_the_parts_of_a_divided_row_add_up_to_its_probabilities():
    model, probes = trees.fitted("c45"), recombined(tables.class_table(600), 30)
    leaves, n_divided = model.to_rules()["node"], 0
    for index, expected in enumerate(model.predict_proba(probes)):
        path = model.decision_path(probes[index : index + 1])
        ends = path[path["node"].isin(leaves)]
        assert ends["fraction"].to_numpy() @ ends.filter(like="probability_").to_numpy() == pytest.approx(
            expected
        )
        n_divided += len(ends) > 1
    assert n_divided > 3


def test_every_form_of_one_row(tmp_path):
    model, table = trees.fitted("cart"), tables.class_table(600)[:1]
    frame = table.to_pandas()
    expected = model.decision_path(table)
    assert len(expected) == 5
    folder = tables.write_parts(table, tmp_path, 2)
    for row in (frame, frame.iloc[0], table.to_pylist()[0], folder, dd.from_pandas(frame, 1)):
        pd.testing.assert_frame_equal(model.decision_path(row), expected)
    x = np.arange(8.0).reshape(4, 2)
    assert DecisionTreeClassifier().fit(x, [0, 0, 1, 1]).decision_path(x[3])["value"][1] == 6
    assert len(DecisionTreeClassifier().fit(x, [0, 0, 0, 0]).decision_path(x[3])) == 1


def test_a_date_that_python_cannot_hold_is_given_in_words():
    table = pa.table({"x": pa.array([0, 3_000_000], pa.date32()), "y": [0, 1]})
    assert ID3Classifier().fit(table, "y").decision_path(table[1:])["value"][1] == "10183-09-21"


def test_bad_rows_are_refused():
    model, table = trees.fitted("cart"), tables.class_table(600)
    for row, message in [
        (table, "follows one row, and this data has more"),
        (table[:0], "has none"),
        ({"size": 1}, "has no column"),
        (table.to_pylist()[0] | {"size": "big"}, "'size' is string here"),
    ]:
        with pytest.raises(DisttreeError, match=message):
            model.decision_path(row=row)


@pytest.mark.parametrize("name", hard_cases.FINER)
def test_every_output_gives_the_threshold_that_predict_uses(name):
    trained_on, later, words = hard_cases.FINER[name]
    model = DecisionTreeClassifier().fit(pa.table({"x": trained_on, "y": [0, 1]}), "y")
    probes = pa.table({"x": later})
    check_rules(model, probes)
    assert set(model.to_rules()["rule"]) == {f"x <= {words}", f"(x > {words} or missing)"}
    assert f"x > {words}:" in model.to_text()
    for picture in (model.to_svg(), model.to_dot()):
        assert f"x &gt; {words}<" in picture
    assert f'"x > {words}"' in model.to_html()
    assert model.decision_path(probes[1:2])["condition"][1] == f"x <= {words}"
    threshold = model.to_frame()["threshold"][0]
    assert (pd.Timestamp(threshold) if name == "midnight" else threshold) == later[1].as_py()


def saved_without_a_note_of_weights(model, path):
    model.save(path)
    document = json.loads(path.read_text())
    document["target"].pop("is_weighted", None)
    path.write_text(json.dumps(document))
    return disttree.load(path)


WEIGHED = pa.table({"x": [0, 0, 0, 1, 1], "y": list("aabbb"), "w": [1, 1, 6, 1, 1]})


@pytest.mark.parametrize("is_older_file", [False, True])
@pytest.mark.parametrize(("class_weight", "weight"), [(None, "w"), ({"a": 1, "b": 6}, None)])
def test_a_share_of_weight_says_so(class_weight, weight, is_older_file, tmp_path):
    model = DecisionTreeClassifier(features=["x"], class_weight=class_weight).fit(WEIGHED, "y", weight)
    model = saved_without_a_note_of_weights(model, tmp_path / "model") if is_older_file else model
    assert "x <= 0.5: b (75.0% by weight, 3 rows)" in model.to_text()
    assert set(model.to_rules()["shares_of"]) == {"weight"}
    for picture in (model.to_svg(), model.to_dot(), model.to_html()):
        assert "75% by weight" in picture
        assert "Shares are of the weight" in picture


def test_weights_that_leave_no_trace_in_the_numbers_are_still_named():
    table = pa.table({"x": [0] * 4, "y": list("aabb"), "w": [1, 1, 3, 3]})
    assert "b (75.0% by weight, 4 rows)" in DecisionTreeClassifier().fit(table, "y", "w").to_text()
    assert "b (75.0% of a weight of 8)" in C45Classifier().fit(table, "y", "w").to_text()


@pytest.mark.parametrize("kind", trees.KINDS)
def test_a_share_of_rows_is_not_called_a_weight(kind):
    model = trees.fitted(kind)
    assert "weight" not in model.to_text() + model.to_dot()
    assert "shares_of" not in model.to_rules()


def test_the_shares_of_an_ensembles_trees():
    table = tables.class_table(200)
    for estimator, basis in [
        (disttree.GradientBoostingClassifier(n_estimators=1), {"Hessian"}),
        (disttree.RandomForestClassifier(n_estimators=1, class_weight="balanced"), {"weight"}),
        (disttree.RandomForestClassifier(n_estimators=1), set()),
    ]:
        tree = np.ravel(estimator.fit(table, "label").estimators_)[0]
        assert set(tree.to_rules().get("shares_of", ())) == basis
        assert set(re.findall(r"Shares are of the (\w+)", tree.to_svg())) == basis
