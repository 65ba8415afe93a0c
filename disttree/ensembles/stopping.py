"""Whether boosting stops early, and how many rounds it then keeps."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from disttree.algorithms.parameters import HIST, Parameters
from disttree.dataset.binning.plan import Plan

_FEW_ROWS = 10_000  # for each tree of a round: too few to spare any


def may_stop_early(parameters: Parameters) -> bool:
    """Before the rows have been counted."""
    return bool(parameters.n_iter_no_change and parameters.early_stopping)


def with_stopping_settled(parameters: Parameters, plan: Plan, has_validation: bool = False) -> Parameters:
    """Without `n_iter_no_change` if `early_stopping` turns it off, so that it alone decides."""
    has_few_rows = plan.n_rows <= _FEW_ROWS * plan.target.n_scores
    is_too_small = parameters.early_stopping == "auto" and has_few_rows and not has_validation
    is_off = parameters.algorithm == HIST and (is_too_small or not parameters.early_stopping)
    return parameters.but(n_iter_no_change=None) if is_off else parameters


def without_stopping(parameters: Parameters, n_rounds: int) -> dict[str, Any]:
    """The parameters that make a fit take just so many rounds."""
    off = {"early_stopping": False} if parameters.algorithm == HIST else {"n_iter_no_change": None}
    return {"n_estimators": n_rounds, **off}


def mean_held_losses(histories: Sequence[Mapping[str, Any]], first: int = 0) -> list[float]:
    """For each round from that index on, over fits that went in step."""
    curves = (each.get("validation_loss", ())[first:] for each in histories)
    return list(map(fmean, zip(*curves, strict=True)))


def best_rounds(losses: list[float], tolerance: float, is_relative: bool) -> int:
    """How many rounds it took to make the last improvement of more than the tolerance."""
    best = 0
    for index, loss in enumerate(losses):
        best = index if loss < losses[best] - tolerance * (losses[best] if is_relative else 1) else best
    return min(best + 1, len(losses))
