"""Fit a family's largest model on every fold, and say how each member is read off it and judged."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from disttree._io.progress import EnsembleProgress
from disttree._native import Array
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData, Shard
from disttree.dataset.folds.cutting import Part
from disttree.dataset.shard import OFFSET
from disttree.ensembles.boosting import BYTES_PER_SCORE, Booster, loss_for
from disttree.ensembles.state import EnsembleState
from disttree.ensembles.stopping import best_rounds, mean_held_losses
from disttree.inspection.metrics import MetricSums
from disttree.model import Ensemble, Fitted, Model, Router
from disttree.model.ensemble_routing import JoinedTrees
from disttree.model.predictor import TreePredictions
from disttree.training.description import description
from disttree.training.fit import fit
from disttree.training.fold_trees import fold_algorithm, grow_folds
from disttree.training.judging import Judge, PrunedTrees, Several, TreeJudge, metric_sums
from disttree.training.tuning.nesting import Family, SplitReader, is_plain_tree


class FoldModel(NamedTuple):
    judge: Judge  # its result has the `MetricSums` of each member
    first_member: Callable[[], Fitted]
    n_estimators: Sequence[int] = ()  # of each member, if it is an ensemble


def fold_models(
    dataset: EncodedData,
    parts: Sequence[Part],
    family: Family,
    wanted: frozenset[str],
    progress: EnsembleProgress,
) -> Iterator[dict[int, FoldModel]]:
    """By fold, in the groups that were fitted together, so that each can be judged and dropped."""
    largest, members = family.largest, list(family.members.values())
    if is_plain_tree(largest):
        for grown in grow_folds(dataset, parts, largest, progress):
            models = {}
            for at, each in grown.items():
                model, reader = (
                    Model(tree=each.tree, **description(parts[at].training, members[0])),
                    SplitReader(each),
                )
                rules = (fold_algorithm(dataset, parts[at], member).stopping for member in members)
                splits = list(map(reader.splits, rules, (float(member.ccp_alpha) for member in members)))
                judge = TreeJudge.of(dataset, model.tree, PrunedTrees(model, splits, wanted))
                models[at] = FoldModel(judge, partial(_subtree, model, splits[0]))
            yield models
    elif largest.is_boosting:
        loss_for(dataset, largest)  # rows that are only tested on must suit it too
        step = _boosted_together(dataset, largest, len(parts))
        for first in range(0, len(parts), step):
            yield dict(enumerate(_boosted(parts[first : first + step], family, wanted, progress), first))
    else:
        for at, part in enumerate(parts):
            yield {at: _of_one_fit(dataset, fit(part.training, largest, progress), members, wanted)}


def _subtree(model: Model, is_split: Array) -> Model:
    return replace(model, tree=model.tree.pruned(is_split))


def _of_one_fit(
    dataset: EncodedData, model: Fitted, members: Sequence[Parameters], wanted: frozenset[str]
) -> FoldModel:
    if isinstance(model, Ensemble):
        return _of_ensemble(dataset, model, [member.n_estimators for member in members], wanted)
    router = dataset.layout.router_of(model.tree, dataset.plan.bins)
    return FoldModel(_WholeTreeJudge(model, router, len(members), wanted), lambda: model)


def _of_ensemble(
    dataset: EncodedData, model: Ensemble, sizes: list[int], wanted: frozenset[str]
) -> FoldModel:
    joined = dataset.layout.joined(model.trees, dataset.plan.bins)
    return FoldModel(_EnsembleJudge(replace(model, trees=()), joined, sizes, wanted), lambda: model, sizes)


def _boosted_together(dataset: EncodedData, parameters: Parameters, n_folds: int) -> int:
    """Each fold keeps its own scores. That pays where passes are dear, and is needed to stop early."""
    if parameters.n_iter_no_change:
        return n_folds
    if not dataset.shards.pass_bytes or parameters.memory_bytes:
        return 1
    engine, plan = dataset.engine, dataset.plan
    room = engine.n_processes * (engine.memory_bytes or 1 << 30) // 4
    return max(1, room // (BYTES_PER_SCORE * plan.target.n_scores * plan.n_rows))


def _boosted(
    parts: Sequence[Part], family: Family, wanted: frozenset[str], progress: EnsembleProgress
) -> Iterator[FoldModel]:
    largest, states = family.largest, [EnsembleState(None) for _ in parts]
    Booster([part.training for part in parts], largest, states).run(progress, largest.is_regression)
    sizes = [member.n_estimators for member in family.members.values()]
    if largest.n_iter_no_change:
        losses = mean_held_losses([state.history for state in states])
        sizes = [best_rounds(losses[:size], largest.tol, largest.is_regression) for size in sizes]
    for part, state in zip(parts, states, strict=True):
        yield _of_ensemble(part.training, state.model(description(part.training, largest)), sizes, wanted)


class _WholeTreeJudge(NamedTuple):
    """For a tree that holds no other candidate, and whose rows may divide."""

    model: Model
    router: Router
    n_members: int  # all of them alike
    wanted: frozenset[str]

    def summary(self, shard: Shard, rows: Array) -> MetricSums:
        own, model = shard.take(rows), self.model
        routed = TreePredictions.of(model, self.router, own.codes, Counter())
        shares = routed.probabilities(model) if model.is_classifier else None
        return metric_sums(model, own.target, routed.predictions(model), shares, own.weight, self.wanted)

    def result(self, summary: MetricSums) -> list[MetricSums]:
        return [summary] * self.n_members


class _EnsembleJudge(NamedTuple):
    """Adds up the trees in order, and measures on the way."""

    model: Ensemble  # without its trees
    trees: JoinedTrees
    sizes: list[int]  # in rounds, or a forest's trees
    wanted: frozenset[str]

    def summary(self, shard: Shard, rows: Array) -> Several:
        own, model, by_size, n_added = shard.take(rows), self.model, {}, 0
        sums = model.first_scores(len(own), own.extras.get(OFFSET))
        for size in sorted(set(self.sizes)):
            n_trees = size * (len(model.prior) if model.is_boosted else 1)
            self.trees.add(own.codes, sums, n_added, n_trees)
            scores, n_added = sums if model.is_boosted else sums / size, n_trees
            shares = model.probabilities(scores) if model.is_classifier else None
            by_size[size] = metric_sums(
                model, own.target, model.predictions(scores), shares, own.weight, self.wanted
            )
        return Several(by_size[size] for size in self.sizes)

    def result(self, summary: Several) -> Several:
        return summary
