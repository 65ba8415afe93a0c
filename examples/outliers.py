"""A few mistyped prices pull a variance tree off, and the tree of absolute errors holds.

python examples/outliers.py
"""

import numpy as np
import pandas as pd

from disttree import DecisionTreeRegressor


def flats(n_rows: int, seed: int) -> pd.DataFrame:
    """Made-up flats, whose price depends on their area and on being in the centre."""
    random = np.random.default_rng(seed)
    area, district = (
        random.uniform(30, 130, n_rows).round(),
        random.choice(["centre", "east", "west"], n_rows),
    )
    price = np.where(area > 80, 400, 200) + 100 * (district == "centre") + random.normal(0, 15, n_rows)
    return pd.DataFrame(
        {"area": area, "district": district, "floor": random.integers(0, 20, n_rows), "price": price}
    )


if __name__ == "__main__":
    training, clean = flats(5000, seed=0), flats(5000, seed=1)
    training.loc[::250, "price"] *= 1000  # 20 prices that were not given in thousands
    for criterion in ("variance", "mae"):
        model = DecisionTreeRegressor(criterion, max_depth=2).fit(training, "price")
        error = np.abs(model.predict(clean) - clean["price"]).mean()
        print(f"{model.to_text()}\n\nBy {criterion}, the mean error on clean prices is {error:.1f}\n")
