"""List the candidates of a search, as scikit-learn lists them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.model_selection import ParameterGrid, ParameterSampler

from disttree.algorithms.domains import is_whole
from disttree.algorithms.parameters import DECLARED, refusal
from disttree.errors import InputError

MOST_CANDIDATES = 100_000


def grid_candidates(grid: Any) -> list[dict[str, Any]]:
    with _explained():
        combinations = ParameterGrid(grid)
    n_candidates = sum(math.prod(map(len, each.values())) for each in combinations.param_grid)
    if not 1 <= n_candidates <= MOST_CANDIDATES:
        raise InputError(
            f"The grid has {n_candidates:,} candidates, and must have from 1 to {MOST_CANDIDATES:,}. "
            "Change it, or draw some of them at random."
        )
    return list(combinations)


def drawn_candidates(distributions: Any, n_candidates: int, random_state: object) -> list[dict[str, Any]]:
    if not is_whole(n_candidates) or not 1 <= n_candidates <= MOST_CANDIDATES:
        raise refusal("n_iter", n_candidates, f"a whole number from 1 to {MOST_CANDIDATES:,}")
    seed = (DECLARED["random_state"].checked("random_state", random_state) or 0) % 2**32
    with _explained():
        sampler = ParameterSampler(distributions, n_candidates, random_state=seed)
        sampler.n_iter = len(sampler)  # fewer, if lists have no more combinations
        candidates = list(sampler)
    if not candidates:
        raise InputError("There are no parameters to draw. Give a list or a distribution for each.")
    return candidates


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise InputError(f"The parameters to search are malformed. {error}") from error
