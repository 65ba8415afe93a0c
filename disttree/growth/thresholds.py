"""Search an ordered feature's thresholds."""

import numpy as np

from disttree.growth.scan import Scoring, Workspace, mark_cut, present_codes, score_cuts
from disttree.jit import Array, kernel


@kernel
def search_thresholds(
    bins: Array, jobs: Array, enough: Array, scoring: Scoring, work: Workspace, best: Array, branch: Array
) -> None:
    """For each job (node, first bin, number of codes), set `best` to the least cost of a threshold.

    The search stops at the first candidate that costs at most the job's `enough`, and marks it in the
    node's row of `branch`. Candidates come by threshold, with missing values right and then left; the
    last sets the missing values against the rest.
    """
    order, missing_first = np.empty(branch.shape[1] + 1, np.int64), np.zeros(branch.shape[1] + 1, np.int64)
    costs, missing_left_costs = np.empty(branch.shape[1]), np.empty(branch.shape[1])
    for job in range(len(jobs)):
        node, start, n_codes = jobs[job, 0], jobs[job, 1], jobs[job, 2]
        own = bins[node, start : start + n_codes]
        n_present = present_codes(own, order)
        has_missing = own[0, 0] > 0
        score_cuts(own, order, n_present, scoring, work, costs)
        if has_missing:
            for index in range(1, n_present):
                missing_first[index] = order[index - 1]
            score_cuts(own, missing_first, n_present, scoring, work, missing_left_costs)
        least = np.inf
        for cut in range(n_present - 1):
            least = min(least, costs[cut])
            if least <= enough[job]:
                mark_cut(order, n_present, cut, branch[node])
                break
            if has_missing and cut < n_present - 2:
                least = min(least, missing_left_costs[cut + 1])
                if least <= enough[job]:
                    mark_cut(missing_first, n_present, cut + 1, branch[node])
                    break
        best[job] = least
