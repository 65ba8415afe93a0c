"""The data and the fits behind the golden fingerprints and the files that each release saves.

`python -m tests.helpers.golden FOLDER` records them with whichever disttree is imported. Nothing that has
been recorded may change, so add cases and columns only in ways that leave the old ones as they are.
"""

import json
import pickle
import sys
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pyarrow as pa

import disttree
from tests.helpers.faults import interrupt

NUMBERS = ["size", "count", "width"]
FEATURES = [*NUMBERS, "colour", "shop", "flag", "when", "price"]


def golden_table(n_rows=1200):
    """From integers and NumPy's frozen generator, so that it is the same on every machine and version."""
    random = np.random.RandomState(7)

    def draw(below):
        return random.randint(0, below, n_rows, np.int64)

    def bell():
        return (draw(4096) + draw(4096) + draw(4096) - 6144) / 2048

    size, width, count, colour, shop, days = bell(), bell(), draw(12), draw(4), draw(40), draw(900)
    flag, cents = draw(2) == 1, draw(5000)
    amount = size + (colour == 0) + count % 3 / 2 + days / 1024 + (shop % 5 == 0) + flag * width + bell() / 2
    rare = np.where(draw(150) == 0, 2 + draw(3), size + bell() / 4 > 0)
    return pa.table(
        {
            "size": pa.array(size, mask=draw(20) == 0),
            "count": count,
            "width": width.astype(np.float32),
            "colour": pa.array(np.array(["red", "green", "blue", "grey"])[colour], mask=draw(20) == 0),
            "shop": [f"shop {each}" for each in shop],
            "flag": pa.array(flag, mask=draw(30) == 0),
            "when": pa.array(days * 86_400 * 10**6, pa.timestamp("us")),
            "price": pa.array([Decimal(int(each)) / 100 for each in cents], pa.decimal128(9, 2)),
            "amount": amount,
            "small_amount": amount / 128,
            "two": amount > 1.5,
            "three": np.array(["low", "mid", "high"])[np.digitize(amount, [0.75, 2.0])],
            "six": np.digitize(amount, [0, 0.75, 1.5, 2.25, 3]),
            "rare": rare,
            "weight": (1 + draw(16)) / 4,
        }
    )


class Case(NamedTuple):
    estimator: str
    target: str
    parameters: dict
    weight: str | None = None

    def unfitted(self, **more):
        return getattr(disttree, self.estimator)(**{"features": FEATURES} | self.parameters | more)

    def fit(self, table, **more):
        return self.unfitted(**more).fit(table, self.target, self.weight)


def _cases_of(estimator):
    return lambda target, weight=None, **parameters: Case(estimator, target, parameters, weight)


tree, number_tree = _cases_of("DecisionTreeClassifier"), _cases_of("DecisionTreeRegressor")
id3, c45 = _cases_of("ID3Classifier"), _cases_of("C45Classifier")
forest, number_forest = _cases_of("RandomForestClassifier"), _cases_of("RandomForestRegressor")
boosting, number_boosting = _cases_of("GradientBoostingClassifier"), _cases_of("GradientBoostingRegressor")

