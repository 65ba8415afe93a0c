"""Sales in which a model that was trained earlier goes wrong in one known segment."""

import numpy as np
import pandas as pd

MODEL_FEATURES = ["size", "age"]


def sales(n_rows=1500, seed=0):
    """`amount`, its class `band` and the count `visits` follow `size` and `age`, and not `shop` or `hour`."""
    random = np.random.default_rng(seed)
    size, age = random.integers(0, 40, n_rows), random.integers(0, 25, n_rows)
    amount = 5 + size / 4 + age / 5 + random.uniform(-1, 1, n_rows)
    return pd.DataFrame(
        {
            "size": size,
            "age": age,
            "shop": random.choice(["east", "north", "west"], n_rows),
            "hour": random.integers(0, 24, n_rows),
            "amount": amount,
            "band": np.array(["low", "mid", "top"])[np.digitize(amount, [10, 14])],
            "visits": random.poisson(amount / 4),
        }
    )


def is_planted(frame):
    return (frame["shop"] == "west") & (frame["hour"] >= 18)


def broken_sales(n_rows=1500, seed=1):
    """In the west, the evening's amounts are 6 too high."""
    frame = sales(n_rows, seed)
    frame["amount"] += 6 * is_planted(frame)
    return frame


def columns_for(frame, target):
    """Without the other targets."""
    return frame[[*MODEL_FEATURES, "shop", "hour", target]]
