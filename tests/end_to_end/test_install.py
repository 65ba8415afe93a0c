"""The command works when installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import pytest

from disttree import DecisionTreeClassifier
from tests import ROOT
from tests.helpers import tables


@pytest.fixture
def project(tmp_path):
    """A copy, so that building leaves nothing in the checkout."""
    copy = tmp_path / "project"
    shutil.copytree(ROOT / "disttree", copy / "disttree", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


def pip(*arguments):
    offline = ("--quiet", "--no-index", "--no-deps", "--no-build-isolation")
    subprocess.run([sys.executable, "-m", "pip", *arguments, *offline], check=True)


def check_training(site, tmp_path, **environment):
    def run(*command):
        variables = os.environ | {"PYTHONPATH": str(site)} | environment
        variables.pop("NUMBA_CACHE_DIR", None)
        return subprocess.run(
            command, cwd=tmp_path, env=variables, check=True, capture_output=True, text=True
        )

    table = tables.class_table(200).select(["size", "label"])
    tables.write_parts(table, tmp_path / "data", 2)
    assert run(sys.executable, "-c", "import disttree; print(disttree.__file__)").stdout.startswith(str(site))
    command = (site / "bin/disttree", "train", "data", "--target", "label", "--out", "model.json", "--json")
    first = run(*command)
    expected = DecisionTreeClassifier(max_depth=10).fit(table, "label")
    assert json.loads(first.stdout)["fingerprint"] == expected.fingerprint_
    assert first.stderr.count("Compiling kernels") == 1
    return first.stderr, partial(run, *command)


def test_from_a_wheel_with_nowhere_to_cache_kernels(project, tmp_path):
    site = tmp_path / "site"
    pip("wheel", project, "--wheel-dir", tmp_path)
    pip("install", *tmp_path.glob("*.whl"), "--target", site, "--no-compile")
    assert (site / "disttree/py.typed").exists()
    # Root ignores permissions, so a file also stands where each cache folder would go.
    folders = [path.parent for path in site.rglob("__init__.py")]
    for folder in folders:
        (folder / "__pycache__").touch()
        folder.chmod(0o555)
    try:
        said, _ = check_training(site, tmp_path, HOME=os.devnull, XDG_CACHE_HOME=os.devnull)
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert "NUMBA_CACHE_DIR" in said
    assert not list(tmp_path.rglob("*.kernel"))


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_from_a_git_url(project, tmp_path):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for command in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "Test")):
        subprocess.run(["git", *command], cwd=project, check=True)
    pip("install", f"git+{project.as_uri()}", "--target", tmp_path / "site")
    _, again = check_training(tmp_path / "site", tmp_path)
    assert "Compiling" not in again().stderr
    assert list(tmp_path.rglob("*.kernel"))
