"""Make something happen in the middle of a fit."""

import logging
import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from distributed import WorkerPlugin


@contextmanager
def after_pass(name, action):
    """Act once, on the driver, when the log says that a pass is done. The test fails if it never does."""
    done = []

    class Trigger(logging.Handler):
        def emit(self, record):
            if record.getMessage().startswith(f"{name}: done") and not done:
                done.append(True)
                action()

    log, trigger = logging.getLogger("disttree"), Trigger()
    log.addHandler(trigger)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(trigger)
        log.setLevel(logging.NOTSET)
    assert done, f"there was no pass {name!r}"


class Ambush(WorkerPlugin):
    """A worker that enters one of the tasks takes the file of that name, if it is there, and is killed."""

    def __init__(self, folder):
        self._folder = Path(folder)

    def setup(self, worker):
        from disttree.dataset.binning.profile import ProfileTask
        from disttree.dataset.encode import EncodeTask
        from disttree.growth import grower
        from disttree.growth.search import hand_off, sorted_search
        from disttree.histograms.builder import HistogramBuilder

        tasks = {"profile": ProfileTask, "encode": EncodeTask, "level": HistogramBuilder}
        tasks |= {"refinement": sorted_search._SortAndScan, "sending": hand_off._SendRows}
        for name, task in tasks.items():
            task.__call__ = self._armed(name, task.__call__)
        # On a worker, only a task that was handed some nodes grows any.
        grower.TreeGrower.levels = self._armed("hand-off", grower.TreeGrower.levels)

    def _armed(self, name, call):
        def armed(task, *arguments):
            if name != "level" or len(task.tree) > 3:
                for charge in self._folder.glob(f"{name}*"):
                    try:
                        charge.unlink()
                    except FileNotFoundError:
                        continue
                    os.kill(os.getpid(), signal.SIGKILL)
            return call(task, *arguments)

        return armed


class KilledError(Exception):
    pass


def interrupt(model, data, target, n_saves, weight=None):
    """Fit until this many states are saved. Tells whether the fit had that many."""
    try:
        from disttree.training import checkpoint
    except ImportError:  # golden.py also records with 0.2.0
        from disttree.jobs import checkpoint

    save, left = checkpoint.Checkpoint.save, iter(range(n_saves - 1, -1, -1))

    def saving(*arguments, **options):
        save(*arguments, **options)
        if not next(left):
            raise KilledError

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoint.Checkpoint, "save", saving)
        try:
            model.fit(data, target, weight)
        except KilledError:
            return True
    return False
