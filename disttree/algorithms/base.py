"""An algorithm is made from a dataset and the parameters of a fit."""

from abc import abstractmethod
from pkgutil import resolve_name

import numpy as np

from disttree.algorithms import ALGORITHMS, ENSEMBLES
from disttree.algorithms.constraints import directions_of, interactions_of
from disttree.algorithms.parameters import Parameters, refusal, row_count
from disttree.dataset import EncodedData
from disttree.dataset.sampling import keys_for
from disttree.errors import InputError, listed
from disttree.growth.algorithm import Algorithm
from disttree.growth.constraints import Constraints
from disttree.growth.criteria import CLASS_CRITERIA, REGRESSION_CRITERIA
from disttree.growth.splitting import LeastCostSplitter
from disttree.growth.splitting.feature_sampling import sampled
from disttree.growth.stopping import StoppingRule


class TreeAlgorithm(Algorithm):
    least_value = -np.inf  # that a side of a split may predict, in the sums' units

    @abstractmethod
    def __init__(self, dataset: EncodedData, parameters: Parameters) -> None:
        """Set `splitter` and `stopping`."""

    def _set_rules(self, splitter: LeastCostSplitter, dataset: EncodedData, parameters: Parameters) -> None:
        """Wrap the splitter in `max_features`, and stop and constrain by scikit-learn's parameters."""
        n_rows, max_leaves = dataset.plan.n_rows, parameters.max_leaf_nodes
        exponent = splitter.statistic.impurity_exponent
        with np.errstate(over="ignore"):
            min_gain = np.ldexp(float(parameters.min_impurity_decrease), -exponent)
        min_split_rows = row_count(parameters.min_samples_split, n_rows)
        # An ensemble gives each of its trees a seed.
        keys = keys_for(parameters.random_state or 0, 1, np.zeros(1))
        salt = 0 if parameters.algorithm in ENSEMBLES else int(keys[0])
        self.splitter = sampled(splitter, parameters.n_drawn(dataset.layout.n_features), salt)
        directions, interactions = directions_of(dataset, parameters), interactions_of(dataset, parameters)
        least_share = float(parameters.min_weight_fraction_leaf)
        if directions.any() or interactions or least_share or self.least_value > -np.inf:
            self.constraints = Constraints(
                directions=directions,
                values_of=splitter.values_of,
                least_value=self.least_value,
                least_share=least_share,
                interactions=interactions,
            )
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
