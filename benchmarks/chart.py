"""Draw the single-tree races of the latest runs: `python -m benchmarks.chart docs/figures/speed.svg`."""

import json
import sys

import matplotlib
from matplotlib.figure import Figure

from benchmarks import data
from benchmarks.races import RACES

PANELS = [
    ["binned", "regression"],
    ["binned-large", "regression-large"],
    ["flights", "dask"],
    ["flights", "spark"],
]
OURS, OTHERS = "#1f6fb4", "#b4bcc4"


def draw(results, path):
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "speed", "font.size": 9}
    figure = Figure(figsize=(9, 6), layout="constrained")
    for name, axes in figure.subplot_mosaic(PANELS, height_ratios=[5, 5, 3, 2]).items():
        n_rows, seconds = results[name]["rows"], results[name]["seconds"]
        rivals = sorted(
            (own, who) for who, own in seconds.items() if who == "disttree" or who in RACES[name].rivals
        )
        times, names = zip(*reversed(rivals), strict=True)
        bars = axes.barh(names, times, color=[OURS if who == "disttree" else OTHERS for who in names])
        axes.bar_label(bars, [f"{own:.2f} s" if own < 10 else f"{own:.0f} s" for own in times], padding=3)
        axes.set_title(
            f"{RACES[name].title.split(',')[0]}, {n_rows / 1e6:g} million rows",
            loc="left",
            weight="bold",
            size=10,
        )
        axes.set(xticks=[], xlim=(0, 1.15 * max(times)), frame_on=False)
        axes.tick_params(length=0)
    figure.suptitle("From Parquet files to one tree of depth 10, on two cores. Shorter is better.")
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.endswith(".svg") else None)


if __name__ == "__main__":
    draw(json.loads((data.FOLDER / "results.json").read_text()), sys.argv[1])
