"""Run the entrants side by side and print Markdown tables."""

import argparse
import platform
from importlib.metadata import version
from pathlib import Path
from statistics import median

from benchmarks import data, entrants
from benchmarks.measure import Measurement, measure

PEERS = (entrants.lightgbm, entrants.xgboost)
WARM_UP_ROWS = 40_000


def race(field, make_table, n_rows, options):
    """Each entrant's median time and memory. They take turns, so that a noisy minute hits them all."""
    paths = (
        data.written(options.data, make_table, WARM_UP_ROWS),
        data.written(options.data, make_table, n_rows),
        data.held_out(options.data, make_table),
    )
    rounds = [[measure(entrant, *paths) for entrant in field] for _ in range(options.repeats)]
    results = {}
    for entrant, runs in zip(field, zip(*rounds, strict=True), strict=True):
        seconds = sorted(run.seconds for run in runs)
        result = Measurement(median(seconds), median(run.peak_bytes for run in runs), runs[0].accuracy)
        accuracy = "" if result.accuracy is None else f"{result.accuracy:.2%}"
        times = f"{result.seconds:.2f} ({seconds[0]:.2f} to {seconds[-1]:.2f})"
        cells = (f"{n_rows:,}", entrant.__name__, times, f"{result.peak_bytes / 1e6:,.0f}", accuracy)
        print(f"| {' | '.join(cells)} |", flush=True)
        results[entrant] = result
    return results


def print_header():
    print("\n| Rows | Entrant | Seconds (range) | Peak MB | Accuracy |\n|---:|---|---:|---:|---:|")


def cart(options):
    print_header()
    field = (entrants.disttree, *PEERS, entrants.read_only)
    results = {n_rows: race(field, data.float_table, n_rows, options) for n_rows in options.rows}
    largest = max(options.rows)
    tenth = race([entrants.disttree], data.float_table, largest // 10, options)[entrants.disttree]
    print()
    for n_rows, result in results.items():
        ours, peers = result[entrants.disttree], [result[peer] for peer in PEERS]
        speed = min(peer.seconds for peer in peers) / ours.seconds
        memory = ours.peak_bytes / min(peer.peak_bytes for peer in peers)
        points = 100 * (ours.accuracy - max(peer.accuracy for peer in peers))
        print(
            f"- {n_rows:,} rows: {speed:.1f} times as fast as the faster peer, with {memory:.2f} of the "
            f"leaner one's memory and {points:+.2f} points of accuracy against the better one."
        )
    growth = results[largest][entrants.disttree].seconds / tenth.seconds
    print(f"- Ten times the rows takes {growth:.1f} times as long.")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", type=Path, default=Path("build/benchmark-data"), help="where data is kept")
    options = parser.parse_args()
    libraries = ", ".join(f"{name} {version(name)}" for name in ("disttree", "numba", "pyarrow", "lightgbm"))
    print(f"{entrants.CORES} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}")
    cart(options)


if __name__ == "__main__":
    main()
