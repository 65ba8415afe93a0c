"""Forests and boosting give one model, however the rows arrive and wherever a fit is resumed."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_regressor

from disttree import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from disttree._native.tuning import tuned
from disttree.ensembles import scores
from disttree.ensembles import state as grove
from tests.helpers import tables
from tests.helpers.claims import claims
from tests.helpers.faults import interrupt

MODELS = [
    RandomForestClassifier(5, max_features=1, max_bins=None, class_weight="balanced", oob_score=True),
    RandomForestRegressor(
        15, max_depth=4, max_features=2, max_samples=0.5, min_impurity_decrease=1e-3, oob_score=True
    ),
    RandomForestRegressor(2, criterion="mae", max_depth=2, max_features=2, oob_score=True),
    RandomForestClassifier(2, max_leaf_nodes=5, ccp_alpha=1e-3, oob_score=True),
    GradientBoostingClassifier(4, subsample=0.6, n_iter_no_change=2, max_features=2),
    GradientBoostingRegressor(4, max_depth=9, max_bins=None, categorical=["count"], l2_regularization=2),
    GradientBoostingRegressor(3, loss="quantile", max_leaf_nodes=4),
    GradientBoostingRegressor(3, loss="huber", max_leaf_nodes=4, subsample=0.8),
    GradientBoostingClassifier(4, gradient_subsample=0.4, gradient_bits=4, n_iter_no_change=2),
    GradientBoostingRegressor(3, loss="huber", max_depth=9, subsample=0.8, gradient_subsample=0.5),
]


def repetitive(model, n_rows=600):
    """A third of the rows occur three times."""
    table, target = (
        (tables.number_table(n_rows), "amount")
        if is_regressor(model)
        else (tables.class_table(n_rows), "label")
    )
    table = table.append_column("w", [np.arange(n_rows) % 3 + 0.5])
    return pa.concat_tables([table, *[table[: n_rows // 3]] * 2]), target, "w"


@pytest.mark.filterwarnings("ignore:Every tree drew")
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_one_model_however_the_work_is_cut(model, tmp_path, cluster, monkeypatch):
    from distributed import Client

    table, *outcome = repetitive(model)
    expected = clone(model).fit(table, *outcome)
    monkeypatch.setattr(scores, "_ROUNDS_A_SNAPSHOT", 2)
    folder = tables.write_parts(tables.shuffled(table), tmp_path, 5)
    fits = []
    with tuned(
        batch_rows=150,
        hand_off_rows=0,
        guide_bins=9,
        exchange_values=900,
        block_bytes=9000,
        position_bytes=1,
        in_memory_bytes=0,
    ):
        fits.append(clone(model).fit(folder, *outcome))
    with tuned(batch_rows=200, hand_off_rows=100):
        fits.append(clone(model).set_params(memory_limit=5000, n_jobs=1).fit(folder, *outcome))
    wider = table.set_column(1, "count", table["count"].cast(pa.float32()))
    with Client(cluster), tuned(hand_off_rows=100):
        fits.append(clone(model).fit(wider, *outcome))
    assert {each.fingerprint_ for each in fits} == {expected.fingerprint_}
    assert expected.model_.history.get("oob_score") or expected.model_.history["train_loss"]
    assert [each.model_.history for each in fits] == [expected.model_.history] * 3


def test_one_model_with_an_offset_and_a_warm_start(tmp_path, cluster, monkeypatch):
    from distributed import Client

    def fitted(first, second, **options):
        model = GradientBoostingRegressor(2, loss="tweedie", subsample=0.7, max_bins=9, warm_start=True)
        model.set_params(**options).fit(first, "cost", "w", offset="log_years")
        model.set_params(n_estimators=5, n_iter_no_change=3).fit(second, "cost", "w", offset="log_years")
        return model.fingerprint_, model.model_.history

    old, new = claims(300, 0), pa.concat_tables([claims(400, 1), claims(400, 1)[:150]])
    expected, folder = fitted(old, new), tables.write_parts(tables.shuffled(new), tmp_path, 4)
    monkeypatch.setattr(scores, "_ROUNDS_A_SNAPSHOT", 2)
    with tuned(batch_rows=100, hand_off_rows=0):
        assert fitted(old, folder, memory_limit=5000, n_jobs=1) == expected
    with Client(cluster), tuned(hand_off_rows=100):
        assert fitted(old, folder) == expected


@settings(max_examples=25)
@pytest.mark.filterwarnings("ignore:.*only one class", "ignore:.*near-identical spellings")
@given(table=tables.labelled_tables(tables.NUMBERS, max_rows=25), is_boosted=st.booleans())
def test_any_small_table_in_any_order(table, is_boosted):
    model = (
        GradientBoostingRegressor(2, subsample=0.5)
        if is_boosted
        else RandomForestRegressor(2, max_features=1)
    )
    expected = model.fit(table, "y", "w").fingerprint_
    with tables.tiny_pieces(5):
        assert model.fit(tables.shuffled(table), "y", "w").fingerprint_ == expected
    assert np.isfinite(model.predict(table)).all()


@pytest.mark.parametrize(
    "model", [RandomForestClassifier(70, max_depth=2, oob_score=True), MODELS[4]], ids=repr
)
def test_a_checkpoint_resumes(model, tmp_path, monkeypatch):
    monkeypatch.setattr(grove, "_WORK_FOR_A_SAVE", 0)
    table, target, _ = repetitive(model)
    expected, model = clone(model).fit(table, target), clone(model).set_params(checkpoint=tmp_path)
    assert interrupt(model, table, target, 2)
    for n_trees in ((6, 64), (12, 70)):  # and again once it has finished
        model.fit(tables.shuffled(table), target)
        assert model.report_["resumed_after_trees"] in n_trees
        assert (model.fingerprint_, model.model_.history) == (expected.fingerprint_, expected.model_.history)
