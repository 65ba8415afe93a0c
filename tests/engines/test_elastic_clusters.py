"""Dask workers come and go under a fit, and the shards are shared out again."""

from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from disttree import DecisionTreeClassifier, RandomForestClassifier, use_engine
from disttree._native.tuning import tuned
from disttree.dataset.binning.profile import ProfileTask
from disttree.engines.dask.placement import levelled, reading_shares
from tests.helpers import tables
from tests.helpers.clusters import in_process, logged
from tests.helpers.faults import after_pass
from tests.helpers.servers import until

TABLE = pa.concat_tables([tables.class_table(3000), tables.class_table(3000)[:200]])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tables.write_parts(TABLE, tmp_path_factory.mktemp("data"), 32)


@pytest.fixture(autouse=True)
def quick_to_notice(monkeypatch):
    """These passes are shorter than the usual wait between two looks at the cluster."""
    monkeypatch.setattr("disttree.engines.dask.watch._GLANCE_SECONDS", 0.01)


def fit(data, engine, model=None):
    with use_engine(engine), tuned(batch_rows=100, hand_off_rows=0, relay_bytes=1):
        return (model or DecisionTreeClassifier(max_depth=4)).fit(data, "label").fingerprint_


def test_an_adaptive_cluster_starts_grows_and_shrinks_under_a_fit(data, monkeypatch):
    expected, profile = fit(data, "threads"), ProfileTask.__call__
    with in_process(0, 2) as client, logged(client) as log:
        workers, sizes = client.cluster.scheduler.workers, []

        def slow_profile(task, partitions):
            """It lasts until the waiting tasks have made the cluster grow."""
            until(lambda: sizes or len(workers) == 4)
            sizes.append(len(workers))
            return profile(task, partitions)

        monkeypatch.setattr(ProfileTask, "__call__", slow_profile)
        client.cluster.adapt(minimum=0, maximum=4, interval="50ms", target_duration="1ms", wait_count=20)
        with after_pass("level 2", lambda: until(lambda: len(workers) == 1)):
            assert fit(data, client) == expected
        until(lambda: not workers)
    assert len({task.worker for task in log.of("encode")}) > 1
    assert len(log.of("encode")) == 32  # retiring workers hand their shards over


def test_workers_that_join_take_a_share_of_the_shards(data):
    with in_process(1, 2) as client, logged(client) as log:

        def grow():
            client.cluster.scale(4)
            client.wait_for_workers(4)

        with after_pass("level 2", grow):
            assert fit(data, client) == fit(data, "threads")
    assert [task.n_inputs for task in log.of("histogram_builder")[:6]] == [8, 8, 2, 2, 2, 2]
    assert len({task.worker for task in log.of("histogram_builder")}) == 4


def lose_one(client):
    """Unlike a retiring worker, it takes its results with it."""
    client.sync(next(iter(client.cluster.workers.values())).close)


def test_a_lost_worker_costs_only_its_own_share(data):
    with in_process(8, 2) as client, logged(client) as log, after_pass("level 2", lambda: lose_one(client)):
        assert fit(data, client) == fit(data, "threads")
    assert len(log.of("encode")) == 16 + 2


def test_shards_that_came_through_relays_are_made_again(data):
    model = RandomForestClassifier(3, max_depth=2)
    with in_process(5, 1) as client, logged(client) as log, after_pass("copies", lambda: lose_one(client)):
        assert fit(data, client, model) == fit(data, "threads", model)
    assert len(log.of("number_copies")) == 5 + 1


THREADS = st.dictionaries(st.sampled_from("abcdef"), st.integers(1, 8), min_size=1)


@given(THREADS, st.integers(0, 600), st.booleans(), st.booleans())
def test_every_item_is_read_once(threads, n_items, is_elastic, is_kept):
    shares = reading_shares(n_items, threads, is_elastic, is_kept)
    assert [item for share in shares for item in range(n_items)[share.items]] == list(range(n_items))
    assert all(share.n_threads <= threads[share.worker] for share in shares)


@given(THREADS, st.data())
def test_levelling_leaves_nothing_to_gain_and_moves_no_more_than_it_must(threads, data):
    before = dict(enumerate(data.draw(st.lists(st.sampled_from(sorted(threads)), min_size=1, max_size=40))))
    after = levelled(before, threads)
    assert after.keys() == before.keys()
    counts = Counter(after.values())
    most = max(counts[worker] / threads[worker] for worker in threads)
    room_below = sum(n / threads[worker] < most for worker in threads for n in range(1, 41))
    assert room_below < len(before)
    for worker in {before[key] for key in before if after[key] != before[key]}:
        assert (counts[worker] + 1) / threads[worker] > most
