"""One fit: the user's input becomes `EncodedData`, on which a tree, a forest or boosted trees are grown."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from disttree._io.progress import EnsembleProgress, silent
from disttree.algorithms import ENSEMBLES
from disttree.algorithms.base import algorithm_class
from disttree.algorithms.parameters import Parameters, warn_of_unreachable_leaves
from disttree.columns import value_words
from disttree.dataset.dataset import EncodedData, open_dataset
from disttree.dataset.flattening import nested_columns
from disttree.dataset.roles import NoFeatureError
from disttree.dataset.validation import Validation, encode_validation
from disttree.engines import map_on_engine
from disttree.ensembles.boosting import BYTES_PER_SCORE, Booster
from disttree.ensembles.forest import grow_forest
from disttree.ensembles.losses import loss_class
from disttree.ensembles.state import EnsembleState
from disttree.errors import listed, warn
from disttree.growth.grow import grow
from disttree.inspection.out_of_bag import out_of_bag_score
from disttree.model import Ensemble, Fitted, Model
from disttree.model.lineage import lineage
from disttree.sources import open_source
from disttree.training.checkpoint import Checkpoint, checkpoint_file, saved_version

Labelled = tuple[object, object, object]  # data, its target and its weight


@dataclass(frozen=True)
class Fit:
    model: Fitted
    rows: int
    left_out: dict[str, int]  # rows, by the reason


def train(
    data: object,
    y: object,
    sample_weight: object,
    parameters: Parameters,
    progress: EnsembleProgress = silent,
    validation: Labelled | None = None,
) -> Fit:
    """Check the parameters, then encode the data and fit. Boosting scores `validation`."""
    path = None if parameters.checkpoint is None else checkpoint_file(parameters.checkpoint)
    if is_boosting := parameters.algorithm == "boosting":
        loss_class(parameters)
        warn_of_unreachable_leaves(parameters.max_leaf_nodes, parameters.max_depth)
        draws_rows = bool(parameters.subsample < 1 or parameters.n_iter_no_change)
    else:
        algorithm_class(parameters)
        draws_rows = parameters.algorithm == "forest" and parameters.bootstrap
    opened = partial(open_dataset, with_row_ids=draws_rows, bytes_per_score=BYTES_PER_SCORE * is_boosting)
    source = open_source(data, map_on_engine)

    @contextmanager
    def prepared() -> Iterator[tuple[EncodedData, Validation | None, Checkpoint | None]]:
        with opened(source, y, sample_weight, parameters, progress) as dataset:
            held = checkpoint = None
            if validation:
                held = encode_validation(dataset, *validation, partial(progress, "validation"))
            if path:
                checkpoint = Checkpoint(path, dataset, parameters, partial(progress, "checksum"), held)
            yield dataset, held, checkpoint

    def fitted(dataset: EncodedData, held: Validation | None, checkpoint: Checkpoint | None) -> Fit:
        model = fit(dataset, parameters, progress, held, checkpoint)
        return Fit(model, dataset.plan.n_rows, dataset.left_out)

    # A checkpoint of version 1 was made without the nested columns, and resumes to the model without them.
    if path and saved_version(path) == 1 and (nested := nested_columns(source)):
        ignored, source.ignored = source.ignored, {*source.ignored, *nested}
        with suppress(NoFeatureError), prepared() as (dataset, held, checkpoint):
            if checkpoint is not None and checkpoint.is_of_this_fit():
                warn(f"The checkpoint {path} was made without {listed(nested)}, so this fit is too.")
                return fitted(dataset, held, checkpoint)
        source.ignored = ignored
    with prepared() as ready:
        return fitted(*ready)


def fit(
    dataset: EncodedData,
    parameters: Parameters,
    progress: EnsembleProgress = silent,
    validation: Validation | None = None,
    checkpoint: Checkpoint | None = None,
) -> Fitted:
    """Leaves the dataset as it was, ready for another fit."""
    target = dataset.plan.target
    if parameters.algorithm != "boosting" and target.classes is not None and len(target.classes) == 1:
        (word,) = value_words(target.classes, target.type)
        warn(f"The target {target.name!r} has only one class, {word}, so the tree is a single leaf.")
    if parameters.algorithm not in ENSEMBLES:
        (grown,) = grow(dataset, algorithm_class(parameters)(dataset, parameters), (), progress, checkpoint)
        return Model(tree=grown.tree, **_description(dataset, parameters))
    state = EnsembleState(checkpoint)
    if parameters.algorithm == "forest":
        views = grow_forest(dataset, parameters, state, progress)
        if parameters.oob_score:
            tick = partial(progress, "out-of-bag")
            state.history["oob_score"] = out_of_bag_score(dataset, views, state.trees, tick)
    else:
        # A checkpoint of version 1 resumes to the model that its own release would have given.
        if is_first_version := checkpoint is not None and checkpoint.version == 1:
            parameters = copy(parameters)  # the checkpoint must go on recording those that were given
            parameters.max_delta_step = None
        is_tol_relative = parameters.is_regression and not is_first_version
        Booster(dataset, parameters, validation, state).run(progress, is_tol_relative)
    description = _description(dataset, parameters)
    return Ensemble(trees=tuple(state.trees), prior=state.prior, history=state.history, **description)


def _description(dataset: EncodedData, parameters: Parameters) -> dict[str, Any]:
    """What a single tree and an ensemble both record."""
    plan, shares, nesting = dataset.plan, dataset.plan.missing_shares, dataset.nesting
    features = (bins.feature for bins in plan.bins)
    return {
        "features": tuple(
            replace(each, missing_share=shares[each.name], nesting=nesting.get(each.name))
            for each in features
        ),
        "target": replace(plan.target, name=dataset.target_name),
        "columns": dataset.columns,
        "all_columns": dataset.all_columns,
        "algorithm": parameters.algorithm,
        "parameters": parameters.as_json(),
        "metadata": lineage(dataset.lineage, plan.n_rows),
    }
