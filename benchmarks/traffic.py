"""Count a fit's passes over the data, and the bytes of the results that reach its driver."""

import pickle
from dataclasses import dataclass
from unittest.mock import patch

from disttree.engines import ThreadEngine


@dataclass
class Traffic:
    passes: int = 0
    driver_bytes: int = 0


class _Counted:
    """A data set that tallies each operation. The results are what a cluster would send, merged."""

    def __init__(self, dataset, traffic):
        self._dataset, self._traffic = dataset, traffic
        self.parallelism, self.pass_bytes = dataset.parallelism, dataset.pass_bytes
        self.is_shared = False

    def _tallied(self, result):
        self._traffic.passes += 1
        self._traffic.driver_bytes += len(pickle.dumps(result))
        return result

    def reduce(self, *arguments):
        return self._tallied(self._dataset.reduce(*arguments))

    def exchange(self, *arguments):
        return self._tallied(self._dataset.exchange(*arguments))

    def keep(self, *arguments, **options):
        self._traffic.passes += 1
        return _Counted(self._dataset.keep(*arguments, **options), self._traffic)


def traffic_of(entrant, path):
    traffic = Traffic()

    class Engine(ThreadEngine):
        def __init__(self, n_jobs, _session):
            super().__init__(n_jobs)

        def spread(self, *arguments):
            return _Counted(super().spread(*arguments), traffic)

    with patch("disttree.dataset.dataset.choose_engine", Engine):
        entrant(path)
    return traffic
