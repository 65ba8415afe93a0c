"""The information toolkit."""

import math

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from disttree import DisttreeError, impurity

MEASURES = [impurity.entropy, impurity.gini, impurity.classification_error]
OF_TABLES = [
    impurity.conditional_entropy,
    impurity.information_gain,
    impurity.split_information,
    impurity.gain_ratio,
]
COUNTS = st.lists(st.integers(0, 1000), min_size=2, max_size=8).filter(any)
OUTLOOK = [[3, 2], [0, 4], [2, 3]]  # sunny, overcast and rainy, by no and yes


@pytest.mark.parametrize("measure", MEASURES)
@given(counts=COUNTS)
def test_zero_when_pure_and_largest_when_uniform(measure, counts):
    assert measure([0] * len(counts) + [7]) == 0
    uniform = measure([1] * len(counts))
    assert measure(counts) < uniform if len(set(counts)) > 1 else measure(counts) == pytest.approx(uniform)


@given(counts=COUNTS)
def test_the_formulas(counts):
    p = np.array(counts) / sum(counts)
    assert impurity.entropy(counts, base=math.e) == pytest.approx(scipy.stats.entropy(p))
    assert impurity.gini(p) == pytest.approx(1 - (p * p).sum())
    assert impurity.classification_error(counts) == pytest.approx(1 - p.max())


@given(p=st.floats(1e-100, 1), q=st.floats(1e-100, 1), first=COUNTS, second=COUNTS)
def test_information_adds_over_independent_events(p, q, first, second):
    assert impurity.information(p * q) == pytest.approx(impurity.information(p) + impurity.information(q))
    joint = np.outer(first, second)
    assert impurity.entropy(joint.ravel()) == pytest.approx(
        impurity.entropy(first) + impurity.entropy(second)
    )
    assert impurity.information_gain(joint) == pytest.approx(0, abs=1e-12)


def test_textbook_values():
    answers = [[1 / 4] * 4, [1 / 6, 1 / 6, 1 / 2, 1 / 6], [1 / 4, 1 / 4, 1 / 2, 0]]
    assert impurity.entropy(answers).round(2).tolist() == [2, 1.79, 1.5]
    assert impurity.information([0.5, 0.25, 1, 0]).tolist() == [1, 2, 0, np.inf]
    assert impurity.information([2, 2, 4]).tolist() == [2, 2, 1]
    assert impurity.information(0.1, base=10) == pytest.approx(1)
    assert [round(measure(OUTLOOK), 3) for measure in OF_TABLES] == [0.694, 0.247, 1.577, 0.156]
    assert impurity.information_gain(OUTLOOK, math.e) == pytest.approx(
        mutual_info_score(None, None, contingency=np.array(OUTLOOK))
    )
    assert impurity.gain_ratio([[3, 2]]) == 0


def test_numeric_targets():
    assert impurity.variance(1e12 + np.array([0, 0, 1, 1, 4, 4, 5, 5])) == 4.25
    assert impurity.variance([0.7] * 3) == impurity.mean_absolute_deviation([0.7] * 3) == 0
    assert impurity.mean_absolute_deviation([[1, 2, 9], [0, 0, 3]]).tolist() == [8 / 3, 1]


@pytest.mark.parametrize("measure", [*MEASURES, *OF_TABLES, impurity.variance, impurity.information])
def test_leading_axes_give_arrays(measure):
    stack = np.random.default_rng(0).integers(2, 9, (5, 3, 4))
    np.testing.assert_allclose(measure(stack), [measure(each) for each in stack])


@pytest.mark.parametrize("measure", [*MEASURES, *OF_TABLES, impurity.information])
@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([[1, -1]], "negative"),
        ([[]], "empty"),
        ([[0, 0]], "all zero"),
        ([[1, np.nan]], "missing"),
        ([["a"]], "numbers"),
    ],
)
def test_bad_input_is_named(measure, values, words):
    with pytest.raises(ValueError, match=words) as caught:
        measure(values)
    assert isinstance(caught.value, DisttreeError)


def test_other_bad_input():
    for call, words in [
        (lambda: impurity.variance([]), "empty"),
        (lambda: impurity.entropy([1, 1], base=1), "`base` is 1"),
        (lambda: impurity.gain_ratio([1, 2]), "table"),
        (lambda: impurity.information(-0.5), "probability"),
    ]:
        with pytest.raises(DisttreeError, match=words):
            call()
