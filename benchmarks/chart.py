"""Draw the main races of the latest runs: `python -m benchmarks.chart docs/figures/speed.svg [DATA]`."""

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks import data
from benchmarks.races import RACES

PANELS = [
    ["binned", "boosting"],
    ["hist", "hist-flights"],
    ["regression", "forest"],
]
TITLES = {
    "binned": "One tree of depth 10",
    "boosting": "Boosting, 100 rounds of depth 6",
    "hist": "Boosting with defaults",
    "hist-flights": "The same, on the flights",
    "regression": "One regression tree",
    "forest": "A forest of 50 trees",
}
OURS, OTHERS = "#1f6fb4", "#b4bcc4"


def draw(results, path):
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "speed", "font.size": 9}
    figure = Figure(figsize=(9, 6), layout="constrained")
    for name, axes in figure.subplot_mosaic(PANELS, height_ratios=[6, 5, 5]).items():
        seconds = results[name]["seconds"]
        rivals = sorted(
            (own, who) for who, own in seconds.items() if who == "disttree" or who in RACES[name].rivals
        )
        times, names = zip(*reversed(rivals), strict=True)
        bars = axes.barh(names, times, color=[OURS if who == "disttree" else OTHERS for who in names])
        axes.bar_label(bars, [f"{own:.2f} s" if own < 10 else f"{own:.0f} s" for own in times], padding=3)
        axes.set_title(
            TITLES[name],
            loc="left",
            weight="bold",
            size=10,
        )
        axes.set(xticks=[], xlim=(0, 1.15 * max(times)), frame_on=False)
        axes.tick_params(length=0)
    figure.suptitle("From 2 million rows of Parquet to a model, on two cores. Shorter is better.")
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.endswith(".svg") else None)


if __name__ == "__main__":
    folder = sys.argv[2] if len(sys.argv) > 2 else data.FOLDER
    draw(json.loads((Path(folder, "results.json")).read_text()), sys.argv[1])
