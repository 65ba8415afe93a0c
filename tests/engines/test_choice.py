"""`use_engine` decides where a job runs, and changes no model."""

import pytest

from disttree import DecisionTreeClassifier, DisttreeError, use_engine
from disttree.engines import choose_engine
from tests.helpers import tables


def chosen(**options):
    with choose_engine(**options) as engine:
        return type(engine).__name__


def test_threads_can_be_chosen_beside_a_client(client):
    assert chosen() == "DaskEngine"
    with use_engine("threads"):
        assert chosen() == "ThreadEngine"
        with use_engine(client):
            assert chosen() == "DaskEngine"
        assert chosen() == "ThreadEngine"
    assert chosen() == "DaskEngine"


def test_a_client_that_is_not_the_default_does_the_work(cluster):
    from distributed import Client, get_task_stream

    table = tables.class_table(500)
    on_threads = DecisionTreeClassifier().fit(table, "label")
    with Client(cluster, set_as_default=False) as client:
        assert chosen() == "ThreadEngine"
        with use_engine(client), get_task_stream(client) as stream:
            assert DecisionTreeClassifier().fit(table, "label").fingerprint_ == on_threads.fingerprint_
    assert stream.data


@pytest.mark.parametrize("engine", ["dask", "distributed.Client", None, 4])
def test_anything_else_is_refused(engine):
    with pytest.raises(DisttreeError, match="takes one of 'threads'"), use_engine(engine):
        pass


def test_only_spark_takes_a_scratch_folder(tmp_path):
    with pytest.raises(DisttreeError, match="only for a Spark"), use_engine("threads", scratch=tmp_path):
        pass
