"""By default there is a thread for each core that the process may really use."""

import os

import pytest

from disttree.engines import ThreadEngine, threads

VERSION_1 = "4:memory:/other\n3:cpu,cpuacct:/docker/1f\n"
PERIOD = {"cpu,cpuacct/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "400000 100000\n"}, 4),
        ("0::/\n", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/\n", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "max 100000\n"}, 64),
        ("0::/\n", {"cpu.max": "9900000 100000\n"}, 64),
        ("0::/pod/job\n", {"pod/cpu.max": "200000 100000\n", "pod/job/cpu.max": "800000 100000\n"}, 2),
        (VERSION_1, {"cpu,cpuacct/cpu.cfs_quota_us": "600000\n"} | PERIOD, 6),
        (VERSION_1, {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n"} | PERIOD, 64),
        (None, {}, 64),
    ],
)
def test_a_container_s_quota_limits_the_threads(own, files, expected, tmp_path, monkeypatch):
    for name, text in (files | ({"own": own} if own else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "CGROUPS", tmp_path)
    monkeypatch.setattr(threads, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    counts = [ThreadEngine(n_jobs).parallelism for n_jobs in (None, -2, 100)]
    assert counts == [expected, max(1, expected - 1), 100]
