"""Pair a Dask collection's rows with a target or a weight that is partitioned in its own way."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import dask
import numpy as np
import pandas as pd

from disttree.errors import InputError
from disttree.sources.schemas import require_length

_SHUFFLE_STEP = re.compile("zpartd|shuffle-transfer|hash-join-transfer")  # on disk, and peer to peer


def shares_partitions(frame: Any, values: Any) -> bool:
    """Whether a series was derived from the frame partition by partition."""
    if not hasattr(values, "expr") or hasattr(values, "chunks") or values.ndim != 1:
        return False
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return bool(values.npartitions == frame.npartitions and are_co_aligned(frame.expr, values.expr))


def aligned_pieces(
    data: Any, blocks: Sequence[Any], attached: Mapping[str, Any]
) -> list[dict[str, list[Any]]]:
    """For each block, the slices of each attached array that hold the same positions."""
    pieces: list[dict[str, list[Any]]] = [{} for _ in blocks]
    if not attached:
        return pieces
    _require_fixed_order(blocks, next(iter(attached)))
    bounds = _bounds(data, blocks)
    for name, values in attached.items():
        if not dask.is_dask_collection(values):
            own_blocks, own_bounds, cut = [values], np.array([0, len(values)]), _slice
        elif values.ndim != 1:
            raise InputError(f"{name} has {values.ndim} dimensions. Give a column's name, or one series.")
        else:
            own_blocks = list(np.ravel(values.to_delayed()))
            _require_fixed_order(own_blocks, name)
            own_bounds, cut = _bounds(values, own_blocks), dask.delayed(_slice)
        require_length(name, int(own_bounds[-1]), int(bounds[-1]))
        for piece, start, stop in zip(pieces, bounds[:-1], bounds[1:], strict=True):
            first = min(int(np.searchsorted(own_bounds, start, "right")) - 1, len(own_blocks) - 1)
            last = max(int(np.searchsorted(own_bounds, stop, "left")), first + 1)
            piece[name] = [
                cut(own_blocks[own], max(0, int(start - own_bounds[own])), int(stop - own_bounds[own]))
                for own in range(first, last)
            ]
    return pieces


def _require_fixed_order(blocks: Sequence[Any], name: str) -> None:
    if any(_SHUFFLE_STEP.search(str(key)) for key in blocks[0].__dask_graph__()):
        raise InputError(
            f"The data or {name} comes from a Dask sort, join or shuffle, which may order its rows "
            "differently each time, so they cannot be paired. Name a column, or `.persist()` it first."
        )


def _bounds(collection: Any, blocks: Sequence[Any]) -> Any:
    lengths = collection.chunks[0] if hasattr(collection, "chunks") else [np.nan]
    if np.isnan(lengths).any():
        lengths = dask.compute(*map(dask.delayed(len), blocks))
    return np.cumsum([0, *lengths])


def _slice(values: Any, start: int, stop: int) -> Any:
    if isinstance(values, pd.Series):
        return values.iloc[start:stop]
    if isinstance(values, np.ndarray):
        return values[start:stop]
    from disttree.sources.dataframes.memory import compact

    return compact(values[start:stop])


def paired(block: Any, parts: Sequence[Any], name: str) -> Any:
    """Join a block's slices. Where both sides have an index, it must confirm the pairing."""
    if not isinstance(parts[0], pd.Series):
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
    values = pd.concat(parts)
    if isinstance(block, pd.DataFrame) and not values.index.equals(block.index):
        raise InputError(
            f"{name} is partitioned or ordered differently from the data, and their indexes do not line up. "
            "Put it in the same dataframe and pass its column's name."
        )
    return values
