"""Every public estimator, and a fitted ensemble of each kind on strings, timestamps and nulls."""

import warnings

import pyarrow.compute as pc
import pytest

import disttree
from tests.helpers import tables
from tests.helpers.sharing import shared

ESTIMATORS = [
    getattr(disttree, name) for name in disttree.__all__ if name.endswith(("Classifier", "Regressor"))
]
KINDS = ["forest", "forest of numbers", "boosted classes", "boosted pair", "boosted numbers"]
every_kind = pytest.mark.parametrize("kind", KINDS)


def with_few_trees(estimator, count=3):
    """Under whichever name it takes their number, if it does."""
    names = {"n_estimators", "max_iter"} & set(estimator.get_params())
    return estimator.set_params(**dict.fromkeys(names, count))


@shared
def trained(kind, n_trees=6, max_depth=4):
    table = tables.mixed_table(400)
    y = (
        table["amount"]
        if "numbers" in kind
        else pc.equal(table["label"], "low")
        if "pair" in kind
        else table["label"]
    )
    family = "RandomForest" if "forest" in kind else "GradientBoosting"
    model = getattr(disttree, family + ("Regressor" if "numbers" in kind else "Classifier"))(
        n_trees, max_depth=max_depth
    )
    features = table.drop_columns(["amount", "label"])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Every tree drew|`X_val` is scored")
        if "forest" in kind:
            return model.set_params(oob_score=True).fit(features, y)
        return model.fit(features, y, X_val=features[:99], y_val=y[:99])
