"""Run the `disttree` command in this process, through its real entry point."""

import io
import os
import re
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest

from disttree.cli import main

# Whichever test comes first gets this line.
_COMPILING = re.compile("^.*Compiling kernels.*\n", re.MULTILINE)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def run(*arguments):
    out, err, handler = io.StringIO(), io.StringIO(), signal.getsignal(signal.SIGTERM)
    with (
        patch("sys.argv", ["disttree", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    signal.signal(signal.SIGTERM, handler)
    return Outcome(ended.value.code, out.getvalue(), _COMPILING.sub("", err.getvalue()))


def output(*arguments):
    outcome = run(*arguments)
    assert outcome.code == 0, outcome.err
    return outcome.out


def refusal(*arguments):
    """The one line that a refused command ends with."""
    outcome = run(*arguments)
    assert (outcome.code, outcome.out) == (2, ""), outcome.err
    line = outcome.err.splitlines()[-1]
    assert line.startswith("error: ")
    return line


def installed(**variables):
    """An environment in which a shell finds the command."""
    return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"} | variables
