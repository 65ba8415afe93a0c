"""Newton's limits, in the units of the sums, and each node's step."""

from collections.abc import Sequence

import numpy as np

from disttree.algorithms.base import TreeAlgorithm
from disttree.algorithms.newton.in_memory.allowed import Restrictions
from disttree.algorithms.newton.in_memory.trees import grow_in_memory
from disttree.algorithms.newton.splitter import NewtonLimits, NewtonSplitter
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData, View
from disttree.growth.algorithm import NodeValues
from disttree.growth.splitting import Splits
from disttree.growth.splitting.feature_sampling import FeatureSampling
from disttree.growth.tree import GrowingTree, Skeleton
from disttree.histograms.gradients import Gradients
from disttree.model.tree import parents, sum_upward


class Newton(TreeAlgorithm):
    """It needs views whose target is the gradient and whose weight is the Hessian."""

    def __init__(
        self,
        dataset: EncodedData,
        parameters: Parameters,
        statistic: Gradients,
        *,
        least_l2: float,
        max_step: float,
        noise: float,
    ) -> None:
        """`noise` is the squared gradient for each unit of Hessian. Gains allow no step past `max_step`."""
        unit = min(1.0, dataset.plan.heaviest)  # so that scaling the weights down changes nothing
        hessians = [max(parameters.l2_regularization, least_l2 * unit), parameters.min_child_weight * unit]
        l2, min_hessian = np.ldexp(hessians, -statistic.hessian_exponent).tolist()
        self._statistic = statistic
        self._limits = NewtonLimits(
            l2=l2,
            min_hessian=min_hessian,
            min_rows=parameters.min_leaf_rows(dataset.plan.n_rows),
            noise=float(np.ldexp(noise, statistic.hessian_exponent - 2 * statistic.gradient_exponent)),
        )
        with np.errstate(over="ignore"):
            max_step = float(np.ldexp(max_step, -statistic.step_exponent))
        self._unsampled = NewtonSplitter(dataset.layout, statistic, self._limits, max_step)
        self._set_rules(self._unsampled, dataset, parameters)
        # With equal parameters and equal rules, one of these can serve in the other's place.
        self.rules = (statistic.gradient_exponent, statistic.hessian_exponent, self._limits, self.stopping)

    def whole_trees(self, dataset: EncodedData, views: Sequence[View], tree: GrowingTree) -> Splits | None:
        sampling = self.splitter if isinstance(self.splitter, FeatureSampling) else None
        restrictions = Restrictions(splitter=self._unsampled, sampling=sampling, constraints=self.constraints)
        return grow_in_memory(dataset, views, tree, restrictions, self.stopping)

    def node_values(self, skeletons: Sequence[Skeleton], dataset: EncodedData) -> list[NodeValues]:
        return list(map(self._steps, skeletons))

    def _steps(self, skeleton: Skeleton) -> NodeValues:
        statistic, n_children = self._statistic, skeleton.branching.n_children
        hessian, step = statistic.weights(skeleton.totals), self._unsampled.values_of(skeleton.totals)
        # A tree's gains are read off its impurities, so each node gets what its splits remove, by Hessian.
        removed = sum_upward(skeleton.source.gain[skeleton.nodes] * (n_children > 0), parents(n_children))
        return NodeValues(
            rows=statistic.rows(skeleton.totals),
            share=hessian / hessian[0],
            impurity=np.ldexp(removed / hessian, 2 * statistic.step_exponent),
            value=np.ldexp(step, statistic.step_exponent)[:, None],
        )
