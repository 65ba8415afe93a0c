"""The Tweedie deviances, from Poisson's to the gamma's. A score is the logarithm of the mean."""

import numpy as np

from disttree._native import Array, Floats, inner, scratch
from disttree._native.elementary import LN2, SMALLEST_NORMAL, exp, log2
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData, Span
from disttree.dataset.target_domain import require_rows_in, require_target_in
from disttree.dataset.validation import Validation
from disttree.ensembles.losses.base import Loss, Means, Quantiles
from disttree.ensembles.losses.logarithms import logs_of, safe_lengths
from disttree.errors import InputError
from disttree.model.schema import Target

_LARGEST_OFFSET = 100.0
_LARGEST_TERM = 1e250  # so that it is still finite once it is weighted


class Tweedie(Loss):
    """With a mean m and a power p, the gradient is m^(2-p) - y m^(1-p)."""

    link_name = "log"
    is_unbounded = True
    fixed_power: float | None = None

    def __init__(self, target: Target, parameters: Parameters) -> None:
        super().__init__(target, parameters)
        self.power, self._who = self.fixed_power or float(parameters.tweedie_power), parameters.loss

    def check(self, dataset: EncodedData, validation: Validation | None = None) -> None:
        who, allows_zero = f"the {self._who} loss", self.power < 2
        require_target_in(dataset, who, allows_zero)
        if validation is not None:
            require_rows_in(validation.shards, "The validation data's target", who, allows_zero)
        span = dataset.plan.offset_span
        if span is not None and abs(farthest := max(span.low, span.high, key=abs)) > _LARGEST_OFFSET:
            raise InputError(
                f"The offset {dataset.offset!r} reaches {farthest:g}, and {who} multiplies the mean by its "
                "exponential. Give the logarithm of the exposure."
            )

    def row_losses(self, target: Array, scores: Floats) -> Floats:
        out = scratch(len(target))
        _fill_deviances(target, scores[0], self.power, out)
        return out

    def derivatives(self, target: Array, scores: Floats) -> tuple[Floats, Floats]:
        observed, expected = self._terms(target, scores)
        gradient = expected - observed
        if 1 < self.power < 2:
            return gradient, (2 - self.power) * expected + (self.power - 1) * observed
        return gradient, expected if self.power == 1 else observed

    def _terms(self, target: Array, scores: Floats) -> tuple[Floats, Floats]:
        observed, expected = scratch(scores.shape), scratch(scores.shape)
        _fill_gradient_terms(target, scores[0], self.power, observed[0], expected[0])
        return observed, expected

    def hessian_unit(self, targets: Span) -> float:
        _, at_largest = self._terms(np.zeros(1), logs_of(np.array([[targets.high]])))
        return min(1.0, float(at_largest[0, 0]))

    def link(self, means: Floats) -> Floats:
        return logs_of(means)

    def baseline_with_offsets(self, means: Means, quantiles: Quantiles) -> Floats:
        logs = logs_of(means(self._terms, 0.0))
        return logs[:1] - logs[1:]

    def moves(self, steps: Floats, learning_rate: float) -> Floats:
        """One large target can make a step as large as itself, so no move may pass the safe length."""
        longest = safe_lengths(steps)
        return np.asarray(np.clip(learning_rate * steps, -longest, longest))


class Poisson(Tweedie):
    fixed_power = 1.0


class Gamma(Tweedie):
    fixed_power = 2.0


@inner
def _fill_gradient_terms(y: Floats, score: Floats, power: float, observed: Floats, expected: Floats) -> None:
    """Write y m^(1-p) and m^(2-p). All have an entry for each row."""
    for row in range(len(y)):
        observed[row] = min(y[row] * exp((1.0 - power) * score[row]), _LARGEST_TERM)
    for row in range(len(y)):
        expected[row] = min(exp((2.0 - power) * score[row]), _LARGEST_TERM)


@inner
def _fill_deviances(y: Floats, score: Floats, power: float, out: Floats) -> None:
    """All have an entry for each row. No target is negative, nor 0 if the power is 2."""
    low, high = 1.0 - power, 2.0 - power
    for row in range(len(y)):
        out[row] = LN2 * log2(max(y[row], SMALLEST_NORMAL))
    if power == 1.0:
        for row in range(len(y)):
            out[row] = y[row] * (out[row] - score[row] - 1.0) + exp(score[row])
    elif power == 2.0:
        for row in range(len(y)):
            out[row] = score[row] - out[row] - 1.0 + y[row] * exp(-score[row])
    else:
        for row in range(len(y)):
            out[row] = y[row] * (exp(low * out[row]) / high - exp(low * score[row])) / low
        for row in range(len(y)):
            out[row] += exp(high * score[row]) / high
    for row in range(len(y)):
        out[row] = min(max(2.0 * out[row], 0.0), _LARGEST_TERM)