_OF_THE_FIRST_RELEASE = {
    "gini": tree("three"),
    "gini-two-classes": tree("two", max_depth=6),
    "gini-exact": tree("three", max_bins=None),
    "gini-few-bins": tree("six", max_bins=8, max_depth=7),
    "gini-weights": tree("three", "weight", max_depth=8),
    "gini-balanced": tree("six", class_weight="balanced", max_depth=6),
    "gini-pruned": tree("three", ccp_alpha=0.003),
    "gini-best-first": tree("three", max_leaf_nodes=20),
    "gini-limits": tree("two", min_samples_leaf=9, min_samples_split=0.03, min_impurity_decrease=0.001),
    "gini-rare-categories": tree("three", max_categories=6, categorical=["count"], max_depth=6),
    "entropy": tree("six", criterion="entropy", max_depth=8),
    "entropy-exact-weights": tree("two", "weight", criterion="entropy", max_bins=None),
    "error": tree("three", criterion="error", max_depth=5),
    "error-exact": tree("two", criterion="error", max_depth=4, max_bins=None),
    "variance": number_tree("amount"),
    "variance-exact": number_tree("amount", max_bins=None, max_depth=8),
    "variance-weights": number_tree("amount", "weight", max_depth=7, min_samples_leaf=4),
    "variance-pruned": number_tree("amount", ccp_alpha=0.004, min_impurity_decrease=0.0005),
    "variance-best-first": number_tree("amount", "weight", max_leaf_nodes=15, max_bins=None),
    "mae": number_tree("amount", criterion="absolute_error", max_depth=5),
    "mae-exact-weights": number_tree("amount", "weight", criterion="mae", max_depth=4, max_bins=None),
    "mae-pruned": number_tree("six", criterion="mae", max_leaf_nodes=12, ccp_alpha=0.01),
    "id3": id3("three"),
    "id3-binned-weights": id3("two", "weight", max_bins=16, max_depth=4, min_samples_split=10),
    "id3-numbers": id3("six", features=NUMBERS, class_weight="balanced", max_depth=6),
    "c45": c45("three"),
    "c45-unpruned": c45("two", prune=False),
    "c45-no-raising": c45("six", subtree_raising=False, confidence=0.1, min_samples_leaf=5),
    "c45-binned-weights": c45("three", "weight", max_bins=32, min_gap=0.0001),
    "forest": forest("three", n_estimators=5),
    "forest-entropy-exact": forest("two", n_estimators=3, criterion="entropy", max_bins=None, max_depth=7),
    "forest-weights": forest("six", "weight", n_estimators=3, max_samples=0.5, class_weight="balanced"),
    "forest-pruned": forest("two", n_estimators=3, max_leaf_nodes=9, ccp_alpha=0.002, random_state=3),
    "forest-no-bootstrap": forest("three", n_estimators=3, bootstrap=False, max_features=2, max_depth=5),
    "forest-variance": number_forest("amount", n_estimators=4, max_depth=8),
    "forest-variance-exact": number_forest("amount", "weight", n_estimators=2, max_bins=None, max_features=3),
    "forest-mae": number_forest("amount", n_estimators=2, criterion="mae", max_depth=3, max_features=0.5),
    "boosting-two-classes": boosting("two"),
    "boosting-three-classes": boosting("three", n_estimators=40),
    "boosting-six-classes": boosting("six", n_estimators=10, l2_regularization=1.0),
    "boosting-exact-weights": boosting("two", "weight", n_estimators=8, max_bins=None, max_depth=5),
    "boosting-sampled": boosting("three", n_estimators=8, subsample=0.6, max_features=3, random_state=1),
    "boosting-best-first": boosting("two", n_estimators=6, max_leaf_nodes=12, max_depth=None),
    "boosting-stopped-early": boosting("two", learning_rate=0.3, n_iter_no_change=3),
    "boosting-squared": number_boosting("amount", n_estimators=30),
    "boosting-squared-deep": number_boosting("amount", "weight", n_estimators=4, max_depth=10, max_bins=None),
    "boosting-squared-stopped-early": number_boosting("amount", learning_rate=0.5, n_iter_no_change=2, tol=0),
    "boosting-absolute": number_boosting("amount", n_estimators=6, loss="absolute_error"),
    "boosting-quantile": number_boosting("amount", "weight", n_estimators=5, loss="quantile", alpha=0.2),
    "boosting-quantile-best-first": number_boosting(
        "amount", n_estimators=3, loss="quantile", max_leaf_nodes=5
    ),
}
_MONOTONE = {"size": 1, "when": 1, "width": -1}
CASES = {
    name: case._replace(parameters=case.parameters | {"category_penalty": 0})
    if case.estimator.startswith(("DecisionTree", "RandomForest"))
    else case
    for name, case in _OF_THE_FIRST_RELEASE.items()
} | {
    "gini-penalised": tree("three", "weight", max_depth=7),
    "variance-penalised": number_tree("amount", "weight", max_depth=7, max_features=5),
    "mae-penalised-monotone": number_tree("amount", criterion="mae", max_depth=4, monotonic_cst=_MONOTONE),
    "poisson": number_tree("six", criterion="poisson", max_depth=6, min_weight_fraction_leaf=0.01),
    "forest-penalised-monotone": forest("two", n_estimators=3, max_depth=7, monotonic_cst=_MONOTONE),
    "boosting-constrained": boosting(
        "two", n_estimators=5, max_depth=4, monotonic_cst=_MONOTONE, interaction_cst="pairwise"
    ),
    "boosting-best-first-six-classes": boosting("six", n_estimators=2, max_leaf_nodes=9, max_depth=None),
    "boosting-tweedie": number_boosting("six", "weight", n_estimators=4, loss="tweedie"),
    "boosting-drawn": boosting("three", "weight", n_estimators=4, gradient_subsample=0.5, gradient_bits=5),
}

