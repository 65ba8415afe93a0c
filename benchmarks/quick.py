"""A minute's check before a commit: disttree alone, beside its own figures from before the change.

It fails if a fingerprint has changed. Times are only shown, since they vary from run to run.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import disttree
from benchmarks import data

FITS = {
    "two classes": (disttree.DecisionTreeClassifier(max_depth=10), data.two_classes, 2_000_000),
    "regression": (disttree.DecisionTreeRegressor(max_depth=10), data.numbers, 2_000_000),
    "flights": (disttree.DecisionTreeClassifier(max_depth=10), data.flights, 2_000_000),
    "exact": (disttree.DecisionTreeClassifier(max_depth=10, max_bins=None), data.two_classes, 200_000),
    "boosting": (disttree.GradientBoostingClassifier(20, max_depth=6), data.two_classes, 200_000),
    "1,000 rows": (disttree.DecisionTreeClassifier(max_depth=10), data.two_classes, 1000),
}
REPEATS = 4


def quickest(model, path):
    """Of several fits, of which the first warms up."""
    runs = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        passes = {each["name"]: each["seconds"] for each in model.fit(path, "label").report_["passes"]}
        runs.append((time.perf_counter() - began, passes["profile"], passes["encode"]))
    return dict(zip(("seconds", "profile", "encode"), min(runs), strict=True)) | {
        "fingerprint": model.fingerprint_
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quick", description=__doc__)
    parser.add_argument("--save", action="store_true", help="make this run the baseline, as the first one is")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the rows by this")
    parser.add_argument("--data", type=Path, default=data.FOLDER, help="where data and the baseline are kept")
    options = parser.parse_args()
    saved = options.data / f"quick-{options.scale:g}.json"
    baseline = json.loads(saved.read_text()) if saved.exists() and not options.save else {}
    results, changed = {}, []
    print("| Fit | Seconds | Profile | Encode | Times the baseline | Fingerprint |")
    print("|---|---:|---:|---:|---:|---|")
    for name, (model, make_table, n_rows) in FITS.items():
        path = data.written(options.data, make_table, max(1000, int(n_rows * options.scale)))
        now = results[name] = quickest(model, str(path))
        before = baseline.get(name, now)
        changed += [name] * (now["fingerprint"] != before["fingerprint"])
        times = " | ".join(f"{now[part]:.3f}" for part in ("seconds", "profile", "encode"))
        print(f"| {name} | {times} | {now['seconds'] / before['seconds']:.2f} | {now['fingerprint'][:8]} |")
    if not baseline:
        saved.write_text(json.dumps(results))
        print("\nThis run is now the baseline.")
    if changed:
        sys.exit(
            f"\nThe fingerprint changed for: {', '.join(changed)}. If that is meant, run again with --save."
        )


if __name__ == "__main__":
    main()
