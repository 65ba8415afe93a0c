"""Dask clusters whose workers are threads of the test, which makes a wide one cheap."""

import logging
from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

from dask.utils import key_split
from distributed import Client, LocalCluster, SchedulerPlugin


@contextmanager
def in_process(n_workers, n_threads=2):
    """Gives a client, which is not the default one."""
    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=n_threads,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
            memory_limit="1TB",  # each worker takes the whole test process's memory for its own
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


class Ran(NamedTuple):
    step: str  # as the dashboard groups it, without "disttree_"
    worker: str
    n_inputs: int
    n_bytes: int
    spec: object


class TaskLog(SchedulerPlugin):
    """The tasks that the scheduler saw finish, and how many of each step every graph had."""

    def __init__(self, scheduler):
        self._scheduler, self.tasks, self.graphs = scheduler, [], []

    def update_graph(self, scheduler, *, tasks, **_):
        new = [key for key in tasks if scheduler.tasks[key].state != "memory"]
        self.graphs.append(Counter(map(_step, new)))

    def transition(self, key, start, finish, *_, **details):
        if (start, finish) == ("processing", "memory"):
            task = self._scheduler.tasks[key]
            self.tasks.append(
                Ran(_step(key), details["worker"], len(task.dependencies), task.nbytes, task.run_spec)
            )

    def of(self, step):
        return [task for task in self.tasks if task.step == step]


def _step(key):
    return key_split(key).removeprefix("disttree_")


@contextmanager
def logged(client):
    scheduler = client.cluster.scheduler
    scheduler.add_plugin(log := TaskLog(scheduler), name="log")
    try:
        yield log
    finally:
        scheduler.remove_plugin("log")
