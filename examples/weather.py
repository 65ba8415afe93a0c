"""Quinlan's fourteen Saturday mornings, worked by ID3: is it a day to play?

The table is from J. R. Quinlan, "Induction of Decision Trees", Machine Learning 1 (1986).

    python examples/weather.py
"""

import pandas as pd

from disttree import ID3Classifier, impurity, rank_features

DAYS = pd.DataFrame(
    [
        ("sunny", "hot", "high", False, "no"),
        ("sunny", "hot", "high", True, "no"),
        ("overcast", "hot", "high", False, "yes"),
        ("rain", "mild", "high", False, "yes"),
        ("rain", "cool", "normal", False, "yes"),
        ("rain", "cool", "normal", True, "no"),
        ("overcast", "cool", "normal", True, "yes"),
        ("sunny", "mild", "high", False, "no"),
        ("sunny", "cool", "normal", False, "yes"),
        ("rain", "mild", "normal", False, "yes"),
        ("sunny", "mild", "normal", True, "yes"),
        ("overcast", "mild", "high", True, "yes"),
        ("overcast", "hot", "normal", False, "yes"),
        ("rain", "mild", "high", True, "no"),
    ],
    columns=["outlook", "temperature", "humidity", "windy", "play"],
)


def work(days: pd.DataFrame, title: str) -> None:
    """One step of ID3, and then the steps below it."""
    counts = days["play"].value_counts().sort_index()
    print(f"{title}: {counts.to_dict()}, entropy {impurity.entropy(counts):.3f} bits")
    if len(counts) > 1:
        gains = rank_features(days, "play")["information_gain"]
        print("  gains:", ", ".join(f"{name} {gain:.3f}" for name, gain in gains.items()))
        for value, branch in days.groupby(gains.index[0]):
            work(branch.drop(columns=gains.index[0]), f"{gains.index[0]} is {value}")


if __name__ == "__main__":
    work(DAYS, "All days")
    print(f"\nID3Classifier takes the same steps:\n\n{ID3Classifier().fit(DAYS, 'play').to_text()}")
