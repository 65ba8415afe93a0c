"""A kernel's key changes with all that its machine code is made from, and with nothing else."""

import re
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numba
import numpy as np
import pytest
from numba.extending import is_jitted

import disttree
from disttree._native.kernel_key import kernel_key

pytestmark = pytest.mark.quick

CONSTANTS = """
from enum import IntEnum
from typing import NamedTuple
import numpy as np
from numba.extending import intrinsic
from disttree._native import inlined, inner

SCALE, SHIFT, UNUSED = 2.0, 3, 4
TABLE = np.arange(2000, dtype=np.int64)
LANES = 5

class Side(IntEnum):
    LEFT = 6

class Pair(NamedTuple):
    low: int
    high: int = 7

class Options(NamedTuple):
    first: int
    second: int

def _emit(builder):
    return LANES

@intrinsic
def instruction(_):
    return None, lambda context, builder, signature, arguments: _emit(builder)

@inner
def deep(x, step=8):
    return x * SCALE + TABLE[x] + Pair(1).high + Side.LEFT + instruction() + helper(x - step)

@inner
def helper(x):
    return deep(x) + np.floor(x) + 9

@inner
def bystander(x):
    return x + 10
"""
KERNELS = """
import constants
from constants import helper
from disttree._native import kernel

def make(factor):
    @kernel
    def total(x, options):
        return helper(x) * factor + constants.SHIFT + options.first
    return total

total = make(11)
"""


@pytest.fixture
def key_after(monkeypatch):
    def key_after(old="", new="", folder="here"):
        assert not old or (CONSTANTS + KERNELS).count(old) == 1
        for name, source in (("constants", CONSTANTS), ("kernels", KERNELS)):
            monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
            exec(compile(source.replace(old, new), f"{folder}/{name}.py", "exec"), vars(module))
        signature = numba.typeof((1, (module.constants.Options(1, 2), 0.5))).types
        return kernel_key(module.total, signature, "a processor")

    return key_after


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 2.0, 3, 4", "= 2.5, 3, 4"),
        ("= 2.0, 3, 4", "= 2, 3, 4"),
        ("= 2.0, 3, 4", "= np.float32(2), 3, 4"),
        ("= 2.0, 3, 4", "= 2.0, 0, 4"),
        ("np.int64)", "np.int64); TABLE[1000] = 0"),
        ("np.int64", "np.uint64"),
        ("LANES = 5", "LANES = 0"),
        ("LEFT = 6", "LEFT = 0"),
        ("int = 7", "int = 0"),
        ("low: int", "lowest: int"),
        ("first: int\n    second: int", "second: int\n    first: int"),
        ("step=8", "step=0"),
        ("x - step", "x + step"),
        ("+ 9", "+ 0"),
        ("np.floor", "np.ceil"),
        ("@inner\ndef deep", "@inlined\ndef deep"),
        ("make(11)", "make(0)"),
    ],
)
def test_a_change_in_what_a_kernel_reaches_changes_its_key(key_after, old, new):
    assert key_after(old, new) != key_after()


@pytest.mark.parametrize(
    "change",
    [
        {"folder": "elsewhere"},
        {"old": "    return deep", "new": "    # A comment.\n\n    return deep"},
        {"old": "def make", "new": "def other():\n    pass\n\ndef make"},
        {"old": "= 2.0, 3, 4", "new": "= 2.0, 3, 0"},
        {"old": "x + 10", "new": "x"},
    ],
)
def test_other_changes_keep_the_key(key_after, change):
    assert key_after(**change) == key_after()


def test_a_value_of_unknown_content_gets_no_key(key_after):
    with pytest.raises(TypeError, match="cannot be part of a key"):
        key_after("LANES = 5", "LANES = object()")


def test_the_signature_the_machine_and_the_toolchain_are_in_the_key(monkeypatch):
    from disttree._native.elementary import log2

    matrix = np.zeros((4, 4))
    frozen = np.frombuffer(bytes(128)).reshape(4, 4)
    arrays = (matrix, matrix.T, matrix[::2], matrix[0], matrix.astype(np.float32), frozen)
    records = [np.zeros(1, [(name, np.int64) for name in order]) for order in ("ab", "ba")]
    keys = [kernel_key(log2, (numba.typeof(each),), "one") for each in (*arrays, *records)]
    keys += [kernel_key(log2, (), machine) for machine in ("one", "another")]
    for owner, name in ((numba, "__version__"), (np, "__version__"), (numba.config, "OPT")):
        monkeypatch.setattr(owner, name, "other")
        keys.append(kernel_key(log2, (), "one", afresh=True))
    assert len(set(keys)) == len(keys)


def test_every_kernel_of_the_package_has_a_key_of_its_own():
    root = Path(disttree.__file__).parent
    paths = [path for path in root.rglob("*.py") if re.search(rb"@(kernel|inner|inlined)", path.read_bytes())]
    names = [".".join(path.relative_to(root.parent).with_suffix("").parts) for path in paths]
    modules = [import_module(name.removesuffix(".__init__")) for name in names]
    kernels = {each for module in modules for each in vars(module).values() if is_jitted(each)}
    assert len({kernel_key(each, (), None) for each in kernels}) == len(kernels) > 100
