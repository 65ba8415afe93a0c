"""One class name means one thing."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

import disttree

pytestmark = pytest.mark.quick


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path in Path(disttree.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(f"{path}:{node.lineno}")
    assert "DecisionTreeClassifier" in places
    # MLlib's estimators have scikit-learn's names, and `disttree.spark` must keep them.
    for name in disttree.__all__:
        places[name] = [each for each in places[name] if "/spark/estimators.py:" not in each]
    assert {name: found for name, found in places.items() if len(found) > 1} == {}
