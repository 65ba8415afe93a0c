"""Make something happen in the middle of a fit."""

import logging
import os
import signal
from contextlib import contextmanager
from pathlib import Path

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
        from disttree.binning.profile import ProfileTask
        from disttree.growth import hand_off, sorted_search
        from disttree.histograms.encode import EncodeTask
        from disttree.histograms.tasks import CountTask

        tasks = {"profile": ProfileTask, "encode": EncodeTask, "level": CountTask}
        tasks |= {"refinement": sorted_search._Scan, "sending": hand_off._Send, "hand-off": hand_off._Finish}
        for name, task in tasks.items():
            task.__call__ = self._armed(name, task.__call__)

    def _armed(self, name, call):
        def armed(task, items):
            if name != "level" or len(task.tree) > 3:
                for charge in self._folder.glob(f"{name}*"):
                    try:
                        charge.unlink()
                    except FileNotFoundError:
                        continue
                    os.kill(os.getpid(), signal.SIGKILL)
            return call(task, items)

        return armed
