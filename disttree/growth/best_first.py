"""Grow the best-first tree in about as many passes as it has levels.

Best-first growth would cost a pass for each split. Instead, replay it over the splits found so far, and
open at once every child that the replay reaches. When it reaches none that is unknown, it is the truth.
"""

import heapq

import numpy as np

from disttree._native import Bools, Floats, Int64s, kernel


@kernel
def replay_best_first(
    n_children: Int64s, first_child: Int64s, gain: Floats, max_leaves: int, n_roots: int
) -> tuple[Bools, Bools]:
    """Which splits are taken, and which nodes were candidates. Ties go to the earlier candidate.

    All arrays have an entry for each node of some trees, whose roots come first.
    """
    is_taken, is_reached = np.zeros(len(gain), np.bool_), np.zeros(len(gain), np.bool_)
    for root in range(n_roots):
        waiting = [(-gain[root], 0, root)]
        n_leaves, arrivals = 1, 0
        while waiting and n_leaves < max_leaves:
            node = heapq.heappop(waiting)[2]
            if n_children[node] == 0 or n_leaves + n_children[node] - 1 > max_leaves:
                continue
            is_taken[node] = True
            n_leaves += n_children[node] - 1
            for child in range(first_child[node], first_child[node] + n_children[node]):
                arrivals += 1
                is_reached[child] = n_leaves < max_leaves
                heapq.heappush(waiting, (-gain[child], arrivals, child))
    return is_taken, is_reached
