"""When a node is not split, whatever its best split is."""

from dataclasses import dataclass

from disttree._native import Bools, Floats, Int64s

GAIN_SLACK = 1 - 1e-12  # keeps a gain that equals the limit but for rounding


@dataclass(frozen=True)
class StoppingRule:
    max_depth: int | None = None
    min_rows: int = 2  # that a node needs to be split
    min_gain: float = 0.0  # for each unit of `total_weight`, in the units of the splitter's gains
    total_weight: float | None = None  # of the training rows; by default, the root's
    max_leaves: int | None = None  # grows the best-first tree
    max_nodes: int = 1 << 30

    def levels_left(self, depth: Int64s) -> Int64s:
        return min(self.max_depth or 1 << 62, 1 << 62) - depth

    def may_split(self, depth: Int64s, rows: Int64s) -> Bools:
        return (self.levels_left(depth) > 0) & (rows >= self.min_rows)

    def accepts(self, gain: Floats) -> Bools:
        return gain >= self.min_gain * (self.total_weight or 0.0) * GAIN_SLACK
