"""One fit, from the user's input to a model: encode, grow, finish, prune."""

from dataclasses import dataclass, replace
from functools import partial

from disttree.binning.plan import Plan
from disttree.columns.words import value_words
from disttree.errors import warn
from disttree.growth.c45 import C45, NEIGHBOURS, TOO_CLOSE
from disttree.growth.cost_complexity import pruned
from disttree.growth.draft import Draft
from disttree.growth.error_pruning import ErrorPruning
from disttree.growth.finish import finish, finish_c45
from disttree.growth.grower import Grower
from disttree.growth.hand_off import HandOff
from disttree.growth.shard_search import ShardSearch
from disttree.histograms.shard import data_changed
from disttree.jit import Array
from disttree.jobs.checkpoint import Checkpoint, checkpoint_file
from disttree.jobs.encoding import Encoded, encoded
from disttree.jobs.grove import Grove
from disttree.jobs.parameters import Parameters, Resources
from disttree.jobs.rules import split_rule, stopping_rule
from disttree.jobs.validation import encode_validation
from disttree.journal import announce, note
from disttree.model.ensemble import Ensemble, Fitted
from disttree.model.model import Model
from disttree.model.tree import Tree
from disttree.progress import Progress, silent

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
    resources: Resources,
    progress: Progress = silent,
    validation: Labelled | None = None,
) -> Fit:
    """Boosting scores `validation` after each round."""
    path = None if resources.checkpoint is None else checkpoint_file(resources.checkpoint)
    with encoded(data, y, sample_weight, parameters, resources, progress) as job:
        held = (
            None
            if validation is None
            else encode_validation(job, *validation, partial(progress, "validation"))
        )
        tick = partial(progress, "checksum")
        checkpoint = (
            None if path is None else Checkpoint(path, job, parameters, tick, held.shards if held else None)
        )
        shares, target = job.plan.missing_shares, replace(job.plan.target, name=job.target_name)
        features = tuple(
            replace(bins.feature, missing_share=shares[bins.feature.name]) for bins in job.plan.bins
        )
        described = (job.columns, parameters.algorithm, parameters.as_json())
        if parameters.algorithm != "boosting":
            _warn_of_one_class(job.plan)
        if parameters.algorithm not in ("forest", "boosting"):
            tree = pruned(_grow(job, parameters, checkpoint, progress), parameters.ccp_alpha)
            return Fit(Model(features, target, tree, *described), job.plan.n_rows, job.left_out)
        grove = Grove(checkpoint)
        if parameters.algorithm == "forest":
            from disttree.jobs.forest import grow_forest  # a single tree need not wait for these imports

            grow_forest(job, parameters, grove, progress)
        else:
            from disttree.jobs.boosting import boost

            boost(job, parameters, held, grove, progress)
    model = Ensemble(features, target, tuple(grove.trees), *described, grove.prior, grove.history)
    return Fit(model, job.plan.n_rows, job.left_out)


def _grow(job: Encoded, parameters: Parameters, checkpoint: Checkpoint | None, progress: Progress) -> Tree:
    draft, rule, stop = (
        Draft(job.layout, job.statistic),
        split_rule(job, parameters),
        stopping_rule(job, parameters),
    )
    grower, search = Grower(draft, stop), ShardSearch(job.shards, draft, rule, stop, job.driver_threads)
    hand_off = HandOff(job.shards, grower, rule)
    if checkpoint is not None and (state := checkpoint.load()) is not None:
        grower.restore(state)
        search.root_scores = state["root_scores"]
        announce(f"Resuming from the checkpoint, after level {grower.n_levels}")
        note(resumed_after_level=grower.n_levels)

    def save(is_finished: bool = False) -> None:
        if job.statistic.rows(draft.totals[:1])[0] != job.plan.n_rows:
            raise data_changed()
        if checkpoint is not None:
            checkpoint.save(grower.state() | {"root_scores": search.root_scores}, is_finished)

    # The best-first tree weighs each split against all the others, so no subtree can be finished alone.
    for _ in grower.levels(search, None if stop.max_leaves else hand_off.takes, progress):
        save()
    search.forget_histograms()
    for _ in hand_off.rounds(partial(progress, "subtrees")):
        save()
    save(is_finished=True)
    if not isinstance(rule, C45):
        return finish(draft, grower.shapes(), job.plan.bins, parameters.criterion_code, job.shards)[0]
    _warn_of_hidden_values(job.plan, search.root_scores, parameters.min_gap)
    pruning = ErrorPruning(
        parameters.confidence if parameters.prune else None, bool(parameters.subtree_raising)
    )
    return finish_c45(draft, job.plan.bins, pruning, job.shards, partial(progress, "prune"))


def _warn_of_one_class(plan: Plan) -> None:
    target = plan.target
    if target.classes is not None and len(target.classes) == 1:
        (word,) = value_words(target.classes, target.type)
        warn(f"The target {target.name!r} has only one class, {word}, so the tree is a single leaf.")


def _warn_of_hidden_values(plan: Plan, root_scores: Array, min_gap: float) -> None:
    for bins, (too_close, neighbours) in zip(plan.bins, root_scores[:, [TOO_CLOSE, NEIGHBOURS]], strict=True):
        if 2 * too_close > neighbours:
            warn(
                f"In column {bins.feature.name!r}, {too_close / neighbours:.0%} of neighbouring values are "
                f"within {min_gap:g} of each other, and C4.5 never cuts between those. "
                "Lower `min_gap`, or scale the column."
            )
