"""An algorithm is made from a dataset and the parameters of a fit."""

from abc import abstractmethod
from pkgutil import resolve_name

import numpy as np

from disttree.algorithms import ALGORITHMS
from disttree.algorithms.parameters import Parameters, refusal, row_count
from disttree.dataset import EncodedData
from disttree.errors import InputError, listed
from disttree.growth.algorithm import Algorithm
from disttree.growth.criteria import CLASS_CRITERIA, REGRESSION_CRITERIA
from disttree.growth.splitting import LeastCostSplitter
from disttree.growth.splitting.feature_sampling import sampled
from disttree.growth.stopping import StoppingRule


class TreeAlgorithm(Algorithm):
    @abstractmethod
    def __init__(self, dataset: EncodedData, parameters: Parameters) -> None:
        """Set `splitter` and `stopping`."""

    def _set_rules(self, splitter: LeastCostSplitter, dataset: EncodedData, parameters: Parameters) -> None:
        """Wrap the splitter in `max_features`, and stop by scikit-learn's parameters."""
        n_rows, max_leaves = dataset.plan.n_rows, parameters.max_leaf_nodes
        exponent = splitter.statistic.impurity_exponent
        with np.errstate(over="ignore"):
            min_gain = np.ldexp(float(parameters.min_impurity_decrease), -exponent)
        min_split_rows = row_count(parameters.min_samples_split, n_rows)
        self.splitter = sampled(splitter, parameters.n_drawn(dataset.layout.n_features))
        self.stopping = StoppingRule(
            max_depth=parameters.max_depth,
            min_rows=max(min_split_rows, 2 * parameters.min_leaf_rows(n_rows)),
            min_gain=float(min_gain),
            max_leaves=max_leaves and min(int(max_leaves), n_rows),
            max_nodes=parameters.max_nodes,
        )


def criteria_of(name: str, is_regression: bool) -> list[str]:
    return [*REGRESSION_CRITERIA, *ALGORITHMS[name].by_criterion] if is_regression else list(CLASS_CRITERIA)


def algorithm_class(parameters: Parameters) -> type[TreeAlgorithm]:
    """Of the one tree, or of a forest's trees. Refuses a task or a criterion that it does not have."""
    name = "cart" if parameters.algorithm == "forest" else parameters.algorithm
    entry, criteria = ALGORITHMS[name], criteria_of(name, parameters.is_regression)
    if parameters.is_regression and entry.only_classifies:
        raise InputError(f"{name} only classifies. Use cart for regression.")
    if parameters.criterion not in criteria:
        raise refusal("criterion", parameters.criterion, f"one of {listed(criteria)} for {parameters.task}")
    location = entry.by_criterion.get(parameters.criterion, entry.location)
    found: type[TreeAlgorithm] = resolve_name(f"disttree.algorithms.{location}")
    return found
