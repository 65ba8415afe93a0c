"""All the threads of a process share one budget for histograms."""

import pytest

from disttree import DecisionTreeClassifier
from disttree._native.tuning import tuned
from disttree.engines import ThreadEngine
from disttree.histograms.builder import HistogramBuilder
from tests.helpers import tables

BUDGET = 1 << 18


@pytest.mark.parametrize(
    ("memory_bytes", "sizes"), [(8 * BUDGET, {}), (None, {"process_histogram_bytes": BUDGET})]
)
def test_more_threads_fill_no_more_histograms(memory_bytes, sizes, monkeypatch):
    table, call, filled = tables.class_table(), HistogramBuilder.__call__, []

    def measured(builder, shards):
        result = call(builder, shards)
        filled.append(result.histograms.nbytes)
        return result

    def fit(n_threads):
        filled.clear()
        model = DecisionTreeClassifier(max_depth=7, n_jobs=n_threads).fit(table, "label")
        return model.fingerprint_, n_threads * max(filled)

    monkeypatch.setattr(HistogramBuilder, "__call__", measured)
    with tuned(hand_off_rows=0):
        expected, unbounded = fit(8)
        monkeypatch.setattr(ThreadEngine, "memory_bytes", memory_bytes)
        with tuned(**sizes):
            fingerprints, totals = zip(fit(2), fit(8), strict=True)
    assert set(fingerprints) == {expected}
    assert max(totals) <= BUDGET < unbounded
