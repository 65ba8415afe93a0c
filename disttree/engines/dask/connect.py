"""Start a cluster on this machine, or join one, for the length of a command."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import distributed

from disttree.engines.threads import thread_count
from disttree.errors import ClusterError, InputError, reason

CONNECT_SECONDS = 15


@contextmanager
def connected(workers: int | None, scheduler: str | None) -> Iterator[None]:
    """Make a client the active one, and turn the cluster's own failures into ClusterError."""
    with ExitStack() as stack:
        address = scheduler or stack.enter_context(local_cluster(workers or 1))
        try:
            stack.enter_context(distributed.Client(address, timeout=CONNECT_SECONDS))
        except ValueError as error:
            raise InputError(
                f"{scheduler!r} is not a scheduler's address: {reason(error)}. Write it as tcp://HOST:PORT."
            ) from error
        except OSError as error:
            raise ClusterError(
                f"Cannot reach a Dask scheduler at {scheduler} in {CONNECT_SECONDS} s. "
                "Check the address, and that the scheduler is running."
            ) from error
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # the job's own message says it once
        try:
            yield
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise ClusterError(
                f"The cluster lost the job: {reason(error)}. The workers' logs give the cause."
            ) from error


def local_cluster(workers: int) -> distributed.LocalCluster:
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=max(1, thread_count(None) // max(1, workers)),
        host="127.0.0.1",
        dashboard_address=None,
        # The scheduler serves HTTP even without a dashboard, by default on every interface.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,  # a task's error reaches the user once, through the driver
    )
