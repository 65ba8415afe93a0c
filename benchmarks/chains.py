"""Time fully grown MAE trees on targets of few values, at two sizes: `python -m benchmarks.chains`."""

import argparse
import time

import numpy as np

import disttree

N_FEATURES = 5
TARGETS = {
    "three values, at random": lambda x, random: random.integers(0, 3, len(x)),
    "five values, by a feature": lambda x, random: np.round(x + random.normal(size=len(x))).clip(-2, 2),
    "nine tenths zeros": lambda x, random: (random.random(len(x)) < 0.1) * random.exponential(size=len(x)),
}


def fit(target, n_rows, max_bins):
    """The seconds of CPU, and the tree's depth."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, N_FEATURES))
    y = target(X[:, 0], random).astype(float)
    began = time.process_time()
    tree = disttree.DecisionTreeRegressor(criterion="absolute_error", max_bins=max_bins, n_jobs=1).fit(X, y)
    return time.process_time() - began, tree.get_depth()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, default=10_000, help="the smaller size; the other is ten times it"
    )
    n_rows = parser.parse_args().rows
    print(f"| Target | `max_bins` | {n_rows:,} rows | {10 * n_rows:,} rows | Ratio | Depth |")
    print("|---|---|---:|---:|---:|---:|")
    for name, target in TARGETS.items():
        for max_bins in (255, None):
            small, _ = min(fit(target, n_rows, max_bins) for _ in range(2))  # the first may compile
            large, depth = fit(target, 10 * n_rows, max_bins)
            cells = f"{small:.2f} s | {large:.2f} s | {large / small:.1f} | {depth:,}"
            print(f"| {name} | {max_bins} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
