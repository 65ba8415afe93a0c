"""A version that is declared is a version that the tests run on."""

import re
import tomllib

from disttree._native.jit import KNOWN_NUMBAS
from tests import ROOT

STACKS = {
    path.stem: dict(re.findall(r"^([\w-]+)==(\S+)", path.read_text(), re.MULTILINE))
    for path in (ROOT / ".ci/stacks").iterdir()
}


def numbers(version):
    return (*map(int, version.split(".")), 0, 0)[:3]


def test_the_oldest_stack_has_the_lower_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = project["dependencies"] + [
        project["optional-dependencies"][name][0] for name in ("onnx", "s3", "spark")
    ]
    bounds = dict(re.match(r"([\w-]+).*?>=([\d.]+)", each).groups() for each in required)
    assert {name: numbers(each) for name, each in bounds.items()} == {
        name: numbers(each) for name, each in STACKS["oldest"].items()
    }


def test_every_known_numba_but_the_newest_has_a_stack():
    pinned = {numbers(stack["numba"])[:2] for stack in STACKS.values()}
    assert set(KNOWN_NUMBAS[:-1]) <= pinned
