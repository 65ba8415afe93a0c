"""Boosting's answers after each round, against models that were trained for fewer."""

import dask.dataframe as dd
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from disttree import DisttreeError
from tests.helpers import tables
from tests.helpers.offsets import OFFSET, ROWS, changed, counting
from tests.helpers.trained import trained

pytestmark = pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")  # of new categories


@pytest.mark.parametrize("kind", ["boosted classes", "boosted pair", "boosted numbers"])
def test_each_stage_is_a_shorter_fit(kind, tmp_path):
    files = tables.write_parts(ROWS, tmp_path, 3)
    for method in ["predict"] if "numbers" in kind else ["predict", "predict_proba", "decision_function"]:
        with tables.tiny_pieces(20):
            stages = list(getattr(trained(kind), f"staged_{method}")(files))
        assert len(stages) == 6
        assert_array_equal(stages[2], getattr(trained(kind, 3), method)(ROWS))
        assert_array_equal(stages[-1], getattr(trained(kind), method)(ROWS))


def test_a_link_an_offset_and_lazy_input():
    model, frame = counting(), ROWS.to_pandas()
    stages = list(model.staged_predict(frame))
    assert_array_equal(stages[0], changed(model, trees=model.model_.trees[:1]).predict(frame))
    assert_array_equal(stages[-1], model.predict(frame))
    lazy = model.staged_predict(dd.from_pandas(frame, 2))
    assert_array_equal([each.compute(scheduler="sync") for each in lazy], stages)
    assert [each.shape for each in model.staged_predict(frame[:0])] == [(0,)] * 6
    with pytest.raises(DisttreeError, match="offset"):
        model.staged_predict(frame.drop(columns=OFFSET))


def test_spark(spark, tmp_path):
    pq.write_table(ROWS, tmp_path / "rows.parquet")
    stages = list(counting(3).staged_predict(spark.read.parquet(str(tmp_path / "rows.parquet"))))
    found = [row.prediction for row in stages[1].select("prediction").collect()]
    assert_array_equal(found, list(counting(3).staged_predict(ROWS))[1])
