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

import numpy as np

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
CODES = {name: _DISTINCT.index(location) for name, location in _LOCATIONS.items()}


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


weighted_impurities = reduce(_chained, range(len(_DISTINCT)), _no_criterion)


@kernel
def costs_of(code: int, table: Floats) -> Floats:
    """The weighted impurity of each row of `table`, which is (rows, columns) and contiguous."""
    costs = np.empty(len(table))
    weighted_impurities(code, table.reshape(-1), len(table), table.shape[1], costs)
    return costs
