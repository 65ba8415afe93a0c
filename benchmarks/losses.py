"""Held-out deviance of the losses and the constraints, beside LightGBM's with matching parameters.

DISTTREE_REFERENCE_DATA=... python -m benchmarks.losses [DATA...]
"""

import sys
import warnings
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import huber
from sklearn import metrics

import disttree
from benchmarks.accuracy import rows_of

SHARED = {"n_estimators": 100, "learning_rate": 0.1, "min_child_weight": 1e-3}
OURS = {"max_depth": None, "max_leaf_nodes": 31, "min_samples_leaf": 20}
# LightGBM otherwise doubles Poisson's Hessian, which halves each step.
THEIRS = {"num_leaves": 31, "min_child_samples": 20, "poisson_max_delta_step": 1e-9}
POWERS = {"squared_error": 0, "poisson": 1, "tweedie": 1.5, "gamma": 2}
OBJECTIVES = {"squared_error": "l2", "log_loss": "binary"}


class Case(NamedTuple):
    data: str
    target: str
    loss: str
    offset: str | None = None
    monotonic_cst: dict | None = None
    interaction_cst: list | None = None

    def __str__(self):
        extras = [name for name in self._fields[3:] if getattr(self, name)]
        return f"{self.data}, {self.target} | {', '.join([self.loss, *extras])}"


HOUSE = "california-housing", "median_house_value"
CASES = [
    Case("policies", "claims", "poisson"),
    Case("policies", "claims", "poisson", "log_years"),
    Case("policies", "claims", "poisson", "log_years", {"bonus": -1, "power": 1}),
    Case("policies", "claims", "poisson", "log_years", None, [["age", "power"], ["density", "region"]]),
    Case("policies", "severity", "gamma"),
    Case("policies", "cost", "tweedie", "log_years"),
    *(Case("diamonds", "price", loss) for loss in ("poisson", "gamma", "tweedie", "huber")),
    Case("diamonds", "price", "gamma", None, {"carat": 1, "x": 1, "y": 1, "z": 1}),
    *(Case(*HOUSE, loss) for loss in ("poisson", "gamma", "tweedie", "huber")),
    Case(*HOUSE, "squared_error", None, {"median_income": 1}),
    Case(*HOUSE, "squared_error", None, None, [["latitude", "longitude"]]),
    Case("adult", "income", "log_loss", None, {"education-num": 1, "capital-gain": 1, "hours-per-week": 1}),
    Case("adult", "income", "log_loss", None, None, [["age", "education-num", "occupation"]]),
]


def policies(target, n_rows=200_000):
    """Motor policies: about one claim in ten years, of a cost with a long tail."""
    random = np.random.default_rng(0)
    age, power, bonus = (random.integers(*each, n_rows) for each in ((18, 90), (4, 16), (0, 14)))
    density, region = random.lognormal(6, 1.5, n_rows), random.integers(0, 22, n_rows)
    years = np.minimum(random.exponential(1.0, n_rows) + 0.01, 1.0)
    risk = np.exp(-(age - 18) / 8) * power / 8 - bonus / 12 + np.log(density) / 8 + np.sin(region) / 4
    claims = random.poisson(years * 0.08 * np.exp(risk))
    cost = random.gamma(0.8 * claims, 900 * np.exp(power / 12 + np.cos(region) / 4))
    targets = {"claims": claims, "cost": cost, "severity": cost / np.where(claims, claims, np.nan)}
    columns = {"age": age, "power": power, "bonus": bonus, "density": density, "region": region.astype(str)}
    return pd.DataFrame(columns | {"log_years": np.log(years), target: targets[target]}).dropna()


def our_predictions(case, trained, y, held):
    kind = disttree.GradientBoostingClassifier if y.dtype == bool else disttree.GradientBoostingRegressor
    constraints = {"monotonic_cst": case.monotonic_cst, "interaction_cst": case.interaction_cst}
    model = kind(loss=case.loss, **SHARED, **OURS, **constraints).fit(trained, y, offset=case.offset)
    return model.predict_proba(held)[:, 1] if y.dtype == bool else model.predict(held)


def their_predictions(case, trained, y, held, transition):
    """An `init_score` turns off LightGBM's own baseline, so it is given the best constant too."""
    names = [name for name in trained if name != case.offset]
    options, start, held_start = {"objective": OBJECTIVES.get(case.loss, case.loss)}, None, 0.0
    if case.loss == "huber":
        options["alpha"] = transition
    if case.monotonic_cst:
        options["monotone_constraints"] = [case.monotonic_cst.get(name, 0) for name in names]
    if groups := case.interaction_cst:
        rest = [name for name in names if not any(name in group for group in groups)]
        options["interaction_constraints"] = [list(map(names.index, group)) for group in (*groups, rest)]
    if case.offset:
        exposure, power = np.exp(trained[case.offset].to_numpy()), POWERS[case.loss]
        constant = np.log(np.sum(y * exposure ** (1 - power)) / np.sum(exposure ** (2 - power)))
        start, held_start = (constant + each[case.offset].to_numpy() for each in (trained, held))
    model = lightgbm.LGBMRegressor(**SHARED, **THEIRS, **options, n_jobs=1, verbose=-1)
    model.fit(trained[names], y, init_score=start)
    return model.predict(held[names]) * np.exp(held_start)


def deviances(case):
    """Ours and theirs, over five folds. LightGBM's Huber transition is fixed, so it gets our last one."""
    rows = policies(case.target) if case.data == "policies" else rows_of(case.data)
    y = rows.pop(case.target).to_numpy()
    y = y == y[0] if case.loss == "log_loss" else y.astype(float)
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    folds, found = np.random.default_rng(0).integers(0, 5, len(y)), []
    for is_held in folds == np.arange(5)[:, None]:
        trained, truth = (rows[~is_held], y[~is_held]), y[is_held]
        ours = our_predictions(case, *trained, rows)
        transition = np.quantile(abs(y - ours)[~is_held], 0.9)
        theirs = their_predictions(case, *trained, rows[is_held], transition)
        found.append([deviance(case.loss, truth, each, transition) for each in (ours[is_held], theirs)])
    return np.mean(found, axis=0)


def deviance(loss, truth, predicted, transition):
    if loss == "log_loss":
        return 2 * metrics.log_loss(truth, predicted)
    if loss == "huber":
        return 2 * huber(transition, truth - predicted).mean()
    return metrics.mean_tweedie_deviance(truth, predicted, power=POWERS[loss])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*training never saw")
    print("| Data | Loss | disttree | LightGBM | Difference |\n|---|---|---:|---:|---:|")
    for each in (case for case in CASES if case.data in (sys.argv[1:] or [case.data])):
        ours, theirs = deviances(each)
        print(f"| {each} | {ours:,.5g} | {theirs:,.5g} | {ours / theirs - 1:+.2%} |", flush=True)
