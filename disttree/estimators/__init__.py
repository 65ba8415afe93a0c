"""scikit-learn style estimators: parameters in, a model out."""

from disttree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from disttree.estimators.loading import load

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor", "load"]
