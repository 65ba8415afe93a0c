"""The same rows and parameters give the model that they have always given."""

import json

import pytest

from disttree._native.tuning import tuned
from tests import SAVED
from tests.helpers import tables
from tests.helpers.golden import CASES, golden_table

GOLDEN = json.loads((SAVED / "golden.json").read_text())
TABLE = golden_table()
pytestmark = [pytest.mark.every_stack, pytest.mark.filterwarnings("ignore:.*are treated as one")]


def test_every_case_has_a_fingerprint_of_its_own():
    assert GOLDEN.keys() == CASES.keys()
    assert len(set(GOLDEN.values())) == len(CASES)


@pytest.mark.parametrize("name", CASES)
def test_golden_fingerprint(name):
    assert CASES[name].fit(TABLE).fingerprint_ == GOLDEN[name]


@pytest.mark.parametrize("hand_off_rows", [0, 150])
@pytest.mark.parametrize("name", [name for name in CASES if "classes" not in name])
def test_golden_fingerprint_on_the_paths_of_large_data(name, hand_off_rows):
    """Data this small is otherwise handed off at the root, and never meets a histogram or a shuffle."""
    sizes = {"batch_rows": 500, "guide_bins": 16, "exchange_values": 4000, "in_memory_bytes": 0}
    with tuned(**sizes, hand_off_rows=hand_off_rows):
        assert CASES[name].fit(tables.shuffled(TABLE)).fingerprint_ == GOLDEN[name]
