"""Check and settle how a model is to be inspected, before any data is read."""

import difflib
import reprlib
from collections.abc import Iterable
from contextlib import AbstractContextManager
from numbers import Integral

from disttree._native.tuning import tuned, tuning
from disttree.errors import InputError, listed
from disttree.model import Fitted

_ROWS_TIMES_TREES, _FEWEST_BATCH_ROWS = 1 << 19, 2048


def small_batches(model: Fitted) -> AbstractContextManager[object]:
    """Each row goes down every tree many times, so even a small table is worth sharing among the threads."""
    batch_rows = max(_FEWEST_BATCH_ROWS, _ROWS_TIMES_TREES // len(model.trees))
    return tuned(batch_rows=min(batch_rows, tuning().batch_rows))


def whole_number(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"`{name}` is {value!r}. Give a whole number from {least:,} to {most:,}.")
    return int(value)


def named_features(model: Fitted, given: object) -> list[str]:
    """From a name or a position in `feature_names_in_`, or from several."""
    known = list(model.importances)
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not items:
        raise InputError("`features` is empty. Name a feature of the model.")
    names = [_named_feature(model, known, each) for each in items]
    if len(set(names)) < len(names):
        raise InputError(f"`features` has one feature twice: {listed(names)}. Name each once.")
    return names


def _named_feature(model: Fitted, known: list[str], item: object) -> str:
    if isinstance(item, Integral) and str(item) not in known and 0 <= int(item) < len(known):
        item = known[int(item)]
    if not isinstance(item, str | Integral):
        raise InputError(f"`features` holds {reprlib.repr(item)}. Give features' names or positions.")
    if (name := str(item)) == model.offset:
        raise InputError(
            f"{name!r} is the model's offset, and no feature. It adds its own value to the score."
        )
    if name not in known:
        nearest = difflib.get_close_matches(name, known, n=1)
        fix = f"Did you mean {nearest[0]!r}?" if nearest else f"Its features are {listed(known)}."
        raise InputError(f"The model has no feature {item!r}. {fix}")
    return name
