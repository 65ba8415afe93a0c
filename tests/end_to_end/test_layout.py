"""The tests mirror the source, and share code only through `tests/helpers` and `conftest.py`."""

import ast

import pytest

from tests import ROOT

pytestmark = pytest.mark.quick

TESTS, SOURCE = ROOT / "tests", ROOT / "disttree"
MODULES = sorted(TESTS.rglob("*.py"))


def test_each_folder_mirrors_a_package():
    folders = {path.parent.relative_to(TESTS).as_posix() for path in MODULES}
    packages = {path.parent.relative_to(SOURCE).as_posix() for path in SOURCE.rglob("__init__.py")}
    assert folders - packages == {"end_to_end", "helpers"}


def test_a_file_at_the_top_mirrors_a_module():
    tested = {path.name.removeprefix("test_") for path in TESTS.glob("test_*.py")}
    assert tested <= {path.name for path in SOURCE.glob("*.py")}


def test_helpers_and_tests_are_kept_apart():
    for path in MODULES:
        if path.stem not in ("__init__", "conftest"):
            assert path.stem.startswith("test_") != (path.parent.name == "helpers"), path


def test_nothing_imports_a_test_module():
    for path in MODULES:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [f"{getattr(node, 'module', '')}.{each.name}" for each in node.names]
                parts = [part for name in names for part in name.split(".")]
                assert not [part for part in parts if part.startswith("test_") or part == "conftest"], path
