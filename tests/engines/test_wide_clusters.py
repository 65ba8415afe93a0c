"""On Dask, a fit's tasks grow no faster than the workers, and what they all need travels once."""

import math
import operator
import pickle
import threading
from collections import Counter
from functools import partial
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pytest
from sklearn.base import clone, is_regressor

import disttree
from disttree._native.tuning import tuned
from disttree.engines.dask.engine import DaskEngine
from tests.helpers import tables
from tests.helpers.clusters import in_process, logged
from tests.helpers.servers import until

THREADS = 2
MODELS = {
    "cart": disttree.DecisionTreeClassifier(max_depth=4),
    "exact": disttree.DecisionTreeRegressor(max_bins=None, max_leaf_nodes=3),
    "mae": disttree.DecisionTreeRegressor("mae", max_depth=1),
    "id3": disttree.ID3Classifier(max_depth=2),
    "c45": disttree.C45Classifier(max_depth=2),
    "forest": disttree.RandomForestClassifier(5, max_depth=4),
    "replicas": disttree.RandomForestClassifier(64, max_depth=1),
    "boosting": disttree.GradientBoostingRegressor(n_estimators=2, max_depth=2),
}
SMALL = {"batch_rows": 50, "exchange_values": 4096}  # so that every thread has rows to read and to gather


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Each has copies of rows, which ensembles shuffle together, and a file for each thread."""

    def written(table):
        return tables.write_parts(pa.concat_tables([table, table[:200]]), tmp_path_factory.mktemp("data"), 64)

    return (written(tables.class_table(3000)), "label"), (written(tables.number_table(3000)), "amount")


@pytest.fixture(scope="module")
def fits(inputs):
    """By model and number of workers: the fingerprint, and the log of tasks."""
    found = {}
    for n_workers in (4, 16, 32):
        with (
            in_process(n_workers, THREADS) as client,
            disttree.use_engine(client),
            tuned(**SMALL, short_passes=10**6),
        ):
            for name, model in MODELS.items():
                with logged(client) as log:
                    found[name, n_workers] = clone(model).fit(*inputs[is_regressor(model)]).fingerprint_, log
    return found


@pytest.mark.parametrize("name", MODELS)
def test_tasks_grow_no_faster_than_the_workers(name, fits, inputs):
    expected = clone(MODELS[name]).fit(*inputs[is_regressor(MODELS[name])]).fingerprint_
    tasks, dependencies = {}, {}
    for n_workers in (4, 16, 32):
        fingerprint, log = fits[name, n_workers]
        assert fingerprint == expected
        assert len({task.worker for task in log.tasks}) == n_workers
        # Reading, and what is kept, have two tasks a thread. A few gathers take a cut from every worker.
        most = dict.fromkeys(["profile", "encode", "number_copies"], 2 * THREADS)
        most |= {"shuffle_cut": 3, "progress": 10 / n_workers}
        for graph in log.graphs:
            assert {step: n for step, n in graph.items() if n > most.get(step, 1) * n_workers} == {}
        tasks[n_workers] = len(log.tasks) / n_workers
        dependencies[n_workers] = sum(task.n_inputs for task in log.tasks) / n_workers
    # Four workers send their results straight to the driver, with no tasks to merge them.
    assert max(tasks[16], tasks[32]) <= 1.2 * tasks[4]
    assert max(dependencies[16], dependencies[32]) <= 1.5 * dependencies[4]


def test_tasks_are_named_for_what_they_do(fits):
    def steps(name):
        return {task.step for task in fits[name, 16][1].tasks}

    assert steps("cart") >= {"profile", "encode", "histogram_builder", "send_rows", "grow_subtrees"}
    assert steps("forest") >= {"shuffle_cut", "shuffle_relay", "number_copies"}
    assert steps("boosting") >= {"loss_sums", "histogram_builder_merge"}
    assert steps("exact") >= {"fetch_values", "sort_and_scan"}


@pytest.fixture(scope="module")
def seven():
    with in_process(7, 3) as client:
        yield client


@pytest.fixture
def engine(seven):
    with DaskEngine(seven) as engine:
        yield engine


def cut_by_remainder(n_gathers, items):
    numbers = np.array(list(items))
    return [np.repeat(numbers[numbers % n_gathers == each], 100) for each in range(n_gathers)]


def distinct(pieces):
    values, counts = np.unique(np.concatenate(pieces), return_counts=True)
    assert (counts == 100).all()
    return values.tolist()


@pytest.mark.parametrize("n_gathers", [1, 3, 5, 50])
@pytest.mark.parametrize("relay_bytes", [1, 500_000, 1 << 30])
def test_a_shuffle_delivers_every_piece_once(engine, n_gathers, relay_bytes):
    data = engine.spread(range(2100)).keep(list)
    scatter, gathers = partial(cut_by_remainder, n_gathers), [distinct] * n_gathers
    with tuned(relay_bytes=relay_bytes):
        assert data.exchange(scatter, gathers) == [list(range(n, 2100, n_gathers)) for n in range(n_gathers)]
        assert sorted(data.regroup([(scatter, gathers)]).reduce(list, operator.add)) == list(range(2100))


def test_a_large_shuffle_is_spread_over_the_relays():
    with in_process(16, 1) as client, DaskEngine(client) as engine, tuned(relay_bytes=1):
        data = engine.spread(range(16 * 320)).keep(list)
        with logged(client) as log:
            data.exchange(partial(cut_by_remainder, 32), [distinct] * 32)
    relays = log.of("shuffle_relay")
    assert len({task.worker for task in relays}) == len(relays) == 16
    assert max(task.n_bytes for task in relays) < 1.2 * 320 * 100 * 8  # one worker's share
    assert len(log.of("shuffle_cut")) == 16 * 2 * math.sqrt(16)


_every_thread = threading.Barrier(7 * 3)


def meet(items):
    _every_thread.wait(60)
    return [sum(items)]


def test_a_pass_is_one_task_a_worker_on_all_its_threads(engine, seven):
    data = engine.spread(range(210)).keep(list)
    with logged(seven) as log:
        assert sum(data.reduce(meet, operator.add)) == sum(range(210))
    assert Counter(task.step for task in log.tasks) == {"meet": 7, "meet_merge": 1}
    assert len({task.worker for task in log.of("meet")}) == 7
    assert len(log.graphs) == 1


class Heavy:
    """Stands for a task that holds a tree."""

    n_unpacked: ClassVar[Counter] = Counter()

    def __init__(self, n_bytes):
        self.tree = bytes(n_bytes)

    def __setstate__(self, state):
        vars(self).update(state)
        self.n_unpacked[threading.get_ident()] += 1

    def __call__(self, items):
        return len(self.tree)


@pytest.mark.parametrize("n_bytes", [30_000, 1_000_000])
def test_a_task_travels_once_a_pass(engine, seven, n_bytes):
    data = engine.spread(range(210)).keep(list)
    Heavy.n_unpacked.clear()
    with logged(seven) as log:
        assert data.reduce(Heavy(n_bytes), max) == n_bytes
    assert n_bytes < len(pickle.dumps([task.spec for task in log.tasks])) < 1.5 * n_bytes
    assert Heavy.n_unpacked.total() == 7


def test_a_model_travels_once_however_many_partitions_it_scores(engine, seven):
    with logged(seven) as log:
        assert list(engine.map(Heavy(100_000), range(50))) == [100_000] * 50
    assert 100_000 < len(pickle.dumps([task.spec for task in log.tasks])) < 200_000


@pytest.mark.filterwarnings("error:Sending large graph")
def test_rows_from_the_driver_leave_in_graphs_of_a_modest_size(engine):
    blocks = [np.full(250_000, each) for each in range(7)]
    assert engine.spread(blocks).reduce(lambda own: sum(map(np.sum, own)), operator.add) == 21 * 250_000


_seen, _may_go_on, _only_once = [], threading.Event(), threading.Lock()


def fail_or_wait(items):
    for item in items:
        if _only_once.acquire(blocking=False):
            until(lambda: _seen)
            raise ValueError("the first item")
        _seen.append(item)
        _may_go_on.wait(60)


def test_the_tasks_of_a_failed_job_stop_at_their_next_item(seven):
    with pytest.raises(ValueError, match="the first item"), DaskEngine(seven) as engine:
        engine.spread(range(2100)).keep(fail_or_wait)
    _may_go_on.set()
    until(lambda: not any(worker.active_threads for worker in seven.cluster.workers.values()))
    assert 0 < len(_seen) <= 4 * 7 * 3  # of which 21 tasks at a time have 25 each
