"""Start a Spark session, or join a Connect server, for the length of a command."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies

from disttree._io import spark_api
from disttree.errors import ClusterError, InputError, reason

_CONNECT_SECONDS, _CONNECT_PORT = 15, 15002


@contextmanager
def spark_session(url: str) -> Iterator[Any]:
    """`url` is a master, such as `yarn` or `local[4]`, or a Connect server's `sc://HOST:PORT`."""
    if find_spec("pyspark") is None:
        raise InputError("--spark needs pyspark. Install disttree with its `spark` extra.")
    session = _joined(url) if url.startswith("sc:") else _started(url)
    try:
        yield session
    finally:
        with suppress(Exception):  # Ctrl-C may have ended its JVM already
            session.stop()


def _started(master: str) -> Any:
    from pyspark.sql import SparkSession

    settings = {"spark.ui.showConsoleProgress": "false"}
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # the one that has disttree
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        settings |= {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.log.level": "OFF"}
    try:
        return SparkSession.builder.master(master).appName("disttree").config(map=settings).getOrCreate()
    except Exception as error:
        raise ClusterError(
            f"Cannot start Spark on {master!r}: {spark_api.cause_of(error)}. Give a master such as local[4], "
            "yarn or spark://HOST:PORT, or sc://HOST:PORT, and check that Java 17 is installed."
        ) from error


def _joined(url: str) -> Any:
    """The URL may hold a token, so no message repeats it."""
    from pyspark.sql import SparkSession

    try:
        address = urlsplit(url)
        host, port = address.hostname, address.port or _CONNECT_PORT
    except ValueError:
        host = None
    if not host:
        raise InputError("--spark is not a Connect server's URL. Write it as sc://HOST:PORT/;KEY=VALUE.")
    try:
        if not getproxies().keys() & {"grpc", "http", "https"}:  # pyspark would try for ten minutes
            socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise ClusterError(
            f"Cannot reach a Spark Connect server at {host}:{port}: {reason(error)}. "
            "Check the address, and that the server is running."
        ) from error
    try:
        return SparkSession.builder.remote(url).create()
    except Exception as error:
        raise ClusterError(
            f"Cannot open a session at {host}:{port} ({type(error).__name__}). Check the URL's parameters, "
            "and that pyspark is installed with its `connect` extra."
        ) from None
