"""A kernel says what it takes: each array's dtype, and in words its shapes and what it assumes."""

import ast
import re

import pytest

from tests import ROOT

pytestmark = pytest.mark.quick

NODES = [
    (f"{path.relative_to(ROOT)}:{getattr(node, 'lineno', 0)}", node)
    for path in sorted((ROOT / "disttree").rglob("*.py"))
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Call)
]
KERNELS = [
    (place, node)
    for place, node in NODES
    if {"kernel", "inner", "inlined"} & set(map(ast.unparse, getattr(node, "decorator_list", [])))
]


def types_of(kernel):
    return set(re.findall(r"\w+", " ".join(ast.unparse(each.annotation) for each in kernel.args.args)))


def records():
    """The named tuples that kernels take, and those within them."""
    classes = {node.name: node for _, node in NODES if isinstance(node, ast.ClassDef)}
    found, names = {}, set().union(*(types_of(kernel) for _, kernel in KERNELS))
    while new := names & classes.keys() - found.keys():
        for name in new:
            found[name] = [
                ast.unparse(f.annotation) for f in classes[name].body if isinstance(f, ast.AnnAssign)
            ]
            names |= set(re.findall(r"\w+", " ".join(found[name])))
    return found


def test_each_array_has_a_dtype():
    assert len(KERNELS) > 100
    assert [place for place, kernel in KERNELS if "Array" in types_of(kernel)] == []
    assert [name for name, fields in records().items() if "Array" in " ".join(fields).split()] == []


def test_a_kernel_that_takes_arrays_describes_them():
    scalars = {"int", "float", "bool", "tuple", "np", "uint64"}
    assert [
        place for place, each in KERNELS if types_of(each) - scalars and not ast.get_docstring(each)
    ] == []


def test_records_are_built_by_keyword():
    names = records().keys()
    assert {"Runs", "Tile", "Packing"} <= names
    calls = [(place, node) for place, node in NODES if isinstance(node, ast.Call)]
    assert [place for place, call in calls if ast.unparse(call.func) in names and call.args] == []
