"""A fitted ensemble's answers, files and exports, against its single trees and the real engines."""

import json

import dask.dataframe as dd
import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import disttree
from tests import command, hard_cases
from tests.test_onnx import feeds, session_of
from tests.test_report import browser, opened  # noqa: F401
from tests.test_sql import assert_agrees, database  # noqa: F401
from tests.trained import KINDS, trained

pytestmark = pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")  # of new categories
every_kind = pytest.mark.parametrize("kind", KINDS)
ROWS = hard_cases.mixed_rows(100)


@every_kind
def test_answers_are_the_sums_of_the_single_trees(kind):
    model, rows = trained(kind), hard_cases.mixed_rows(2500)
    trees, prior = model.estimators_, model.model_.prior
    assert_array_equal(model.apply(rows).T, [tree.apply(rows) for tree in trees])
    if "forest" in kind:
        method = "predict" if "numbers" in kind else "predict_proba"
        assert_array_equal(
            getattr(model, method)(rows), sum(getattr(tree, method)(rows) for tree in trees) / 6
        )
        return
    scores = np.tile(prior, (len(rows), 1))
    for index, tree in enumerate(trees):
        scores[:, index % len(prior)] += tree.predict(rows)
    assert_array_equal(
        (model.predict if "numbers" in kind else model.decision_function)(rows), scores.squeeze()
    )
    if "numbers" not in kind:
        shares = expit(np.hstack([-scores, scores])) if "pair" in kind else softmax(scores, axis=1)
        assert_allclose(model.predict_proba(rows), shares, atol=1e-15)
        assert_array_equal(model.predict(rows), model.classes_[shares.argmax(axis=1)])
    assert model.score(rows, model.predict(rows)) == 1


@every_kind
def test_explanations_add_up(kind):
    model = trained(kind)
    method = "predict" if "numbers" in kind else "predict_proba" if kind == "forest" else "decision_function"
    expected = getattr(model, method)(ROWS).reshape(len(ROWS), -1).max(axis=1)
    assert_allclose(model.explain(ROWS).sum(axis=1), expected, atol=1e-12)


def test_shapley_values_are_linear_in_the_trees():
    model = trained("boosted pair")
    expected = sum(tree.explain(ROWS) for tree in model.estimators_)
    expected["baseline"] += model.model_.prior[0]
    assert_allclose(model.explain(ROWS), expected, atol=1e-12)
    assert_allclose(model.explain(ROWS, of_class=False), -expected, atol=1e-12)


def test_lazy_answers():
    model, frame = trained("boosted classes"), ROWS.to_pandas()
    lazy = dd.from_pandas(frame, npartitions=2)
    assert list(model.apply(lazy).columns[:2]) == ["leaf_0", "leaf_1"]
    for method in (model.apply, model.decision_function, model.predict_proba):
        assert_array_equal(method(lazy).compute(scheduler="sync"), method(frame))


def test_spark_answers(spark, tmp_path):
    model = trained("boosted pair")
    pq.write_table(ROWS, tmp_path / "rows.parquet")
    frame = spark.read.parquet(str(tmp_path / "rows.parquet"))
    found = model.apply(model.decision_function(frame)).select("score", "leaf_5").collect()
    assert_array_equal(found, np.c_[model.decision_function(ROWS), model.apply(ROWS)[:, 5]])


@every_kind
def test_files_and_commands(kind, tmp_path):
    model, path, data, out = trained(kind), *(tmp_path / n for n in ("m.json", "d.parquet", "o.parquet"))
    model.save(path)
    loaded = disttree.load(path)
    assert (type(loaded), loaded.fingerprint_) == (type(model), model.fingerprint_)
    assert loaded.model_.history == model.model_.history
    pq.write_table(ROWS, data)
    command.output("predict", path, data, "--out", out)
    assert_array_equal(pq.read_table(out)["prediction"], model.predict(ROWS))
    command.output("check", data, "--model", path)
    assert "Importance" in command.output("show", path)
    assert model.estimators_[2].to_text() in command.output("show", path, "--tree", 2)
    assert ("±" in command.output("export", path, "--format", "svg", "--tree", 0)) == (kind == KINDS[1])
    assert "Add --tree" in command.refusal("export", path, "--format", "rules")
    assert "Choose from 0" in command.refusal("show", path, "--tree", 99)


@pytest.mark.parametrize(
    "damage",
    [{"trees": []}, {"prior": []}, {"prior": [0.5]}, {"algorithm": "cart"}, {"history": {"train_loss": 1}}],
)
def test_damaged_files_are_refused(damage, tmp_path):
    trained("boosted pair").save(path := tmp_path / "m.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(disttree.DisttreeError, match="damaged"):
        disttree.load(path)


@every_kind
def test_sql(database, kind):  # noqa: F811
    model = trained(kind, 3, 3)
    assert_agrees(database, model, ROWS, ["prediction", "leaf"] + ["probabilities"] * (kind == "forest"))
    if kind in ("boosted classes", "boosted pair"):
        found = database.select(model.to_sql(database.dialect, output="probabilities"))
        assert_allclose(found, model.predict_proba(ROWS), rtol=0, atol=1e-15)


def test_sql_sums_of_more_terms_than_an_engine_nests(database):  # noqa: F811
    n_trees = {"postgresql": 1001, "spark": 120}.get(database.dialect, 450)
    assert_agrees(database, trained("boosted numbers", n_trees, 1), ROWS[:20])


@every_kind
def test_onnx(kind):
    model = trained(kind)
    prediction, *shares, leaves = session_of(model).run(None, feeds(ROWS))
    assert_array_equal(prediction, model.predict(ROWS))
    assert_array_equal(leaves, model.apply(ROWS))
    for each in shares:
        assert_allclose(each, model.predict_proba(ROWS), rtol=0, atol=1e-15 * (kind != "forest"))


def test_report(opened):  # noqa: F811
    page = opened(trained("boosted classes"), max_nodes=12)
    first = page.inner_text("#node-branches")
    page.select_option("#picker", index=1)
    assert page.inner_text("#node-branches") != first
    assert "top of each tree" in page.inner_text("#note")
    assert page.locator("#loss polyline").count() == 2
    assert "Impurity" not in page.inner_text("#node-numbers")
