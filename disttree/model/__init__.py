"""A fitted tree: its arrays, its features, routing, prediction and the file format."""

from disttree.model.codes import Codes, Encoder
from disttree.model.ensemble import Ensemble, Fitted
from disttree.model.ensemble_predictor import Predictions, Predictor, predictor_of
from disttree.model.model import Model
from disttree.model.predictor import tested_features
from disttree.model.routing import Router, default_children, missing_children
from disttree.model.schema import Feature, Target
from disttree.model.tree import J48_ZERO, NONE, Branching, Tree, sum_upward
