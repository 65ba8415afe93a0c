"""scikit-learn style estimators: parameters in, a model out."""

from disttree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from disttree.estimators.ensembles.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from disttree.estimators.ensembles.forest import RandomForestClassifier, RandomForestRegressor
from disttree.estimators.ensembles.hist import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from disttree.estimators.information import C45Classifier, ID3Classifier
from disttree.estimators.loading import load

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "ID3Classifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "load",
]
