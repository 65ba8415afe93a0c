"""An ensemble's exports, in the real engines."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from disttree import RandomForestRegressor
from tests.helpers import hard_cases, offsets
from tests.helpers.exports import assert_sql_agrees, feeds, session_of
from tests.helpers.trained import every_kind, trained

pytestmark = pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")  # of new categories
ROWS = hard_cases.mixed_rows(100)


@every_kind
def test_sql(database, kind):
    model = trained(kind, 3, 3)
    assert_sql_agrees(database, model, ROWS, ["prediction", "leaf"] + ["probabilities"] * (kind == "forest"))
    if kind in ("boosted classes", "boosted pair"):
        found = database.select(model.to_sql(database.dialect, output="probabilities"))
        assert_allclose(found, model.predict_proba(ROWS), rtol=0, atol=1e-15)


def test_sql_sums_of_more_terms_than_an_engine_nests(database):
    n_trees = {"postgresql": 1001, "spark": 120}.get(database.dialect, 450)
    assert_sql_agrees(database, trained("boosted numbers", n_trees, 1), ROWS[:20])


@every_kind
def test_onnx(kind):
    model = trained(kind)
    prediction, *shares, leaves = session_of(model).run(None, feeds(ROWS))
    assert_array_equal(prediction, model.predict(ROWS))
    assert_array_equal(leaves, model.apply(ROWS))
    assert len(shares) == ("numbers" not in kind)
    for each in shares:
        assert_allclose(each, model.predict_proba(ROWS), rtol=0, atol=1e-15 * (kind != "forest"))
    assert [len(each) for each in session_of(model).run(None, feeds(ROWS[:0]))] == [0] * (2 + len(shares))


def test_onnx_adds_many_trees_in_order_with_no_more_operators():
    X = np.random.default_rng(0).normal(size=(200, 2))
    few, many = (RandomForestRegressor(n, max_depth=3).fit(X, X.prod(axis=1)) for n in (2, 40))
    assert len(many.to_onnx().graph.node) == len(few.to_onnx().graph.node)
    assert_array_equal(session_of(many).run(None, {"x0": X[:, 0], "x1": X[:, 1]})[0], many.predict(X))


def test_sql_with_a_link_and_an_offset(database):
    counting, pair = offsets.counting(3, 3), offsets.shifted_pair(3, 3)
    rows = pa.concat_tables([offsets.ROWS, offsets.with_offsets([800.0, -800.0])])
    database.load(pa.concat_tables([rows, offsets.with_offsets([None, np.nan, np.inf, -np.inf])]))
    exact = [offsets.changed(counting, link="identity"), pair]
    parts = [model.to_sql(database.dialect) for model in (*exact, counting)]
    found = database.select(", ".join([*parts, pair.to_sql(database.dialect, output="probabilities")]))
    assert {value for row in found[-4:] for value in row} == {None}
    found = np.array(found[:-4], float)
    assert_array_equal(found[:, :2].T, [model.predict(rows) for model in exact])
    assert_allclose(found[:, 2], counting.predict(rows), rtol=1e-15)
    assert_allclose(found[:, 3:], pair.predict_proba(rows), rtol=0, atol=1e-15)


def test_onnx_with_a_link_and_an_offset():
    counting, pair = offsets.counting(), offsets.shifted_pair()
    rows = pa.concat_tables([offsets.ROWS, offsets.with_offsets([800.0, -800.0])])
    for model, rtol in ((counting, 1e-15), (offsets.changed(counting, link="identity"), 0), (pair, 0)):
        session = session_of(model)
        assert_allclose(session.run(None, feeds(rows))[0], model.predict(rows), rtol=rtol)
    assert_allclose(session.run(None, feeds(rows))[1], pair.predict_proba(rows), rtol=0, atol=1e-15)
    for faulty in (np.nan, -np.inf):
        with pytest.raises(Exception, match="the offset must be finite"):
            session.run(None, feeds(offsets.with_offsets([0.0, faulty])))


def test_report(opened):
    page = opened(trained("boosted classes"), max_nodes=12)
    first = page.inner_text("#node-branches")
    page.select_option("#picker", index=1)
    assert page.inner_text("#node-branches") != first
    assert "top of each tree" in page.inner_text("#note")
    assert page.locator("#loss polyline").count() == 2
    assert "Impurity" not in page.inner_text("#node-numbers")


def test_the_report_skips_rounds_that_have_no_loss(opened):
    history = {"train_loss": [None] * 6, "validation_loss": [None] * 4 + [2.0, 1.0]}
    page = opened(offsets.changed(offsets.counting(), history=history))
    assert len(page.get_attribute("#loss polyline", "points").split()) == 2
    assert "offset log exposure" in page.inner_text("#facts")
