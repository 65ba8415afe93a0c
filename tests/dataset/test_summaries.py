"""The first pass's kernels, against NumPy."""

import hashlib

import numpy as np
import pyarrow as pa
import pytest

from disttree.dataset.binning.sample import add_columns_to_hashes
from disttree.dataset.binning.summaries import DistinctKeys

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("arrow_type", [pa.int8(), pa.int64(), pa.uint16(), pa.float32(), pa.float64()])
@pytest.mark.parametrize("absent", [[], [None]])
def test_hashes_are_splitmix_of_the_floats(arrow_type, absent):
    values = [0, 1, 5, 127, *absent]
    hashes, salt = np.zeros(len(values), np.uint64), int.from_bytes(hashlib.sha256(b"x").digest()[:8])
    assert add_columns_to_hashes(hashes, {"x": pa.array(values, arrow_type)}) == {"x": len(absent)}
    mixed = np.array(values[:4], np.float64).view(np.uint64) + np.uint64(salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    assert hashes.tolist() == mixed.tolist() + [0] * len(absent)


@pytest.mark.parametrize("n_values", [1, 200, 9000, 20_000])
def test_distinct_keys_equal_unique(n_values):
    random = np.random.default_rng(n_values)
    keys = random.choice(random.integers(-(2**63), 2**63, n_values), 50_000)
    missing = random.random(len(keys)) < 0.1
    found = DistinctKeys(10_000, keys[:0]).add(pa.array(keys, mask=missing)).keys
    assert found is None if n_values > 10_000 else np.array_equal(found, np.unique(keys[~missing]))
