import pytest

import disttree
from tests.helpers import tables


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables.write_parts(tables.class_table(), "data", 3)


@pytest.fixture
def model(workspace):
    fitted = disttree.DecisionTreeClassifier(max_depth=10).fit(tables.class_table(), "label")
    fitted.save("model.json")
    return fitted


@pytest.fixture(params=["threads", "cluster"])
def engine_flags(request):
    return (
        []
        if request.param == "threads"
        else ["--scheduler", request.getfixturevalue("cluster").scheduler_address]
    )
