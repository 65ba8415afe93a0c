"""The ensembles' own parameters."""

import pytest

from disttree import DisttreeError, GradientBoostingClassifier, RandomForestClassifier
from tests.helpers import tables


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (RandomForestClassifier(0), "`n_estimators` is 0"),
        (RandomForestClassifier(max_features="half"), "'sqrt'"),
        (RandomForestClassifier(max_samples=99), "the data has 20 rows"),
        (RandomForestClassifier(bootstrap=False, oob_score=True), "without `bootstrap`"),
        (GradientBoostingClassifier(loss="hinge"), "'log_loss'"),
        (GradientBoostingClassifier(n_iter_no_change=1, validation_fraction=1e-9), "holds out none"),
    ],
    ids=repr,
)
def test_bad_parameters_are_named(model, words):
    with pytest.raises(DisttreeError, match=words):
        model.fit(tables.class_table(20), "label")
