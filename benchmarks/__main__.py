"""Run the entrants side by side and print Markdown."""

import argparse
import json
import platform
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median

from benchmarks import clusters, data, entrants
from benchmarks.measure import Measurement, Paths, apart, measure
from benchmarks.races import RACES
from benchmarks.traffic import traffic_of

PATIENCE = 30  # an entrant that takes more seconds than this runs once
CLOSE = 1.3  # as does a peer that takes more than this many times the fastest peer's


def paths_for(race, n_rows, folder):
    write = partial(data.written, folder, race.make_table)
    warm_up, held_out = min(40_000, race.n_rows // 50), race.n_held_out or min(500_000, race.n_rows // 4)
    return Paths(str(write(warm_up)), str(write(n_rows)), str(write(held_out, first_seed=1000)))


def medians(field, repeats, rivals):
    """`field` maps a name to a measuring function and its paths. They take turns, so noise hits them all."""
    runs = {name: [] for name in field}
    for turn in range(max(repeats.values())):
        fastest = min((runs[name][0].seconds for name in rivals if runs.get(name)), default=PATIENCE)
        for name, job in field.items():
            patience = min(PATIENCE, CLOSE * fastest) if name in rivals else PATIENCE
            if turn < repeats[name] and (not turn or runs[name][0].seconds < patience):
                runs[name].append(apart(*job))
                print(f"{name}: {runs[name][-1].seconds:.2f} s", file=sys.stderr, flush=True)
    print("| Entrant | Seconds (range) | Peak MB | Held-out score |\n|---|---:|---:|---:|")
    results = {}
    for name, own in runs.items():
        seconds, peaks, scores, idles, aucs = zip(*own, strict=True)
        results[name] = result = Measurement(
            median(seconds), median(peaks), scores[0], median(idles), aucs[0]
        )
        spread = f" ({min(seconds):.2f} to {max(seconds):.2f})" if len(own) > 1 else ""
        score = "" if result.score is None else f"{result.score:.4f}"
        score += "" if result.auc is None else f" (AUC {result.auc:.4f})"
        print(f"| {name} | {result.seconds:.2f}{spread} | {result.peak_bytes / 1e6:,.0f} | {score} |")
    return results


def record(path, name, n_rows, results):
    """For the chart."""
    known = json.loads(path.read_text()) if path.exists() else {}
    seconds = {who: result.seconds for who, result in results.items()}
    path.write_text(json.dumps(known | {name: {"rows": n_rows, "seconds": seconds}}))


def run(name_of_race, options):
    race = RACES[name_of_race]
    n_rows, ours, tenth = (
        int(race.n_rows * options.scale),
        partial(measure, race.entrant),
        "disttree, a tenth of the rows",
    )
    print(f"\n### {race.title}, {n_rows:,} rows\n", flush=True)
    paths, peers = paths_for(race, n_rows, options.data), {} if options.alone else race.peers
    field = {"disttree": (ours, paths)} | {name: (peer, paths) for name, peer in peers.items()}
    if race.shows_growth:
        field[tenth] = (ours, paths_for(race, n_rows // 10, options.data))
    runs_once = [name for name in field if not race.peers or (race.are_peers_slow and "disttree" not in name)]
    results = medians(
        field, {name: 1 if name in runs_once else options.repeats for name in field}, race.rivals
    )

    own = results["disttree"]
    record(options.data / "results.json", name_of_race, n_rows, results)
    print()
    for name in peers:
        speed, memory = results[name].seconds / own.seconds, own.peak_bytes / results[name].peak_bytes
        pace = f"{speed:.1f} times as fast" if speed >= 1 else f"{1 / speed:.1f} times as long"
        print(f"- Against {name}: {pace}, with {memory:.2f} times the memory.")
    if "memory_limit" in race.parameters:
        idle, used = own.idle_bytes / 1e6, (own.peak_bytes - own.idle_bytes) / 1e6
        print(f"- {used:,.0f} MB above the {idle:,.0f} MB before the fit.")
    if race.shows_growth:
        small, large = (apart(traffic_of, race.entrant, field[name][1].data) for name in (tenth, "disttree"))
        print(
            f"- Ten times the rows: {own.seconds / results[tenth].seconds:.1f} times the time; "
            f"passes go from {small.passes} to {large.passes}, and what reaches the driver from "
            f"{small.driver_bytes / 1e6:,.0f} to {large.driver_bytes / 1e6:,.0f} MB.",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("races", nargs="*", metavar="RACE", help=f"any of {', '.join(RACES)}; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the rows by this")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--data", type=Path, default=data.FOLDER, help="where data is kept")
    options = parser.parse_args()
    if unknown := set(options.races) - set(RACES):
        parser.error(f"there is no race {unknown.pop()!r}; choose from {', '.join(RACES)}")
    if not options.alone and any(RACES[name].listens for name in options.races or RACES):
        clusters.isolate()
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("numba", "pyarrow", "lightgbm", "scikit-learn", "ydf")
    )
    print(f"{entrants.CORES} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}")
    for name in options.races or RACES:
        run(name, options)


if __name__ == "__main__":
    main()
