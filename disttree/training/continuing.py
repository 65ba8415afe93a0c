"""What a fit must share with the model that it adds trees to, and what it can say of that model's trees."""

from collections.abc import Sequence

import numpy as np

from disttree._io.progress import Tick
from disttree.algorithms.parameters import DECLARED, Parameters, as_recorded, parameters_of
from disttree.dataset import EncodedData, View
from disttree.dataset.earlier import AFRESH, lies_on_bins, require_same_columns
from disttree.ensembles.state import EnsembleState
from disttree.errors import InputError, counted, warn
from disttree.inspection.out_of_bag import out_of_bag_score
from disttree.model import Ensemble

# The model's file says that these hold for all its trees.
_FIXED = ("loss", "criterion", "monotonic_cst", "interaction_cst", "init")
_OF_LOSS = {"quantile": ["alpha"], "tweedie": ["tweedie_power"]}


def require_continuable(model: Ensemble, parameters: Parameters, offset: object) -> None:
    """As far as can be told before the data is read."""
    task = "classification" if model.is_classifier else "regression"
    if (model.algorithm, task) != (parameters.algorithm, parameters.task):
        raise InputError(
            f"The model to continue is {model.algorithm} for {task}, not {parameters.algorithm} for "
            f"{parameters.task}. Keep to that, {AFRESH}."
        )
    recorded, given = as_recorded(model.algorithm, model.parameters), parameters.as_json()
    for name in (*_FIXED, *_OF_LOSS.get(parameters.loss, ())):
        old = recorded.get(name, DECLARED[name].default_for(model.algorithm, task))
        if name in parameters_of(model.algorithm, task) and old != given[name]:
            raise InputError(
                f"`{name}` is {given[name]!r}, but the model to continue has {old!r}. Keep that, {AFRESH}."
            )
    if not isinstance(offset, str | None) or offset != model.offset:
        own = "no offset. Leave it out" if model.offset is None else f"the offset {model.offset!r}. Give that"
        raise InputError(f"The model to continue has {own}, {AFRESH}.")
    n_done = len(model.trees) // (len(model.prior) if model.is_boosted else 1)
    done = counted(n_done, "round" if model.is_boosted else "tree")
    if parameters.n_estimators < n_done:
        raise InputError(
            f"`n_estimators` is {parameters.n_estimators:,}, but the model to continue already has {done}. "
            "Give the total that it should end with."
        )
    if parameters.n_estimators == n_done:
        warn(f"The model already has {done}, so it gains none. Raise the total that it should end with.")


def require_same_features(model: Ensemble, dataset: EncodedData, parameters: Parameters) -> None:
    require_same_columns(model, dataset.plan)
    groups = parameters.interaction_cst if isinstance(parameters.interaction_cst, list) else []
    by_position = isinstance(parameters.monotonic_cst, list) or any(
        isinstance(item, int) for group in groups for item in group
    )
    if by_position and (model.all_columns or model.columns) != (dataset.all_columns or dataset.columns):
        raise InputError(
            "The constraints go by position, and the columns are not in the order of the model to continue. "
            f"Put them in that order, {AFRESH}."
        )


def forest_score(
    dataset: EncodedData, views: Sequence[View], state: EnsembleState, tick: Tick
) -> float | None:
    """Out of bag. Which rows an earlier model's trees drew is known only on the data that they grew on."""
    first, earlier = 0, state.earlier
    if earlier is not None and not _drew_these_rows(earlier, dataset, views):
        if (first := state.n_earlier) == len(views):
            warn("No tree drew its rows from this data in this way, so there is no out-of-bag score.")
            return None
        warn(
            f"The first {counted(first, 'tree')} grew on other data, or drew it otherwise, so the out-of-bag "
            "score is that of the new trees alone."
        )
    return out_of_bag_score(dataset, views[first:], state.trees[first:], tick)


def _drew_these_rows(model: Ensemble, dataset: EncodedData, views: Sequence[View]) -> bool:
    if not lies_on_bins(model, dataset.plan):
        return False
    keys = np.array([view.key for view in views[: len(model.trees)]], np.uint64)
    n_drawn = views[0].sampling.n_drawn(dataset.shards, keys)
    return bool(np.array_equal(n_drawn, [tree.rows[0] for tree in model.trees]))
