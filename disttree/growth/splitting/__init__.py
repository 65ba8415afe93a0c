"""Find the best split in a node's data: scans, subsets and ties."""

from disttree.growth.splitting.nodes import BestCuts, OpenNodes
from disttree.growth.splitting.runs import Runs
from disttree.growth.splitting.splits import Splits, make_splits
from disttree.growth.splitting.splitter import LeastCostSplitter, Splitter
from disttree.growth.splitting.ties import Ties

__all__ = ["BestCuts", "LeastCostSplitter", "OpenNodes", "Runs", "Splits", "Splitter", "Ties", "make_splits"]
