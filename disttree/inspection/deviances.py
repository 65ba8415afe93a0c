"""The Poisson, gamma and Tweedie deviances of single rows, as scikit-learn defines them."""

from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, inlined, kernel
from disttree._native.elementary import LN2, SMALLEST_NORMAL, exp, log2
from disttree.model import Fitted
from disttree.model.links import LARGEST_LOG

POISSON, GAMMA, TWEEDIE = DEVIANCES = ("poisson_deviance", "gamma_deviance", "tweedie_deviance")
USUAL_POWER = 1.5
_POWERS = {POISSON: 1.0, GAMMA: 2.0}
_TWO_TO_64 = 2.0**64


def own_deviance(model: Fitted) -> str | None:
    """The deviance that the model's loss or criterion lowers, if there is one."""
    name = f"{model.parameters.get('loss') or model.parameters.get('criterion')}_deviance"
    return name if name in DEVIANCES else None


def own_power(model: Fitted) -> float:
    """The Tweedie power that the model was trained for, or else the usual one."""
    if (name := own_deviance(model)) is None:
        return USUAL_POWER
    return power_of(name, float(model.parameters.get("tweedie_power", USUAL_POWER)))


def power_of(name: str, tweedie_power: float) -> float:
    return _POWERS.get(name, tweedie_power)


class RowDeviances(NamedTuple):
    values: Floats  # 0 for a row that has none
    faults: dict[str, int]  # how many rows have none, by what they have instead

    @staticmethod
    def of(truth: Array, predicted: Array, weight: Array, power: float) -> "RowDeviances":
        """`power` is 1 or more. Rows without weight are passed over."""
        is_used = weight > 0
        is_low = truth < 0 if power < 2 else truth <= 0
        is_fit = is_used & ~is_low & (predicted > 0)
        values = np.zeros(len(truth))
        values[is_fit] = _deviances(truth[is_fit].astype(np.float64), predicted[is_fit], float(power))
        faulty = {
            "a negative target" if power < 2 else "a target of 0 or less": is_low,
            "a prediction of 0 or less": predicted <= 0,
            "a deviance that no float holds": ~np.isfinite(values),
        }
        faults = {words: int(np.count_nonzero(rows & is_used)) for words, rows in faulty.items()}
        return RowDeviances(np.where(np.isfinite(values), values, 0.0), faults)


@inlined
def _log(x: float) -> float:
    """Of any positive number."""
    return (log2(x) if x >= SMALLEST_NORMAL else log2(x * _TWO_TO_64) - 64.0) * LN2


@inlined
def _raised(x: float, exponent: float) -> float:
    """Of a positive x. Infinite where `exp` would stop short."""
    logarithm = exponent * _log(x)
    return exp(logarithm) if logarithm <= LARGEST_LOG else np.inf


@kernel
def _deviances(truth: Floats, predicted: Floats, power: float) -> Floats:
    """Each row's deviance; not finite if it overflows. NumPy's last bits depend on the processor.

    Shapes: all (n_rows,). Assumes that power >= 1, and that the rows are in its domain.
    """
    out = np.empty(len(truth))
    for row in range(len(truth)):
        y, mean = truth[row], predicted[row]
        ratio = y / mean
        if y == 0:
            half = mean if power == 1 else _raised(mean, 2 - power) / (2 - power)
        elif power == 1 or power == 2:
            gap = _log(ratio) if SMALLEST_NORMAL <= ratio < np.inf else _log(y) - _log(mean)
            half = y * gap + (mean - y) if power == 1 else (ratio - 1) - gap
        else:
            of_mean = _raised(mean, 2 - power) / (2 - power) - y * _raised(mean, 1 - power) / (1 - power)
            half = _raised(y, 2 - power) / ((1 - power) * (2 - power)) + of_mean
        out[row] = 0.0 if -np.inf < half < 0 else 2 * half  # rounding can take a perfect row below 0
    return out