# Each of these is saved in every form. Its checkpoint is taken after this many saves.
SAVED_CASES = {
    "tree": (tree("three", max_depth=5, class_weight={"low": 2.0}), 3),
    "number-tree": (number_tree("amount", "weight", max_depth=4, max_bins=None), 2),
    "median-tree": (number_tree("amount", criterion="mae", max_leaf_nodes=9), 2),
    "id3": (id3("two", max_depth=4, features=[*NUMBERS, "colour", "flag"]), 2),
    "c45": (c45("three", max_depth=4, features=[*NUMBERS, "colour", "flag"]), 2),
    "forest": (forest("three", n_estimators=4, max_leaf_nodes=6), 2),
    "number-forest": (number_forest("amount", n_estimators=40, max_depth=1, oob_score=True), 1),
    "boosting": (boosting("three", n_estimators=4, max_depth=2, subsample=0.8), 2),
    "number-boosting": (number_boosting("amount", n_estimators=4, loss="absolute_error"), 2),
    # Later releases train other models from these two, but must resume them to the ones recorded.
    "rare-classes": (boosting("rare", n_estimators=6, max_depth=2, learning_rate=1.0), 1),
    "small-target": (number_boosting("small_amount", n_estimators=12, max_depth=2, n_iter_no_change=4), 2),
}
PREDICTED_ROWS = 40


def answers(model, table):
    rows = table[:PREDICTED_ROWS]
    found = {"predict": model.predict(rows).tolist(), "importances": model.feature_importances_.tolist()}
    return found | ({"proba": model.predict_proba(rows).tolist()} if hasattr(model, "classes_") else {})


def record_fingerprints(path):
    """Cases that have been recorded keep their fingerprints."""
    table, known = golden_table(), json.loads(path.read_text()) if path.exists() else {}
    found = {name: known.get(name) or case.fit(table).fingerprint_ for name, case in CASES.items()}
    path.write_text(json.dumps(found, indent=1) + "\n")


def record_files(folder):
    folder.mkdir()
    table = golden_table()
    for name, (case, n_saves) in SAVED_CASES.items():
        model = case.fit(table)
        (folder / f"{name}.fresh.pickle").write_bytes(pickle.dumps(model))
        # Once it has been used, a model also holds what it has cached.
        expected = {"fingerprint": model.fingerprint_, "answers": answers(model, table)}
        (folder / f"{name}.expected.json").write_text(json.dumps(expected) + "\n")
        model.explain(table[:2])
        model.to_html()
        model.save(folder / f"{name}.model.json")
        (folder / f"{name}.used.pickle").write_bytes(pickle.dumps(model))
        joblib.dump(model, folder / f"{name}.joblib", compress=3)
        assert interrupt(case.unfitted(checkpoint=folder), table, case.target, n_saves, case.weight)
        (folder / "checkpoint.npz").rename(folder / f"{name}.checkpoint.npz")


if __name__ == "__main__":
    record_fingerprints(Path(sys.argv[1]) / "golden.json")
    record_files(Path(sys.argv[1]) / disttree.__version__)
