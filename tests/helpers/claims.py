"""Insurance policies: a cost that is mostly 0, and an exposure."""

import numpy as np
import pyarrow as pa


def claims(n_rows, seed=0):
    """Each seed has one region of its own."""
    random = np.random.default_rng(seed)
    age, region, years = random.uniform(18, 80, n_rows), random.integers(0, 5, n_rows), random.random(n_rows)
    counts = random.poisson((years + 0.1) * np.exp(region % 2 + (age < 35) - 0.5))
    return pa.table(
        {
            "age": age,
            "region": np.array(["north", "south", "east", f"island {seed}", "west"])[region],
            "log_years": np.log(years + 0.1),
            "w": random.integers(1, 4, n_rows) / 2,
            "cost": random.gamma(2 * counts, 50.0),
        }
    )
