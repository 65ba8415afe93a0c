import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # no test may look beyond loopback for credentials
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# These JVMs live too briefly to repay the optimizing compiler, which would take a core.
os.environ.setdefault("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
# Dask watches itself up to 100 times a second, which takes a sixth of a core for an idle cluster of two.
os.environ.setdefault("DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED", "False")
os.environ.setdefault("DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL", "1s")
os.environ.setdefault("DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL", "500ms")
os.environ.setdefault("DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL", "5s")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell has its background jobs ignore it
gc.set_threshold(10_000)  # numba and Dask make many small objects, and the heap is large

# Seeded, and with no deadline because the first example compiles the kernels.
settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=1000)
settings.load_profile("quick")

# Parallel runs take these files first, so that no long one is left for the end. The first fills the kernel
# cache while the second, which has a cache of its own, runs. Those with many JVMs come before the heap grows.
FIRST = """
    end_to_end/test_golden end_to_end/test_install estimators/test_scikit_learn sources/test_csv
    engines/test_spark_sessions end_to_end/test_examples engines/test_lost_workers export/test_sql
    end_to_end/test_doc_examples _io/test_object_storage _io/test_store_faults spark/test_estimators
    spark/test_pipelines engines/test_wide_clusters end_to_end/test_one_tree sources/test_nested
    sources/test_dask sources/test_delta sources/test_iceberg sources/test_streams training/test_checkpoint
    training/tuning/test_search engines/test_spark algorithms/test_c45 end_to_end/test_sizes
    export/test_report_answers end_to_end/test_tutorial end_to_end/test_site test_mlflow
"""
# `make test-slow` runs these. Each takes long, and tries a larger or rarer setting of what others cover.
SLOW = """
    _io/test_object_storage.py::test_over_a_thousand_objects
    end_to_end/test_benchmarks.py::test_the_quick_mode_notices_a_changed_fingerprint
    end_to_end/test_doc_examples.py::test_commands[CONTRIBUTING.md]
    end_to_end/test_doc_examples.py::test_python[deploying.md
    end_to_end/test_examples.py::test_optuna_keeps_its_best_trial
    end_to_end/test_examples.py::test_outliers_pull_only_the_variance_tree_off
    end_to_end/test_examples.py::test_spark_submit
    end_to_end/test_examples.py::test_the_pictures_are_drawn
    end_to_end/test_examples.py::test_the_weather_is_worked_through
    engines/test_spark_sessions.py::test_a_session_that_refuses_to_persist_trains_from_scratch
    engines/test_spark_sessions.py::test_spark_connect
    export/test_sql.py::test_the_deepest_blend_runs_and_a_deeper_is_refused
    growth/test_exact_splits.py::test_equals_scikit_learn_on_a_million_rows
    spark/test_estimators.py::test_an_ensemble_is_our_own_and_as_good_as_that_of_mllib
    spark/test_estimators.py::test_boosting_stops_by_the_rule_of_mllib
    spark/test_pipelines.py::test_a_cross_validation_scores_as_with_mllib_and_is_saved
"""


def pytest_itemcollected(item):
    if item.nodeid.removeprefix("tests/").startswith(tuple(SLOW.split())):
        item.add_marker(pytest.mark.slow)


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would sort the files by their numbers of tests


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        places = {f"tests/{name}.py": place for place, name in enumerate(FIRST.split())}
        items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")
    parser.addoption("--spark-connect", action="store_true", help="give the Spark tests a Connect session")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nSome tests were skipped, and --no-skips forbids that.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("DISTTREE_REFERENCE_DATA")
    if not folder:
        pytest.skip("set DISTTREE_REFERENCE_DATA to the folder of reference data sets and answers")
    return Path(folder)


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback."""
    from disttree.engines.dask.connect import local_cluster

    with local_cluster(2) as running:
        yield running


@pytest.fixture
def client(cluster):
    from distributed import Client

    with Client(cluster) as active:
        yield active


@pytest.fixture(scope="session")
def spark(pytestconfig):
    """A session on two threads: classic, unless `--spark-connect` is given."""
    from tests.helpers.servers import connect_server, connect_session, spark_builder

    is_connect = pytestconfig.getoption("--spark-connect")
    session = connect_session(connect_server()) if is_connect else spark_builder("local[2]").getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="module")
def object_store(tmp_path_factory):
    """An S3 server with one empty bucket."""
    from tests.helpers.servers import ObjectStore, until

    s3fs = pytest.importorskip("s3fs")
    store = ObjectStore(tmp_path_factory.mktemp("seaweed"))
    store.start()
    try:
        until(store.is_up)
        s3fs.S3FileSystem(**store.options).mkdir("bucket")
        yield store
    finally:
        store.kill()
