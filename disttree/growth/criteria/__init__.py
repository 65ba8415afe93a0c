"""Impurity criteria: a file for each, and one kernel that calls any of them by its code.

A criterion is a kernel `(table, n_rows, n_columns, out)` that sets `out[i]` to the impurity of row i of a
flattened table, times the row's weight. A row holds class weights or, in regression, a weight and the
weighted sum of the targets. The formula must be concave, or the bounds of the exact search would drop good
splits. It may use IEEE operations only, and should not subtract nearly equal numbers, so that one row of a
rare class among billions still registers.
"""

from collections.abc import Callable
from functools import reduce
from pkgutil import resolve_name
from typing import Any, cast

import numpy as np
from numba import typeof
from numba.extending import intrinsic

from disttree._native import Floats, inlined, kernel

CLASS_CRITERIA = {
    "gini": "gini:gini",
    "entropy": "entropy:entropy",
    "log_loss": "entropy:entropy",
    "error": "error:error",
}
REGRESSION_CRITERIA = {
    "squared_error": "variance:variance",
    "variance": "variance:variance",
    "friedman_mse": "variance:variance",
}
_OF_ONE_ALGORITHM = {"j48_entropy": "entropy:j48_entropy", "poisson": "poisson:poisson"}
_LOCATIONS = CLASS_CRITERIA | REGRESSION_CRITERIA | _OF_ONE_ALGORITHM
_DISTINCT = list(dict.fromkeys(_LOCATIONS.values()))
_USUAL = [_DISTINCT.index(location) for location in ("gini:gini", "variance:variance")]
CODES = {name: _DISTINCT.index(location) for name, location in _LOCATIONS.items()}
# A kernel is compiled for each type of code, so the defaults need not wait for the logarithms of the rest.
CODES |= {name: cast(int, np.uint8(code)) for name, code in CODES.items() if code in _USUAL}


def _chained(earlier: Callable[..., None], own_code: int) -> Callable[..., None]:
    """A kernel cannot index a list of kernels, so each link tests for one code and passes the others on."""
    own = resolve_name(f"{__name__}.{_DISTINCT[own_code]}")

    @inlined
    def link(code: int, table: Floats, n_rows: int, n_columns: int, out: Floats) -> None:
        """One criterion, or else those registered before it."""
        if code == own_code:
            own(table, n_rows, n_columns, out)
        else:
            earlier(code, table, n_rows, n_columns, out)

    return link


@inlined
def _no_criterion(code: int, table: Floats, n_rows: int, n_columns: int, out: Floats) -> None:
    """The end of the chain, which no code reaches."""


_usual_criteria = reduce(_chained, _USUAL, _no_criterion)
_all_criteria = reduce(_chained, range(len(_DISTINCT)), _no_criterion)


@intrinsic  # type: ignore[untyped-decorator]
def _criteria_for(_: Any, code: Any) -> Any:
    """The chain for this type of code. With `isinstance`, numba would compile both."""
    chain = _usual_criteria if code.bitwidth == 8 else _all_criteria
    return typeof(chain)(code), lambda context, *_: context.get_dummy_value()


@inlined
def weighted_impurities(code: int, table: Floats, n_rows: int, n_columns: int, out: Floats) -> None:
    """Call the criterion that has this code."""
    _criteria_for(code)(code, table, n_rows, n_columns, out)


@kernel
def costs_of(code: int, table: Floats) -> Floats:
    """The weighted impurity of each row of `table`, which is (rows, columns) and contiguous."""
    costs = np.empty(len(table))
    weighted_impurities(code, table.reshape(table.size), len(table), table.shape[1], costs)
    return costs
