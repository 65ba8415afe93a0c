"""A guess at the sample's ceiling, from the rows that files hold, never changes the bins."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from disttree import DecisionTreeRegressor
from disttree._native.tuning import tuned
from disttree.dataset.binning import profile
from disttree.dataset.binning.sample import Sample

N_ROWS = 20_000


@pytest.mark.parametrize(("n_distinct", "n_profiles"), [(N_ROWS, 1), (5000, 2), (2500, 2), (100, 1)])
def test_files_get_the_bins_of_a_table(tmp_path, monkeypatch, n_distinct, n_profiles):
    """A table gives no guess. Only the 100 rows repeat within a batch."""
    x = np.resize(np.random.default_rng(0).normal(size=n_distinct), N_ROWS)
    pq.write_table(table := pa.table({"x": x, "y": x}), tmp_path / "t.parquet")
    tree, call, tasks = DecisionTreeRegressor(max_depth=5, max_bins=32), profile.ProfileTask.__call__, []
    monkeypatch.setattr(profile, "_sample_size", lambda *_: 4096)
    expected = tree.fit(table, "y").fingerprint_
    monkeypatch.setattr(profile.ProfileTask, "__call__", lambda *given: tasks.append(0) or call(*given))
    with tuned(batch_rows=500):
        assert tree.fit(tmp_path / "t.parquet", "y").fingerprint_ == expected
    assert len(tasks) == n_profiles


@pytest.mark.parametrize(("expected_rows", "is_wrong"), [(4000, False), (40_000, True)])
def test_a_guess_in_one_task_binds_the_merged_sample(expected_rows, is_wrong):
    hashes = np.random.default_rng(0).integers(0, 2**64, (2, 2000), np.uint64)
    first, second = (pa.record_batch({"hash": each}) for each in hashes)
    guessed = Sample(500).expecting(expected_rows, hashes[0]).add(hashes[0], first)
    merged = guessed.merge(Sample(500).add(hashes[1], second)).trimmed()
    _, table, rows = merged.chosen()
    is_right = np.array_equal(np.sort(table["hash"].take(rows)), np.sort(hashes, None)[:500])
    assert merged.is_too_small() == is_wrong != is_right
