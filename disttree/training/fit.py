"""One fit: the user's input becomes `EncodedData`, on which a tree, a forest or boosted trees are grown."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from disttree._io.journal import reporting
from disttree._io.progress import EnsembleProgress, silent
from disttree._native.compile_ahead import compiling_ahead
from disttree.algorithms import ENSEMBLES
from disttree.algorithms.base import algorithm_class
from disttree.algorithms.cart import category_penalty
from disttree.algorithms.parameters import Parameters, refusal, warn_of_unreachable_leaves
from disttree.columns import value_words
from disttree.dataset.dataset import EncodedData
from disttree.dataset.flattening import nested_columns
from disttree.dataset.folds.cutting import FoldScheme, cut_folds
from disttree.dataset.roles import NoFeatureError
from disttree.dataset.validation import Validation, encode_validation
from disttree.engines.threads import thread_count
from disttree.ensembles.boosting import Booster
from disttree.ensembles.forest import grow_forest
from disttree.ensembles.losses import loss_class
from disttree.ensembles.state import EnsembleState
from disttree.ensembles.stopping import with_stopping_settled
from disttree.errors import listed, warn
from disttree.growth.grow import grow
from disttree.model import Ensemble, Fitted, Model
from disttree.training.checkpoint import Checkpoint, checkpoint_file, saved_version
from disttree.training.continuing import forest_score, require_continuable, require_same_features
from disttree.training.dataset import Dataset, kept_data
from disttree.training.description import description
from disttree.training.distributions import ensemble_with_distributions, tree_with_distributions
from disttree.training.kept import KeptData, Needs
from disttree.training.pruning.by_folds import pruned_by_folds
from disttree.training.pruning.by_validation import Choice, choose_subtree, pruning_scorer

Labelled = tuple[object, object, object]  # data, its target and its weight
_Prepared = tuple[EncodedData, Validation | None, Checkpoint | None]


@dataclass(frozen=True)
class Fit:
    model: Fitted
    rows: int
    left_out: dict[str, int]  # rows, by the reason
    choice: Choice | None = None  # if validation data pruned a tree


def checked(parameters: Parameters) -> Parameters:
    """Refuse a loss or a criterion that the task lacks, before any data is read."""
    if parameters.is_boosting:
        loss_class(parameters)
    else:
        algorithm_class(parameters)
    if parameters.class_weight == "balanced_subsample" and parameters.algorithm != "forest":
        wanted = "'balanced' here, since only a forest's trees have samples of their own"
        raise refusal("class_weight", parameters.class_weight, wanted)
    return parameters


def job_name(parameters: Parameters) -> str:
    """Fits of one name call much the same kernels."""
    return f"{parameters.algorithm} {parameters.loss if parameters.is_boosting else parameters.criterion}"


def train(
    data: object,
    y: object,
    sample_weight: object,
    parameters: Parameters,
    progress: EnsembleProgress = silent,
    validation: Labelled | None = None,
    *,
    scoring: object = None,
    needs: Needs | None = None,
    offset: object = None,
    earlier: Ensemble | None = None,
) -> Fit:
    """Check the parameters, then encode the data, unless it is kept so, and fit.

    Boosting scores `validation` after each round. A tree is pruned to what does best there by `scoring`.
    An ensemble adds its trees to those of an `earlier` model.
    """
    path = None if parameters.checkpoint is None else checkpoint_file(parameters.checkpoint)
    checked(parameters)
    if parameters.is_boosting:
        warn_of_unreachable_leaves(parameters.changed().get("max_leaf_nodes"), parameters.max_depth)
    elif validation:
        scorer = pruning_scorer(scoring, parameters)
        whole = train(data, y, sample_weight, parameters, progress, needs=needs, offset=offset)
        assert isinstance(whole.model, Model)
        with reporting(apart=True):
            model, choice = choose_subtree(whole.model, validation, scorer, parameters.n_jobs, progress)
        return replace(whole, model=model, choice=choice)
    n_helpers = 0 if parameters.memory_limit else thread_count(parameters.n_jobs) - 1
    with compiling_ahead(job_name(parameters), n_helpers), kept_data(data, y, sample_weight, offset) as kept:
        parameters, needs = kept.adopted(parameters), Needs.of(parameters) | (needs or Needs())
        if earlier is not None:
            require_continuable(earlier, parameters, kept.offset)
            needs |= Needs(earlier=earlier if earlier.is_boosted else None)
        prepared = partial(_prepared, kept, parameters, needs, progress, validation, path, earlier)
        if path and saved_version(path) == 1 and not isinstance(data, Dataset | KeptData):
            _ignore_what_it_lacked(path, kept, prepared)
        with prepared() as (dataset, held, checkpoint):
            fitted = fit(dataset, parameters, progress, held, checkpoint, earlier)
            return Fit(fitted, dataset.plan.n_rows, dataset.left_out)


@contextmanager
def _prepared(
    kept: KeptData,
    parameters: Parameters,
    needs: Needs,
    progress: EnsembleProgress,
    validation: Labelled | None,
    path: str | None,
    earlier: Ensemble | None,
) -> Iterator[_Prepared]:
    with kept.encoded(parameters, needs, progress) as dataset:
        held = checkpoint = None
        if validation:
            held = encode_validation(dataset, *validation, partial(progress, "validation"), earlier)
        if path:
            checkpoint = Checkpoint(path, dataset, parameters, partial(progress, "checksum"), held, earlier)
        yield dataset, held, checkpoint
        if held:
            held.shards.release()


def _ignore_what_it_lacked(
    path: str, kept: KeptData, prepared: Callable[[], AbstractContextManager[_Prepared]]
) -> None:
    """A checkpoint of version 1 was made without the nested columns, and resumes without them."""
    if not (nested := nested_columns(kept.source)):
        return
    ignored, kept.source.ignored = kept.source.ignored, {*kept.source.ignored, *nested}
    with suppress(NoFeatureError), prepared() as (_, _, checkpoint):
        if checkpoint is not None and checkpoint.is_of_this_fit():
            warn(f"The checkpoint {path} was made without {listed(nested)}, so this fit is too.")
            return
    kept.source.ignored = ignored
    kept.release()


def fit(
    dataset: EncodedData,
    parameters: Parameters,
    progress: EnsembleProgress = silent,
    validation: Validation | None = None,
    checkpoint: Checkpoint | None = None,
    earlier: Ensemble | None = None,
) -> Fitted:
    """Leaves the dataset as it was, ready for another fit. A fold's model records no distributions."""
    dataset, target = dataset.weighted(parameters.class_weight), dataset.plan.target
    described = partial(description, dataset)
    # A checkpoint of version 1 resumes to the model that its own release would have given.
    if is_first_version := checkpoint is not None and checkpoint.version == 1:
        parameters = parameters.but(max_delta_step=None, category_penalty=0.0)
    if earlier is not None:
        require_same_features(earlier, dataset, parameters)
    if not parameters.is_boosting and target.classes is not None and len(target.classes) == 1:
        (word,) = value_words(target.classes, target.type)
        warn(f"The target {target.name!r} has only one class, {word}, so the tree is a single leaf.")
    if parameters.algorithm not in ENSEMBLES:
        by_folds = isinstance(parameters.ccp_alpha, str)
        parts = cut_folds(dataset, FoldScheme.of(parameters.ccp_folds)) if by_folds else ()
        (grown,) = grow(dataset, algorithm_class(parameters)(dataset, parameters), (), progress, checkpoint)
        model = Model(tree=grown.tree, **described(parameters))
        if (
            len(grown.skeleton.nodes) == 1
            and grown.tree.impurity[0]
            and category_penalty(dataset, parameters)
        ):
            warn(
                "The tree is a single leaf. A feature of many categories must gain more than chance would "
                "give it, unless `category_penalty` is 0."
            )
        if dataset.fold is None:
            model = tree_with_distributions(model, dataset, grown.skeleton.source.rows_by_bin())
        return pruned_by_folds(model, dataset, parts, parameters, progress) if by_folds else model
    state, views = EnsembleState(checkpoint, earlier), []
    if parameters.algorithm == "forest":
        views = grow_forest(dataset, parameters, state, progress)
        if parameters.oob_score:
            tick = partial(progress, "out-of-bag")
            state.history["oob_score"] = forest_score(dataset, views, state, tick)
    else:
        settled = with_stopping_settled(parameters, dataset.plan, validation is not None)
        is_tol_relative = parameters.is_regression and not is_first_version
        Booster([dataset], settled, [state], validation).run(progress, is_tol_relative)
    ensemble = state.model(described(parameters))
    return ensemble if dataset.fold else ensemble_with_distributions(ensemble, dataset, state, views)
