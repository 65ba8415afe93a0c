"""hist-boosting: when it stops early, and what its best-first trees cost."""

import numpy as np
import pytest

from disttree import HistGradientBoostingClassifier, HistGradientBoostingRegressor, cross_validate
from disttree._native.tuning import tuned
from disttree.errors import InputError
from disttree.histograms.builder import HistogramBuilder

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(10_001, 4))
Y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + RANDOM.normal(size=len(X))


@pytest.mark.parametrize(
    ("early_stopping", "n_rows", "has_validation", "stops"),
    [
        ("auto", 10_000, False, False),
        ("auto", 10_001, False, True),
        ("auto", 200, True, True),
        (True, 200, False, True),
        (False, 10_001, False, False),
    ],
)
def test_early_stopping_decides_whether_the_patience_applies(early_stopping, n_rows, has_validation, stops):
    model = HistGradientBoostingRegressor(max_iter=4, max_leaf_nodes=3, n_iter_no_change=1, tol=0.9)
    validation = {"X_val": X[-99:], "y_val": Y[-99:]} if has_validation else {}
    model.set_params(early_stopping=early_stopping).fit(X[:n_rows], Y[:n_rows], **validation)
    assert (model.n_iter_, model.do_early_stopping_) == (1 if stops else 4, stops)
    assert (model.model_.trees[0].rows[0] < n_rows) == (stops and not has_validation)
    if not has_validation:
        assert cross_validate(model, X[:n_rows], Y[:n_rows], cv=2).get("n_estimators") == (
            1 if stops else None
        )


def test_three_classes_need_three_times_the_rows_to_stop_early():
    model, rows = HistGradientBoostingClassifier(max_iter=1, max_leaf_nodes=2), np.arange(30_001)
    found = [model.fit(rows[:n, None], rows[:n] % 3).do_early_stopping_ for n in (30_000, 30_001)]
    assert found == [False, True]


def test_a_best_first_tree_takes_about_a_pass_a_level(monkeypatch):
    passes, original = [], HistogramBuilder.__init__
    monkeypatch.setattr(HistogramBuilder, "__init__", lambda *a, **k: passes.append(original(*a, **k)))
    with tuned(in_memory_bytes=0):
        trees = HistGradientBoostingRegressor(max_iter=8, early_stopping=False).fit(X, Y).model_.trees
    assert {int(tree.is_leaf.sum()) for tree in trees} == {31}
    n_levels = sum(tree.depth.max() for tree in trees)
    assert n_levels <= len(passes) <= n_levels + 2 * len(trees) < 15 * len(trees)

    passes.clear()
    classes = np.digitize(Y, np.quantile(Y, [0.2, 0.4, 0.6, 0.8]))
    trees = HistGradientBoostingClassifier(max_iter=1, early_stopping=False).fit(X, classes).model_.trees
    assert len(trees) == 5
    assert len(passes) <= max(tree.depth.max() for tree in trees) + 2


def test_a_warm_start_keeps_the_seed_that_a_generator_gave():
    def fitted(*totals):
        model = HistGradientBoostingRegressor(warm_start=True, early_stopping=True)
        model.set_params(random_state=np.random.RandomState(0))
        return [model.set_params(max_iter=total).fit(X[:500], Y[:500]).fingerprint_ for total in totals][-1]

    assert fitted(2, 4) == fitted(4)


def test_a_rate_needs_a_count_among_the_rows_that_are_not_held_out():
    model = HistGradientBoostingRegressor(loss="poisson", early_stopping=True, validation_fraction=0.98)
    with pytest.raises(InputError, match="above 0 is held out"):
        model.fit(X[:500], np.arange(500) == 7)


def test_a_mask_of_categories_is_refused_for_files(tmp_path):
    (tmp_path / "rows.csv").write_text("y,k,z\n1,2,3\n4,5,6\n")
    with pytest.raises(InputError, match="is a mask, which only an array"):
        HistGradientBoostingRegressor(categorical_features=[False, True]).fit(tmp_path / "rows.csv", "y")
