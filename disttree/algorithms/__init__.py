"""The tree algorithms by name. `disttree --help` reads the names, so each class is imported on demand."""

from collections.abc import Mapping
from typing import NamedTuple


class Registered(NamedTuple):
    location: str  # of a `TreeAlgorithm`, in this package
    like: str = ""  # an algorithm whose parameters it takes too
    only_classifies: bool = False
    by_criterion: Mapping[str, str] = {}  # criteria that need a class of their own


MEDIAN_CRITERIA = ("absolute_error", "mae")
_OWN_CLASSES = dict.fromkeys(MEDIAN_CRITERIA, "mae.algorithm:Mae") | {"poisson": "poisson:PoissonCart"}
ALGORITHMS = {
    "cart": Registered("cart:Cart", by_criterion=_OWN_CLASSES),
    "id3": Registered("id3:Id3", only_classifies=True),
    "c45": Registered("c45.algorithm:C45", only_classifies=True),
}
BOOSTERS = ("boosting", "hist-boosting")  # one booster, under two sets of defaults
ENSEMBLES = ("forest", *BOOSTERS)
