"""Bring each piece of a shuffle to the worker that gathers it.

Dask moves whole results, so every cut is a task, and a cut for each pair of workers would be too many. The
senders and the receivers are each split into k groups, and a relay stands between each pair of groups. A
sender cuts its pieces k ways, and a receiver gets a cut from k relays: 2k tasks a worker. There are only as
many relays as the bytes need.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

from disttree._native.tuning import tuning
from disttree.engines.calls import Call
from disttree.engines.dask.graph import Node, TaskGraph
from disttree.engines.dask.tasks import pick

Item = TypeVar("Item")
_DIRECT_CUTS = 3  # for each worker; relays would take no fewer


def needs_relays(n_senders: int, n_receivers: int) -> bool:
    return min(n_senders, n_receivers) > _DIRECT_CUTS


def direct(graph: TaskGraph, sent: Sequence[Node], wanted: Mapping[str, list[int]]) -> dict[str, list[Node]]:
    """For each worker, the results that hold the pieces of the gathers that it wants."""
    return {
        worker: [node if len(wanted) == 1 else _cut(graph, node, numbers) for node in sent]
        for worker, numbers in wanted.items()
    }


def relayed(
    graph: TaskGraph, sent: Sequence[Node], wanted: Mapping[str, list[int]], n_bytes: int
) -> dict[str, list[Node]]:
    """The same, in two stages."""
    n_relays = min(len(sent), len(wanted), max(1, -(-n_bytes // tuning().relay_bytes)))
    n_groups = math.isqrt(n_relays - 1) + 1
    arrived: dict[str, list[Node]] = {worker: [] for worker in wanted}
    for receivers in _groups(list(wanted), n_groups):
        numbers = [number for worker in receivers for number in wanted[worker]]
        for index, senders in enumerate(_groups(sent, n_groups)):
            cuts = [node if n_groups == 1 else _cut(graph, node, numbers) for node in senders]
            relay = graph.add("shuffle_relay", Call(pick, numbers), cuts, receivers[index % len(receivers)])
            for worker in receivers:
                arrived[worker].append(_cut(graph, relay, wanted[worker]))
    return arrived


def _cut(graph: TaskGraph, node: Node, numbers: list[int]) -> Node:
    return graph.add("shuffle_cut", Call(pick, numbers), [node], node.worker)


def _groups(items: Sequence[Item], n_groups: int) -> list[Sequence[Item]]:
    return [items[first::n_groups] for first in range(n_groups)]
