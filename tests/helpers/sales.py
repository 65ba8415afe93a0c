"""Sales to check drift on, and the population stability index by its formula."""

import numpy as np
import pandas as pd


def sales(n_rows=4000, seed=0):
    """Features, and a noisy number that depends on them. Every seed draws from the same population."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "price": random.lognormal(3, 0.7, n_rows),
            "age": np.where(random.random(n_rows) < 0.1, np.nan, random.normal(40, 10, n_rows)),
            "items": random.integers(1, 6, n_rows),
            "shop": random.choice(["east", "north", "south"], n_rows, p=[0.5, 0.3, 0.2]),
        }
    )
    return frame, np.log(frame["price"] / 20) + (frame["shop"] == "east") + random.normal(-0.5, 1, n_rows)


def in_cents(frame):
    return frame.assign(price=100 * frame["price"])


def textbook_psi(before, now):
    before, now = (np.maximum(np.divide(each, np.sum(each)), 1e-4) for each in (before, now))
    return np.sum((now - before) * np.log(now / before))


def rows_in(edges, values):
    """The missing values, and those in each bin between the edges."""
    values = np.asarray(values, float)
    present = values[~np.isnan(values)]
    bins = np.searchsorted(np.array(edges[1:-1], float), present)
    return (len(values) - len(present), *np.bincount(bins, minlength=len(edges) - 1).tolist())
