"""A forest's out-of-bag answers and samples, row by row."""

import pickle
import warnings

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.metrics import f1_score, r2_score

import disttree
from disttree import DisttreeError, RandomForestClassifier, RandomForestRegressor
from tests.helpers import tables

pytestmark = pytest.mark.filterwarnings("ignore:Every tree drew", "ignore:Left out")

TABLE = tables.mixed_table(200)
FRAME = pa.concat_tables([TABLE, TABLE[:40], TABLE[:10]]).to_pandas()  # with copies of rows
X = FRAME.drop(columns=["label", "amount"])


def by_hand(forest, answers):
    is_out = np.array([~np.isin(range(len(answers[0])), rows) for rows in forest.estimators_samples_])
    with np.errstate(invalid="ignore"):
        return (np.einsum("tr,tr...->...r", is_out, np.array(answers)) / is_out.sum(axis=0)).T


def test_samples_are_the_rows_that_grew_each_tree_and_the_rest_are_out_of_bag():
    weight, y = np.arange(len(X)) % 4, FRAME["amount"].mask(X.index == 5)
    with tables.tiny_pieces(23):
        forest = RandomForestRegressor(5, max_depth=3, oob_score=True, max_samples=0.8).fit(X, y, weight)
    for tree, rows in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        nodes = tree.to_frame()
        assert nodes["rows"][0] == len(rows)
        assert nodes["prediction"][0] == pytest.approx(np.average(y[rows], weights=weight[rows]))
    expected = by_hand(forest, [tree.predict(X) for tree in forest.estimators_])
    np.testing.assert_allclose(forest.oob_prediction_, expected)
    is_scored = (weight > 0) & y.notna() & ~np.isnan(expected)
    assert forest.oob_score_ == pytest.approx(r2_score(y[is_scored], expected[is_scored]))


@pytest.mark.parametrize("class_weight", [None, {"low": 0, "mid": 2}], ids=str)
def test_probabilities_with_a_named_target_and_nested_features(class_weight):
    frame = X.assign(label=FRAME["label"], part=[{"n": each % 5} for each in range(len(X))])
    forest = RandomForestClassifier(4, max_depth=2, oob_score=True, class_weight=class_weight)
    forest.fit(frame, "label")
    for tree, rows in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        assert tree.to_frame()["rows"][0] == len(rows)
    expected = by_hand(forest, [tree.predict_proba(frame) for tree in forest.estimators_])
    np.testing.assert_allclose(forest.oob_decision_function_, expected)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, scipy.sparse.csr_matrix])
def test_a_callable_scores_the_rows(form):
    random = np.random.default_rng(0)
    x = random.integers(0, 9, (80, 2))
    y = np.where(x[:, 0] + 3 * random.random(80) > 7, "yes", "no")
    forest = RandomForestClassifier(15, max_depth=1, oob_score=f1_score).fit(form(x), y)
    expected = f1_score(y == "yes", forest.oob_decision_function_.argmax(axis=1))
    assert forest.oob_score_ == pickle.loads(pickle.dumps(forest)).oob_score_ == expected


def test_after_a_warm_start():
    y, forest = FRAME["amount"], RandomForestRegressor(4, max_depth=2, oob_score=True, warm_start=True)
    whole = pickle.loads(pickle.dumps(clone(forest).fit(X, y)))
    forest.set_params(n_estimators=2).fit(X, y).set_params(n_estimators=4).fit(X, y)
    np.testing.assert_array_equal(forest.oob_prediction_, whole.oob_prediction_)
    with warnings.catch_warnings(action="ignore"):
        forest.set_params(n_estimators=7).fit(X[:120], y[:120])
    is_scored = ~np.isnan(found := forest.oob_prediction_)
    assert forest.oob_score_ == pytest.approx(r2_score(y[:120][is_scored], found[is_scored]))
    assert not hasattr(forest, "estimators_samples_")


def test_rows_that_are_not_in_memory_have_only_a_score(tmp_path):
    FRAME.to_parquet(path := tmp_path / "rows.parquet")
    forest = RandomForestClassifier(2, max_depth=1, oob_score=True).fit(FRAME, "label")
    forest.save(tmp_path / "model.json")
    for each in (disttree.load(tmp_path / "model.json"), forest.fit(path, "label")):
        assert each.oob_score_ > 0
        assert not hasattr(each, "estimators_samples_")
        with pytest.raises(DisttreeError, match=r"in this process's memory.*Use `oob_score_`"):
            _ = each.oob_decision_function_
    with pytest.raises(DisttreeError, match="A callable `oob_score` needs"):
        forest.set_params(oob_score=f1_score).fit(path, "label")
    with pytest.raises(AttributeError, match="Fit it with `oob_score=True`"):
        _ = forest.set_params(oob_score=False).fit(FRAME, "label").oob_decision_function_
