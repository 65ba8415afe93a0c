"""Two ways to make a round cheaper by chance: sample rows by their gradients, and round those to a few bits.

Both keep every sum's expected value. Every draw is a hash of the row and the tree, never of its position.
"""

from typing import NamedTuple

import numpy as np

from disttree._native import Bools, Floats, UInt64s, inner, scratch
from disttree.algorithms.parameters import Parameters
from disttree.dataset.binning.sample import mix
from disttree.dataset.sampling import SURELY_SOME
from disttree.ensembles.loss_sums import LossSums
from disttree.ensembles.losses.base import Loss
from disttree.histograms.gradients import Gradients, QuantizedGradients, WideGradients

_SMALLEST_MEAN = 1e-250
_ROUNDING = 1 + 2.0**-40


class GradientDraw(NamedTuple):
    """A row's chance is `per_gradient` times its gradient's size, plus `per_hessian` times its Hessian.

    That is kept between `least_chance` and 1. A drawn row's derivatives are divided by its chance, which
    the second term keeps from growing huge where the gradient is near 0.
    """

    per_gradient: float = 0.0
    per_hessian: float = 0.0
    least_chance: float = 1.0
    gradient_unit: float = 0.0  # derivatives are rounded to multiples of these, unless they are 0
    hessian_unit: float = 0.0
    largest_hessian: float = 0.0  # that a drawn row can have

    def applied(
        self, identity: UInt64s, key: int, gradient: Floats, hessian: Floats
    ) -> tuple[Floats, Floats, Bools]:
        """The derivatives that each row would have in the tree, and whether it is drawn."""
        out = scratch(len(gradient)), scratch(len(gradient)), scratch(len(gradient), bool)
        _draw(self, identity, np.uint64(key), gradient, hessian, out)
        return out


def planned_draw(
    parameters: Parameters, loss: Loss, sums: LossSums, n_rows: int
) -> tuple[GradientDraw, Gradients]:
    """A round's draw from so many rows, and the statistic that can sum what it gives."""
    share, bits = parameters.gradient_subsample, parameters.gradient_bits
    totals = np.array([float(sums.absolute_gradient), float(sums.hessian)])
    draw, largest = GradientDraw(), np.array([sums.largest_gradient, sums.largest_hessian])
    if share < 1:
        # A row with either of these is sure to be drawn, and one that is not counts for less.
        sure = 2 * np.maximum(totals / (n_rows * loss.n_outputs), _SMALLEST_MEAN) / share
        least_chance = min(1.0, SURELY_SOME / (n_rows * parameters.subsample))
        draw = GradientDraw(per_gradient=1 / sure[0], per_hessian=1 / sure[1], least_chance=least_chance)
        largest, totals = np.maximum(largest, sure), totals + n_rows * sure
    gradient, hessian = (_ROUNDING * largest).tolist()
    draw = draw._replace(largest_hessian=2 * hessian)
    if bits:
        quantized = QuantizedGradients(gradient, hessian, bits)
        units = 2.0**quantized.gradient_exponent, 2.0**quantized.hessian_exponent
        return draw._replace(gradient_unit=units[0], hessian_unit=units[1]), quantized
    return draw, WideGradients(*totals.tolist()) if loss.is_unbounded else Gradients(gradient, hessian)


@inner
def _draw(
    draw: GradientDraw,
    identity: UInt64s,
    key: np.uint64,
    gradient: Floats,
    hessian: Floats,
    out: tuple[Floats, Floats, Bools],
) -> None:
    """All have an entry for each row. One hash gives three draws: of 31 bits, of 16 and of 16."""
    new_gradient, new_hessian, is_drawn = out
    per_gradient_unit, per_hessian_unit = 1 / draw.gradient_unit, 1 / draw.hessian_unit
    for row in range(len(gradient)):
        bits = mix(identity[row] + key)
        chance = abs(gradient[row]) * draw.per_gradient + hessian[row] * draw.per_hessian
        chance = min(max(chance, draw.least_chance), 1.0)
        is_drawn[row] = np.int32(bits >> np.uint64(33)) < chance * 2.0**31
        weight = 1 / chance
        own_gradient, own_hessian = gradient[row] * weight, hessian[row] * weight
        if draw.gradient_unit:
            low = np.int32(bits & np.uint64(0xFFFF))
            middle = np.int32(bits >> np.uint64(16) & np.uint64(0xFFFF))
            own_gradient = (
                np.floor(own_gradient * per_gradient_unit + (low + 0.5) * 2.0**-16) * draw.gradient_unit
            )
            own_hessian = (
                np.floor(own_hessian * per_hessian_unit + (middle + 0.5) * 2.0**-16) * draw.hessian_unit
            )
        new_gradient[row], new_hessian[row] = own_gradient, own_hessian
