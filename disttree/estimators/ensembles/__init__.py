"""Random forests and gradient boosting. Pickles from 0.2.0 look for their classes here."""

# ruff: noqa: F401
from disttree.estimators.ensembles.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from disttree.estimators.ensembles.forest import RandomForestClassifier, RandomForestRegressor
