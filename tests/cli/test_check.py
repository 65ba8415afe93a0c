"""`disttree check --model` as the gate of a scheduled job."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import disttree
from tests import SAVED
from tests.helpers.command import output, refusal, run
from tests.helpers.golden import golden_table
from tests.helpers.sales import in_cents, sales

(X, AMOUNT), (NEW, _) = sales(2000), sales(2000, 1)
TREE = disttree.DecisionTreeClassifier(max_depth=4)
GATE = ("--model", "model.json", "--require")


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TREE.fit(X, AMOUNT > 0).save("model.json")
    NEW.to_parquet("good.parquet")
    in_cents(NEW).to_parquet("cents.parquet")


def test_the_worst_feature_decides():
    assert "The PSI of the predictions is 0.0" in output("check", "good.parquet", *GATE, "psi<=0.2")
    outcome = run("check", "cents.parquet", *GATE, "psi<=0.2", "--json")
    report, table = json.loads(outcome.out), disttree.drift(TREE, "cents.parquet")
    assert outcome.code == 3
    assert f"does not meet psi<=0.2 (it is {table['psi'].max():.6g}) in 'price'." in outcome.err
    assert report["requirements"] == [{"require": "psi<=0.2", "value": table["psi"].max(), "met": False}]
    assert (report["worst_feature"], report["prediction_psi"]) == ("price", table.attrs["prediction_psi"])
    assert {own["name"]: {key: own[key] for key in table} for own in report["columns"]} == table.T.to_dict()
    assert run("check", "cents.parquet", "--model", "model.json").code == 0


@pytest.mark.parametrize(
    ("test", "bad"),
    [
        ("prediction_psi<=0.2", in_cents(NEW)),
        ("out_of_range_share<=0.01", in_cents(NEW)),
        ("missing_share<=0.15", NEW.assign(age=NEW["age"].mask(NEW.index < 200))),
        ("missing_rise<=0.04", NEW.assign(price=NEW["price"].mask(NEW.index < 100))),
        ("unseen_share<=0", NEW.assign(shop=NEW["shop"].mask(NEW.index < 1, "west"))),
        ("rows>=2000", NEW[1:]),
        ("psi<=0.2", in_cents(NEW)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_each_measure_passes_a_good_night_and_stops_a_bad_one(test, bad):
    bad.to_csv("bad.csv", index=False)
    NEW[:0].to_parquet("empty.parquet")
    codes = [run("check", name, *GATE, test).code for name in ("good.parquet", "bad.csv", "empty.parquet")]
    assert codes == [0, 3, 3]


def test_no_rows_are_never_passed_over():
    arguments = ("check", "good.parquet", "--where", "items > 99")
    assert "warning: The data has no rows" in run(*arguments, "--model", "model.json").err
    assert "since there are no rows" in run(*arguments, *GATE, "psi<=0.2").err


def test_an_ignored_feature_is_shown_but_not_tested():
    assert "out of range; ignored" in output("check", "cents.parquet", *GATE, "psi<=0.2", "--ignore", "price")
    everything = run("check", "good.parquet", *GATE, "psi<=0.2", "--ignore", ",".join(X))
    assert (everything.code, "names every feature" in everything.err) == (3, True)


def test_data_that_the_model_cannot_read_still_exits_with_2():
    in_cents(NEW).drop(columns="shop").to_parquet("lacking.parquet")
    outcome = run("check", "lacking.parquet", *GATE, "psi<=0.2", "--json")
    report = json.loads(outcome.out)
    assert (outcome.code, report["psi"], report["prediction_psi"]) == (2, None, None)
    assert report["columns"][0]["psi"] > 0.2


def test_a_released_model_says_what_it_lacks():
    pq.write_table(golden_table(), "golden.parquet")
    arguments = ("check", "golden.parquet", "--model", SAVED / "0.2.0/forest.model.json")
    plain = run(*arguments, "--json", "--require", "unseen_share<=0")
    assert (plain.code, json.loads(plain.out)["has_distributions"]) == (0, False)
    assert "warning: The model does not hold its training distributions" in plain.err
    for test in ("psi<=1e9", "psi>=0", "prediction_psi<=1e9"):
        outcome = run(*arguments, "--require", test)
        assert (outcome.code, "Train it again" in outcome.err.splitlines()[-1]) == (3, True)


def test_without_a_model_only_the_rows_can_be_tested():
    assert [run("check", "good.parquet", "--require", f"rows>={n}").code for n in (2000, 2001)] == [0, 3]
    assert "Add --model" in refusal("check", "good.parquet", "--require", "psi<=0.2")
    assert "Did you mean 'psi'" in refusal("check", "good.parquet", *GATE, "psy<=0.2")


def test_a_config_file_shares_its_tests_between_commands():
    Path("job.toml").write_text('require = ["auc>=0.9", "psi<=0.2"]\n')
    arguments = ("--model", "model.json", "--config", "job.toml")
    assert [run("check", name, *arguments).code for name in ("good.parquet", "cents.parquet")] == [0, 3]
