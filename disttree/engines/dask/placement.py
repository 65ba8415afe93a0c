"""Share work out among workers. `threads` gives the number of threads of each, by its address."""

import heapq
from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate, cycle, islice, pairwise
from typing import NamedTuple

_READ_TASKS_PER_THREAD = 4  # enough to balance uneven files; each task costs the scheduler milliseconds
_ITEMS_WORTH_A_TASK = 4
_ELASTIC_TASKS = 256  # an adaptive cluster grows no further than it has tasks waiting


class Share(NamedTuple):
    worker: str
    n_threads: int
    items: slice


def dealt(n_items: int, threads: Mapping[str, int]) -> dict[str, list[int]]:
    """Deal numbers to the threads, beginning with one thread of every worker."""
    seats = [worker for turn in range(max(threads.values())) for worker in threads if turn < threads[worker]]
    hands: dict[str, list[int]] = defaultdict(list)
    for number, worker in enumerate(islice(cycle(seats), n_items)):
        hands[worker].append(number)
    return dict(hands)


def reading_shares(n_items: int, threads: Mapping[str, int], is_elastic: bool, is_kept: bool) -> list[Share]:
    """The tasks of a pass over the input.

    A worker gets one task for all its threads, unless smaller ones may be worth moving: for an idle or a
    new worker to take, or for the survivors to share if what was kept is lost. Those have one thread each.
    """
    n_threads = sum(threads.values())
    per_thread = min(_READ_TASKS_PER_THREAD, max(1, n_items // n_threads // _ITEMS_WORTH_A_TASK))
    n_tasks = max(1, min(n_items, max(per_thread * n_threads, _ELASTIC_TASKS * is_elastic)))
    counts = {worker: len(hand) for worker, hand in dealt(n_tasks, threads).items()}
    if is_kept or is_elastic or per_thread > 1:
        tasks = [(worker, 1, 1) for worker, count in counts.items() for _ in range(count)]
    else:
        tasks = [(worker, threads[worker], count) for worker, count in counts.items()]
    bounds = [n_items * done // n_tasks for done in accumulate((size for *_, size in tasks), initial=0)]
    return [Share(*task[:2], slice(*own)) for task, own in zip(tasks, pairwise(bounds), strict=True)]


def levelled(owner: Mapping[str, str], threads: Mapping[str, int]) -> dict[str, str]:
    """Give keys to other workers, but only as far as that lightens the one with the most for each thread."""
    held: dict[str, list[str]] = {worker: [] for worker in threads}
    for key, worker in owner.items():
        held.setdefault(worker, []).append(key)
    loads = [(1 / n_threads, worker, 1) for worker, n_threads in threads.items()]  # with one more key
    heapq.heapify(loads)
    most = 0.0  # the least load that leaves room for every key
    for _ in range(sum(len(held[worker]) for worker in threads)):
        most, worker, count = loads[0]
        heapq.heapreplace(loads, ((count + 1) / threads[worker], worker, count + 1))
    spare = []
    for worker, n_threads in threads.items():
        while len(held[worker]) / n_threads > most:
            spare.append(held[worker].pop())
    for key in spare:
        held[min(threads, key=lambda worker: (len(held[worker]) + 1) / threads[worker])].append(key)
    return {key: worker for worker, keys in held.items() for key in keys}
