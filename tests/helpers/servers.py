"""Real servers for the tests, all on loopback: Spark, Dask workers that can be killed, and S3."""

import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from tests import ROOT


def until(is_ready, seconds=90):
    deadline = time.monotonic() + seconds
    while not is_ready():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def spark_environment():
    pytest.importorskip("pyspark")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java 17")
    return {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}


def spark_builder(master):
    os.environ.update(spark_environment())
    from pyspark.sql import SparkSession

    settings = {"ui.enabled": False, "ui.showConsoleProgress": False, "sql.shuffle.partitions": 2}
    settings |= {"driver.host": "127.0.0.1", "sql.session.timeZone": "UTC", "log.level": "OFF"}
    settings["executorEnv.PYTHONPATH"] = ROOT  # the JVM may have started in another folder
    return SparkSession.builder.master(master).config(map={f"spark.{k}": v for k, v in settings.items()})


def connect_server():
    """Start one in this process's JVM, and give its URL. pyspark's own always takes port 15002."""
    (port,) = free_ports(1)
    settings = {"plugins": "org.apache.spark.sql.connect.SparkConnectPlugin"}
    settings |= {"connect.grpc.binding.address": "127.0.0.1", "connect.grpc.binding.port": port}
    spark_builder("local[2]").config(map={f"spark.{k}": v for k, v in settings.items()}).getOrCreate()
    return f"sc://127.0.0.1:{port}"


def connect_session(url):
    from pyspark.sql import SparkSession

    return SparkSession.builder.remote(url).create()


def is_anything_persisted():
    from pyspark import SparkContext

    # A local Connect server runs in this process's JVM. A cache is named for its plan; MLlib leaves others.
    kept = SparkContext._active_spark_context._jsc.getPersistentRDDs()
    return any("MapInArrow" in (each.name() or "") for each in kept.values())


def _run_worker(arguments, folder):
    from distributed.cli.dask_worker import main

    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    main(arguments)


class ForkedWorker:
    """Like `Popen`, but forked from a process that has the libraries loaded, which is most of a start."""

    def __init__(self, arguments, folder):
        context = multiprocessing.get_context("forkserver")
        # Not disttree, which each worker must import for itself.
        libraries = ["distributed.cli.dask_worker", "numba", "pandas", "pyarrow.dataset", "pyarrow.parquet"]
        context.set_forkserver_preload([__name__, *libraries])
        self._process = context.Process(target=_run_worker, args=(arguments, folder))
        self._process.start()
        self.kill, self.wait = self._process.kill, self._process.join

    def poll(self):
        return self._process.exitcode


class Workers:
    """Dask worker processes with no nanny, so that one that is killed stays dead."""

    def __init__(self, client, folder):
        self._client, self._folder, self.running, self._serial = client, folder, {}, 0

    def start(self, **environment):
        self._serial += 1
        name = f"worker-{self._serial}"
        flags = ["--no-nanny", "--no-dashboard", "--nthreads", "1", "--host", "127.0.0.1", "--name", name]
        flags += ["--dashboard-address", "127.0.0.1:0", "--local-directory", str(self._folder)]
        arguments = [self._client.scheduler.address, *flags]
        if environment:
            command = [sys.executable, "-m", "distributed.cli.dask_worker", *arguments]
            variables = os.environ | {"PYTHONPATH": str(ROOT)} | environment
            self.running[name] = subprocess.Popen(
                command, cwd=self._folder, env=variables, stderr=subprocess.DEVNULL
            )
        else:
            self.running[name] = ForkedWorker(arguments, self._folder)
        return name

    def joined(self):
        return {each["name"] for each in self._client.scheduler_info(n_workers=-1)["workers"].values()}

    def keep_up(self, count):
        self.running = {name: process for name, process in self.running.items() if process.poll() is None}
        while len(self.running) < count:
            self.start()
        until(lambda: self.joined() == set(self.running))

    def kill(self, names=None):
        for name in list(self.running if names is None else names):
            process = self.running.pop(name)
            process.kill()
            process.wait()


class ObjectStore:
    """SeaweedFS, which speaks S3 and checks signatures."""

    KEY, SECRET = "AKIA-TEST-KEY-ID", "test-secret-access-key"

    def __init__(self, folder):
        self._program = os.environ.get("SEAWEEDFS") or shutil.which("weed")
        if not self._program:
            pytest.skip("needs SeaweedFS: put `weed` on the PATH, or name it in SEAWEEDFS")
        self._folder = folder
        names = [
            f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
        ]
        self._ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
        self.options = {"key": self.KEY, "secret": self.SECRET, "endpoint_url": self.endpoint}
        credentials = [{"accessKey": self.KEY, "secretKey": self.SECRET}]
        user = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))

    def start(self):
        flags = {"dir": ".", "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3.config": "s3.json", **self._ports}
        flags |= {"s3.port.iceberg": 0, "master.telemetry": "false", "master.volumeSizeLimitMB": 64}
        flags |= {
            "master.peers": "none",
            "volume.max": 20,
            "volume.minFreeSpace": 0,
            "volume.preStopSeconds": 0,
        }
        command = [self._program, "-logtostderr", "server", "-s3", *(f"-{k}={v}" for k, v in flags.items())]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)

    def is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._ports["s3.port"])) == 0

    def kill(self):
        self._process.kill()
        self._process.wait()
