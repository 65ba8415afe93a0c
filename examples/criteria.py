"""Draw the figures of docs/criteria.md. Needs matplotlib, from the `examples` extra.

python examples/criteria.py docs/figures
"""

import sys
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from disttree import impurity, rank_features

# Made up: sixteen loans. Each clerk handled two, so knowing the clerk nearly gives the answer away.
LOANS = pd.DataFrame(
    {
        "clerk": list("AABBCCDDEEFFGGHH"),
        "has_job": [True] * 7 + [False] * 8 + [True],
        "repaid": [True] * 7 + [False, True] + [False] * 7,
    }
)


def class_impurities(axes) -> None:
    p = np.linspace(0, 1, 201)
    shares = np.stack([p, 1 - p], axis=-1)
    axes.plot(p, impurity.entropy(shares), label="entropy (bits)")
    axes.plot(p, impurity.gini(shares), "--", label="Gini")
    axes.plot(p, impurity.classification_error(shares), ":", label="classification error")
    axes.set(xlabel="p, the share of one of two classes", ylabel="impurity")
    axes.legend(loc="lower center", frameon=False)


def information(axes) -> None:
    p = np.linspace(0.005, 1, 200)
    axes.plot(p, impurity.information(p))
    axes.set(xlabel="p, the probability of an event", ylabel="information (bits)")


def gain_and_ratio(axes) -> None:
    ranked = rank_features(LOANS, "repaid")
    print(ranked.round(3).to_string())
    for shift, (feature, row) in zip((-0.2, 0.2), ranked.iterrows(), strict=True):
        label = f"{feature} ({LOANS[feature].nunique()} values)"
        axes.bar_label(
            axes.bar(np.arange(2) + shift, row[["information_gain", "gain_ratio"]], 0.38, label=label),
            fmt="%.3f",
        )
    axes.set(xticks=[0, 1], xticklabels=["information gain (bits)", "gain ratio"], ylim=(0, 1))
    axes.legend(frameon=False)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    mpl.rcParams.update(
        {"svg.fonttype": "none", "svg.hashsalt": "", "axes.spines.top": False, "axes.spines.right": False}
    )
    for draw in (class_impurities, information, gain_and_ratio):
        figure = Figure(figsize=(5.5, 3.2), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(
            folder / f"{draw.__name__.replace('_', '-')}.svg", metadata={"Date": None, "Creator": None}
        )


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/figures"))
