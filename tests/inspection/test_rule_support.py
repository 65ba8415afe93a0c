"""Each rule's held-out figures are those of the rows that `apply` sends to its leaf."""

import numpy as np
import pytest
from scipy import stats

from disttree import GradientBoostingRegressor
from disttree.errors import InputError
from disttree.inspection.rule_support import support_of_rules
from tests.helpers import tables, trees

FRAME = tables.mixed_table(500, seed=1).to_pandas()


def wilson(n_hits, n_rows):
    return [n_hits / n_rows, *stats.binomtest(n_hits, n_rows).proportion_ci(method="wilson")]


@pytest.mark.filterwarnings("ignore:.*never saw")
@pytest.mark.parametrize("kind", ["cart", "id3", "c45"])
def test_rules_of_classes(kind):
    model, frame = trees.fitted(kind), FRAME.replace({"colour": {"grey": "unseen"}})
    rules, nodes = model.to_rules(frame), model.apply(frame)
    assert rules[list(model.to_rules())].equals(model.to_rules())
    assert (rules["held_out_rows"].sum() == len(frame)) == (kind == "cart")
    for rule in rules.itertuples():
        is_right = frame["label"] == rule.prediction
        n_rows, n_right = int((nodes == rule.node).sum()), int(is_right[nodes == rule.node].sum())
        assert rule.held_out_rows == n_rows
        support = [rule.held_out_support, rule.support_low, rule.support_high]
        assert support == pytest.approx(wilson(n_rows, len(frame)))
        found = [rule.held_out_confidence, rule.confidence_low, rule.confidence_high, rule.lift]
        expected = [*wilson(n_right, n_rows), n_right / n_rows / is_right.mean()] if n_rows else [np.nan] * 4
        assert found == pytest.approx(expected, nan_ok=True)


def test_rules_of_numbers():
    model = trees.fitted("variance")
    nodes = model.apply(FRAME)
    for rule in model.to_rules(FRAME).query("held_out_rows > 1").itertuples():
        values = FRAME["amount"][nodes == rule.node]
        interval = stats.ttest_1samp(values, 0).confidence_interval()
        expected = [values.mean(), *interval, values.mean() / FRAME["amount"].mean()]
        assert [rule.held_out_mean, rule.mean_low, rule.mean_high, rule.lift] == pytest.approx(expected)


def test_weights_count_by_their_effective_sample_size():
    model, z = trees.fitted("cart"), stats.norm.ppf(0.975)
    rules = model.to_rules(FRAME, None, "count")
    rule, nodes = rules.iloc[0], model.apply(FRAME)
    part = FRAME[nodes == rule["node"]]
    share = np.average(part["label"] == rule["prediction"], weights=part["count"])
    n_effective = part["count"].sum() ** 2 / (part["count"] ** 2).sum()
    assert rule["held_out_confidence"] == pytest.approx(share)
    for end in rule[["confidence_low", "confidence_high"]]:  # Wilson's ends solve this equation
        assert (share - end) ** 2 == pytest.approx(z**2 * end * (1 - end) / n_effective)
    scaled = model.to_rules(FRAME, None, FRAME["count"] * 2.0**600)
    np.testing.assert_allclose(scaled["confidence_low"], rules["confidence_low"])


def test_refusals():
    with pytest.raises(InputError, match="as `X`"):
        trees.fitted("cart").to_rules(y="label")
    booster = GradientBoostingRegressor(n_estimators=1, features=["size"]).fit(FRAME, "amount")
    with pytest.raises(InputError, match="adds to a score"):
        support_of_rules(booster.model_.members[0], FRAME, None, None, None)
