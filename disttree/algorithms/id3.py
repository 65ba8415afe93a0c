"""ID3: the largest information gain, with a branch for each category and one for missing values."""

from disttree._native import Int64s, kernel
from disttree.algorithms.cart import Cart, CartSplitter
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData
from disttree.growth.criteria import costs_of
from disttree.growth.splitting import BestCuts, OpenNodes
from disttree.growth.splitting.categories import sum_by_value
from disttree.growth.splitting.runs import VALUE_SHIFT, Runs
from disttree.growth.splitting.scan import Workspace


class Id3(Cart):
    criterion = "entropy"

    def make_splitter(self, dataset: EncodedData, parameters: Parameters) -> CartSplitter:
        return Id3Splitter(dataset, self.criterion, parameters.min_leaf_rows(dataset.plan.n_rows))


class Id3Splitter(CartSplitter, skips_losers=True):
    """A categorical feature has one value below its own split, so it is never tested twice on a path."""

    is_multiway = needs_gain = True

    def scan_categories(self, runs: Runs, chosen: Int64s, nodes: OpenNodes, best: BestCuts) -> None:
        _score_categories(runs, chosen, nodes, self.layout.n_codes, Workspace.of(runs, self.scoring), best)


@kernel
def _score_categories(
    runs: Runs, chosen: Int64s, nodes: OpenNodes, n_codes: Int64s, work: Workspace, best: BestCuts
) -> None:
    """Score a branch for each value of the chosen runs. `n_codes` has an entry for each feature."""
    for run in chosen:
        _, floats = sum_by_value(runs, run, nodes, work)
        if len(floats) > 1:
            best.scores[run, 0], best.cut[run] = 0.0, runs.start[run]
            for cost in costs_of(work.scoring.criterion, floats):
                best.scores[run, 0] += cost
            if runs.entries[runs.start[run]] >> VALUE_SHIFT == 0:
                best.missing_branch[run] = n_codes[runs.feature[run]] - 1
