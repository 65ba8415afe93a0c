"""Each segment's mean change is that of the two models' own answers."""

import numpy as np
import pandas as pd
import pytest

from disttree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    DisttreeWarning,
    difference_tree,
)
from tests.helpers.planted import sales

SALES = sales(600)
X, BAND = SALES[["size", "age", "shop", "hour"]], SALES["band"].to_numpy()


def classifier(y, feature):
    return DecisionTreeClassifier(max_depth=2, features=[feature]).fit(X, y)


def shares(model):
    return pd.DataFrame(model.predict_proba(X), columns=model.classes_)


def assert_means(tree, **expected):
    table = tree.segments_.set_index("node").sort_index()
    assert len(table) > 2
    for name, values in expected.items():
        means = pd.Series(np.asarray(values, float)).groupby(tree.apply(X)).mean()
        np.testing.assert_allclose(table[name], means, rtol=1e-9, atol=1e-12, err_msg=name)


def test_numbers():
    old, new = (
        DecisionTreeRegressor(max_depth=2).fit(X[[name]], SALES["amount"]) for name in ("size", "age")
    )
    was, now = old.predict(X), new.predict(X)
    tree = difference_tree(old, new, X, max_depth=2)
    assert_means(tree, mean=now - was, mean_absolute=abs(now - was), mean_old=was, mean_new=now)
    assert_means(difference_tree(old, new, X, change="absolute"), mean=abs(now - was))


def test_two_classes_follow_the_positive_one_even_if_it_is_spelled_as_a_number():
    old, new = classifier(BAND == "top", "size"), classifier((BAND == "top").astype(int), "age")
    rise = new.predict_proba(X)[:, 1] - old.predict_proba(X)[:, 1]
    assert_means(difference_tree(old, new, X), mean=rise, changed=old.predict(X) != new.predict(X))
    assert_means(difference_tree(old, new, X, of_class=0), mean=-rise)


def test_classes_are_matched_by_value():
    old, new = classifier(BAND, "size"), classifier(np.where(BAND == "low", "zero", BAND), "age")
    gaps = shares(new).sub(shares(old), fill_value=0)
    for asked, expected in [
        ({}, gaps.abs().sum(axis=1) / 2),
        ({"of_class": "low"}, gaps["low"]),
        ({"of_class": "top", "change": "absolute"}, gaps["top"].abs()),
        ({"change": "class"}, old.predict(X) != new.predict(X)),
    ]:
        with pytest.warns(
            DisttreeWarning, match="old model lacks the class 'zero'|new model lacks the class 'low'"
        ):
            assert_means(difference_tree(old, new, X, **asked), mean=expected)


@pytest.mark.parametrize(
    ("new_target", "asked", "message"),
    [
        (SALES["amount"], {}, "predicts numbers and the old one classes"),
        (SALES["visits"] > 2, {}, "classes are bool and the old one's are string"),
        (SALES["band"].str.upper(), {}, "share no class"),
        (BAND, {"change": "signed"}, "Name the class to follow"),
        (BAND, {"change": "squared"}, "must be one of"),
        (BAND, {"of_class": "high"}, "Use one of the classes"),
    ],
)
def test_what_cannot_be_compared_is_refused(new_target, asked, message):
    kind = DecisionTreeRegressor if new_target.dtype == float else DecisionTreeClassifier
    with pytest.raises(DisttreeError, match=message):
        difference_tree(classifier(BAND, "size"), kind(max_depth=1).fit(X, new_target), X, **asked)
