"""Worker processes are killed, added and misconfigured. A fit ends with the same tree, or says why not."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

import dask
import pyarrow as pa
import pytest
from distributed import Client, get_task_stream

from disttree import (
    Dataset,
    DecisionTreeClassifier,
    DisttreeError,
    GradientBoostingClassifier,
    RandomForestClassifier,
    cross_validate,
)
from disttree._native.tuning import tuned
from disttree.engines.dask import connect
from disttree.ensembles import scores
from tests.helpers import tables
from tests.helpers.command import run
from tests.helpers.faults import Ambush, after_pass
from tests.helpers.servers import Workers, free_ports, until

TABLE = tables.class_table(20_000)


def fit(data, **parameters):
    with tuned(hand_off_rows=300, large_node_bytes=0, batch_rows=1000):
        return (
            DecisionTreeClassifier(max_bins=None, max_depth=9, **parameters).fit(data, "label").fingerprint_
        )


@pytest.fixture(scope="module")
def expected():
    return fit(TABLE)


@pytest.fixture(scope="module")
def data(tmp_path_factory, expected):
    return tables.write_parts(TABLE, tmp_path_factory.mktemp("data"), 12)


@pytest.fixture
def empty_client(data):
    with connect.local_cluster(0) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def workers(empty_client, tmp_path):
    yield (pool := Workers(empty_client, tmp_path))
    pool.kill()


@contextmanager
def replacing_the_dead(workers):
    is_over = threading.Event()

    def replace():
        while not is_over.wait(0.1):
            for name in [name for name, process in workers.running.items() if process.poll() is not None]:
                workers.kill([name])
                workers.start()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(replace)
        try:
            yield
        finally:
            is_over.set()


@pytest.mark.parametrize("memory_limit", [None, "20kB"], ids=["in memory", "spilled"])
def test_a_worker_dies_in_every_pass(empty_client, workers, data, expected, tmp_path, memory_limit):
    charges = [
        tmp_path / name for name in ("profile", "encode", "level", "refinement", "sending", "hand-off")
    ]
    for charge in charges:
        charge.touch()
    empty_client.register_plugin(Ambush(tmp_path))
    workers.keep_up(2)
    with replacing_the_dead(workers):
        assert fit(data, memory_limit=memory_limit) == expected
    assert [charge.name for charge in charges if charge.exists()] == []


def test_a_task_outlives_more_deaths_than_dask_allows(empty_client, workers, data, expected, tmp_path):
    for index in range(5):
        (tmp_path / f"encode-{index}").touch()
    empty_client.register_plugin(Ambush(tmp_path))
    workers.keep_up(1)
    with replacing_the_dead(workers):
        assert fit(data) == expected
    assert not list(tmp_path.glob("encode*"))


def test_all_workers_die_while_new_ones_join(workers, data, expected):
    workers.keep_up(2)
    with after_pass("level 3", lambda: (workers.kill(), workers.start(), workers.start())):
        assert fit(data) == expected


def test_a_dataset_is_rebuilt_in_part_and_its_folds_score_the_same(empty_client, workers, data):
    tree = DecisionTreeClassifier(max_depth=4)
    workers.keep_up(2)
    with Dataset(data, "label") as kept:
        before = cross_validate(tree, kept, scoring="auc")["test_score"]
        held = {address: set(keys) for address, keys in empty_client.has_what().items()}
        workers.kill(list(workers.running)[:1])
        with get_task_stream(empty_client) as tasks:
            assert cross_validate(tree, kept, scoring="auc")["test_score"].tolist() == before.tolist()
        (survivor,) = empty_client.has_what()
    run_again = {task["key"] for task in tasks.data} & set().union(*held.values())
    assert run_again
    assert held[survivor]
    assert not run_again & held[survivor]


def test_a_worker_that_joins_gets_work(empty_client, workers, data, expected):
    workers.keep_up(1)
    with after_pass("level 2", lambda: workers.keep_up(2)), get_task_stream(empty_client) as tasks:
        assert fit(data) == expected
    assert len({task["worker"] for task in tasks.data}) == 2


def test_a_cluster_without_workers_is_given_up(workers, data):
    with dask.config.set({"disttree.worker-timeout": "1s"}):
        with pytest.raises(DisttreeError, match="No worker joined the cluster in 1 s"):
            fit(data)
        workers.keep_up(1)
        with after_pass("level 1", workers.kill), pytest.raises(DisttreeError, match="No worker joined"):
            fit(data)


@pytest.mark.parametrize(
    ("package", "words"),
    [
        ("raise ModuleNotFoundError('disttree')", "cannot import disttree"),
        ("__version__ = '0.0.1'", "has disttree 0.0.1"),
    ],
)
def test_a_worker_with_the_wrong_package_is_named(workers, data, tmp_path, package, words):
    (tmp_path / "site/disttree").mkdir(parents=True)
    (tmp_path / "site/disttree/__init__.py").write_text(package)
    workers.start(PYTHONPATH=str(tmp_path / "site"))
    with pytest.raises(DisttreeError, match=rf"Worker tcp://127.0.0.1:\d+ {words}"):
        fit(data)


def test_a_scheduler_that_is_absent_or_dies_is_reported(data, tmp_path, monkeypatch):
    monkeypatch.setattr(connect, "CONNECT_SECONDS", 1)
    (port,) = free_ports(1)
    command = ("train", data, "--target", "label", "--out", tmp_path / "model.json")
    outcome = run(*command, "--scheduler", f"127.0.0.1:{port}")
    assert (outcome.code, "Cannot reach a Dask scheduler" in outcome.err) == (1, True)

    flags = [
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    scheduler = subprocess.Popen(
        [sys.executable, "-m", "distributed.cli.dask_scheduler", *flags], stderr=subprocess.DEVNULL
    )
    with Client(f"127.0.0.1:{port}", set_as_default=False) as client:
        (workers := Workers(client, tmp_path)).keep_up(1)
    try:
        with after_pass("level 1", scheduler.kill):
            outcome = run(*command, "--scheduler", f"127.0.0.1:{port}")
    finally:
        scheduler.kill()
        workers.kill()
    assert (outcome.code, "scheduler" in outcome.err.splitlines()[-1]) == (1, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_frees_the_cluster(client, data, tmp_path, number):
    flags = ["--target", "label", "--algorithm", "c45", "--out", tmp_path / "model.json"]
    command = [
        sys.executable,
        "-m",
        "disttree",
        "train",
        data,
        *flags,
        "--scheduler",
        client.scheduler.address,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        assert any(line.startswith("encode") for line in job.stderr)
        assert any(client.has_what().values())
        job.send_signal(number)
        assert "Traceback" not in job.stderr.read()
    assert job.returncode == 128 + number
    until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    assert not list(tmp_path.iterdir())


def test_an_interrupted_fit_frees_the_cluster_while_its_traceback_lives(client, data):
    with (
        after_pass("level 2", lambda: signal.raise_signal(signal.SIGINT)),
        pytest.raises(KeyboardInterrupt) as caught,
    ):
        fit(data)
    until(lambda: not any(client.has_what().values()))
    assert caught.traceback


def test_two_fits_share_a_cluster(client, data, expected):
    with ThreadPoolExecutor(3) as pool:
        fits = [pool.submit(fit, data, **parameters) for parameters in ({}, {}, {"criterion": "entropy"})]
    assert [each.result() == expected for each in fits] == [True, True, False]


@pytest.mark.parametrize("memory_limit", [None, "20kB"], ids=["in memory", "spilled"])
def test_ensembles_outlive_their_workers(empty_client, workers, tmp_path, memory_limit, monkeypatch):
    monkeypatch.setattr(scores, "_ROUNDS_A_SNAPSHOT", 3)
    table = pa.concat_tables([TABLE[:3000], TABLE[:500]])
    data, depths = tables.write_parts(table, tmp_path / "data", 4), []

    def lose_one():
        depths.append(empty_client.run_on_scheduler(longest_chain))
        workers.kill([min(workers.running)])

    for model, name, sizes in [
        (RandomForestClassifier(40, max_depth=2), "trees 1-32", {"replica_bytes": 0}),
        (RandomForestClassifier(40, max_depth=2), "copies", {}),
        (GradientBoostingClassifier(12, max_depth=2, subsample=0.7), "round 10", {}),
    ]:
        with patch("disttree.engines.dask.engine.active_client", return_value=None):
            expected = model.fit(table, "label").fingerprint_
        workers.keep_up(2)
        with tuned(**sizes), after_pass(name, lose_one):
            assert model.set_params(memory_limit=memory_limit).fit(data, "label").fingerprint_ == expected
    assert max(depths) <= 7  # encode, three steps to number the copies, a snapshot, a scan and a merge


def longest_chain(dask_scheduler):
    def depth(task):
        return 1 + max(map(depth, task.dependencies), default=0)

    return max(map(depth, dask_scheduler.tasks.values()))
