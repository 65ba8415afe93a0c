"""Every code block in the docs runs as it is written, in a folder that holds the flights."""

import doctest
import re
import shutil
import subprocess
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import fsspec
import pandas as pd
import pytest

import disttree
from examples.flights import write_flights
from tests.helpers.command import installed, output
from tests.helpers.project import PAGES
from tests.helpers.servers import ROOT


class Block(NamedTuple):
    page: str
    language: str
    code: str


# The tutorial's blocks build on each other, so test_tutorial.py runs them.
RUN_HERE = [page for page in PAGES if page.name != "tutorial.md"]
BLOCKS = [
    Block(page.name, *found)
    for page in RUN_HERE
    for found in re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
]


def each_block_in(language):
    own = [block for block in BLOCKS if block.language == language]
    return pytest.mark.parametrize("block", own, ids=[block.page for block in own])


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    """Every tenth flight."""
    folder = tmp_path_factory.mktemp("docs")
    write_flights(folder / "year")
    frame = pd.read_parquet(folder / "year").astype({"month": int})[::10]
    frame[frame["month"] < 12].to_parquet(folder / "data/flights", partition_cols=["month"], index=False)
    frame[frame["month"] == 12].to_parquet(folder / "data/december", partition_cols=["month"], index=False)
    return folder / "data"


@pytest.fixture
def here(flights, tmp_path, monkeypatch):
    shutil.copytree(flights, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def bucket(object_store, here, monkeypatch):
    """s3://bucket/flights/, and the profile `etl` that opens it."""
    fsspec.filesystem("s3", **object_store.options).put("flights/", "bucket/flights/", recursive=True)
    settings = f"aws_access_key_id={object_store.KEY}\naws_secret_access_key={object_store.SECRET}\n"
    Path("aws").write_text("".join(f"[{name}]\n{settings}" for name in ("default", "etl")))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(here / "aws"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", object_store.endpoint)


def test_no_block_is_passed_over():
    assert {block.language for block in BLOCKS} - {"text"} == {
        "python",
        "sh",
        "toml",
        "diff",
    }  # text is output
    assert 2 * len(BLOCKS) == sum(page.read_text().count("```") for page in RUN_HERE)


@each_block_in("python")
def test_python(block, here, request):
    code, frame = block.code, pd.read_parquet("december")
    model = disttree.DecisionTreeClassifier(max_depth=3, features=["distance", "carrier"])
    names = {"model": model.fit("flights", "arrival"), "frame": frame, "DecisionTreeClassifier": type(model)}
    if "s3://" in code:
        request.getfixturevalue("bucket")
    if "tcp://scheduler:8786" in code:
        from disttree.engines.dask.connect import local_cluster

        request.addfinalizer((cluster := local_cluster(1)).close)
        code = code.replace("tcp://scheduler:8786", cluster.scheduler_address)
    if "spark." in code:
        names["spark"] = spark = request.getfixturevalue("spark")
        for view, folder in (("flights", "flights"), ("today", "december")):
            spark.read.parquet(str(here / folder)).createOrReplaceTempView(view)
        code = code.replace('"scored"', repr(str(here / "scored")))  # the JVM has its own working folder
    exec(compile(code, block.page, "exec"), names)


def test_the_examples_of_the_spark_package(spark):
    """Here, and not beside the other docstrings' tests, to share this file's session."""
    package = import_module("disttree.spark")
    documented = [
        package,
        *(getattr(package, name) for name in package.__all__ if not name.endswith("Model")),
    ]
    for each in documented:
        example = doctest.DocTestParser().get_doctest(each.__doc__, {"spark": spark}, each.__name__, None, 0)
        result = doctest.DocTestRunner(verbose=False).run(example)
        assert result.attempted
        assert not result.failed


@each_block_in("toml")
def test_config(block, bucket):
    Path("job.toml").write_text(block.code)
    assert "depth 8" in output("train", "--config", "job.toml")


def apply(diff, folder):
    """Each hunk's other lines must stand in its file exactly once."""
    for path, hunks in re.findall(r"^--- (\S+)\n((?:(?!--- ).*\n)+)", diff, re.MULTILINE):
        text = (folder / path).read_text() if (folder / path).exists() else ""
        for hunk in hunks.split("@@\n"):
            lines = hunk.splitlines(keepends=True)
            old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
            assert text.count(old) == 1, (path, old)
            text = text.replace(old, new)
        (folder / path).write_text(text)


@pytest.mark.parametrize("page", sorted({block.page for block in BLOCKS if block.language in ("sh", "diff")}))
def test_commands(page, here):
    """In order, with a page's changes made to a copy of the package."""
    blocks, environment = [block for block in BLOCKS if block.page == page], installed()
    if diffs := [block.code for block in blocks if block.language == "diff"]:
        shutil.copytree(ROOT / "disttree", here / "copy/disttree")
        environment["PYTHONPATH"] = str(here / "copy")
        for diff in diffs:
            apply(diff, here / "copy")
    for line in (line for block in blocks if block.language == "sh" for line in block.code.splitlines()):
        # These run the tests, an example or a benchmark, so here they are only planned.
        line = re.sub("^make ", f"make --dry-run --directory {ROOT} ", line)
        done = subprocess.run(line, shell=True, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, (line, done.stderr)
