"""The usual jobs reach every kernel, so that `disttree compile` misses none."""

import subprocess
import sys

from tests import ROOT


def test_no_kernel_is_missed():
    """For each kernel that it names, add a job that calls it to `disttree/compiling/jobs.py`."""
    command = [sys.executable, "-m", "tests.helpers.reached"]
    missed = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert missed.split() == []
