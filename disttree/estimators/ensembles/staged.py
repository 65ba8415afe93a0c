"""Boosting's answers after each round."""

from disttree.estimators.base import Estimator


class StagedMixin(Estimator):
    """What boosted regressors and classifiers share."""


class StagedClassifierMixin(StagedMixin):
    """What only classifiers have."""
