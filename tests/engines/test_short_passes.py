"""On a few Dask workers, a long run of short passes makes no tasks, and loses none of their safety."""

import operator
import os
import signal

import pytest
from distributed import Client

from disttree import GradientBoostingClassifier, use_engine
from disttree._native.tuning import tuned
from disttree.engines.dask.connect import local_cluster
from disttree.engines.dask.engine import DaskEngine
from tests.helpers import tables
from tests.helpers.clusters import in_process, logged

pytestmark = pytest.mark.every_stack


@pytest.fixture(autouse=True)
def every_pass_is_short(monkeypatch):
    monkeypatch.setattr("disttree.engines.dask.short_passes._SHORT_SECONDS", 1e9)


@pytest.mark.parametrize(("n_workers", "are_tasks_spared"), [(2, True), (5, False)])
def test_the_model_is_that_of_threads(tmp_path, n_workers, are_tasks_spared):
    data = tables.write_parts(tables.class_table(1000), tmp_path, 10)
    model = GradientBoostingClassifier(10, max_depth=2)
    expected = model.fit(data, "label").fingerprint_
    with in_process(n_workers) as client, use_engine(client), logged(client) as log:
        assert model.fit(data, "label").fingerprint_ == expected
    assert log.of("loss_sums")
    assert (len(log.of("loss_sums")) < 11 * n_workers) == are_tasks_spared


def test_an_error_keeps_its_type():
    with in_process(2) as client, DaskEngine(client) as engine, tuned(short_passes=1):
        kept = engine.spread(range(8)).keep(list)
        assert [kept.reduce(sum, operator.add) for _ in range(3)] == [28] * 3
        with pytest.raises(ZeroDivisionError):
            kept.reduce(lambda items: sum(1 / each for each in items), operator.add)


def test_a_worker_dies_in_the_middle_of_one(tmp_path):
    def die_once(items):
        if 0 in (items := list(items)) and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return sum(items)

    with local_cluster(2) as cluster, Client(cluster) as client, DaskEngine(client) as engine:
        kept = engine.spread(range(8)).keep(list)
        with tuned(short_passes=1), logged(client) as log:
            assert [kept.reduce(sum, operator.add) for _ in range(3)] == [28] * 3
            assert len(log.of("sum")) == 2
            assert kept.reduce(die_once, operator.add) == 28
    assert (tmp_path / "died").exists()
