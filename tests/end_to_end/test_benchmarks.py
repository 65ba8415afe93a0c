"""The benchmarks still run. Their times are not judged here."""

import json
import subprocess
import sys

from benchmarks import data, entrants
from benchmarks.traffic import traffic_of
from tests.helpers.servers import ROOT


def test_the_quick_mode_notices_a_changed_fingerprint(tmp_path):
    command = [sys.executable, "-m", "benchmarks.quick", "--scale", "0.001", "--data", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    (saved,) = tmp_path.glob("*.json")
    baseline = json.loads(saved.read_text())
    baseline["flights"]["fingerprint"] = "another"
    saved.write_text(json.dumps(baseline))
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1
    assert "changed for: flights." in done.stderr


def test_passes_are_counted(tmp_path):
    path = str(data.written(tmp_path, data.two_classes, 8000))
    assert traffic_of(lambda path: entrants.disttree(path, max_depth=2), path).passes == 4
