"""A fitted ensemble's predictions and explanations, against its single trees."""

import dask.dataframe as dd
import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from tests.helpers import hard_cases
from tests.helpers.trained import every_kind, trained

pytestmark = pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")  # of new categories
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
