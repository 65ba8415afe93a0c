"""`EncodedData` is the input, binned and kept as shards. It knows no algorithm, and outlives a fit."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from disttree._io.journal import note
from disttree._io.progress import Progress, silent, stage
from disttree._native import Array
from disttree._native.tuning import tuning
from disttree.dataset.binning.plan import Plan
from disttree.dataset.class_weights import class_weights, weights_by_value
from disttree.dataset.earlier import earlier_predictor
from disttree.dataset.encode import EncodeTask
from disttree.dataset.first_pass import DatasetParameters, first_pass
from disttree.dataset.flattening import with_parts
from disttree.dataset.folds.fold import Fold
from disttree.dataset.folds.keys import ROW_KEY, FoldKey
from disttree.dataset.layout import FeatureLayout
from disttree.dataset.memory import held_at_most, reading_within, working_within
from disttree.dataset.roles import find_outcome
from disttree.dataset.row_ids import with_numbered_copies
from disttree.dataset.shard import Shard
from disttree.engines import Distributed, Engine, ThreadEngine, choose_engine, map_on_engine
from disttree.engines.spill import StorageLevel
from disttree.model.ensemble import Ensemble
from disttree.model.schema import Nesting
from disttree.sources import open_source

_SHARDS_PER_THREAD = 4


@dataclass(frozen=True, kw_only=True)
class EncodedData:
    shards: Distributed[Shard]
    plan: Plan
    layout: FeatureLayout
    class_weights: Array
    columns: tuple[str, ...]  # in the input's order
    all_columns: tuple[str, ...]  # as a model holds them
    nesting: dict[str, Nesting]  # of the features that are not columns themselves
    lineage: dict[str, Any]
    target_name: str | None
    left_out: dict[str, int]  # rows, by the reason
    engine: Engine
    threads: ThreadEngine  # the driver's own
    storage: StorageLevel  # for further shards, such as those of validation data
    shard_rows: int
    n_bytes: int  # of all the shards
    fold: Fold | None = None  # a fit sees only its training rows, which `plan` then describes
    offset: str | None = None  # the column that the shards' offsets came from
    scored_by: str | None = None  # the fingerprint of the earlier model whose scores the shards hold

    @property
    def is_in_memory(self) -> bool:
        """Whether the shards stay, with their caches, in the driver's own process."""
        return isinstance(self.engine, ThreadEngine) and self.storage.is_resident

    def weighted(self, class_weight: object) -> "EncodedData":
        """With other class weights. Those of 0 must be the same, since their rows were left out."""
        given = weights_by_value(class_weight, self.plan.target.type, lambda: self.plan.target.pandas_type)
        return replace(self, class_weights=class_weights(class_weight, given, self.plan))

    def without_shards(self) -> Callable[[Sequence[Shard], ThreadEngine], "EncodedData"]:
        """What a task needs, beside a copy of every shard, to have the whole dataset on its own engine."""
        places = ("shards", "engine", "threads", "storage")
        return partial(_replica, {name: value for name, value in vars(self).items() if name not in places})


def _replica(description: dict[str, Any], shards: Sequence[Shard], engine: ThreadEngine) -> EncodedData:
    own = engine.spread([copy(shard) for shard in shards])  # with empty caches, which no other task shares
    return EncodedData(
        shards=own, engine=engine, threads=engine, storage=StorageLevel(None, True), **description
    )


@contextmanager
def open_dataset(
    data: object,
    y: object,
    sample_weight: object,
    parameters: DatasetParameters,
    progress: Progress = silent,
    *,
    with_row_ids: bool = False,
    bytes_per_score: int = 0,
    fold_keys: Collection[FoldKey] = (),
    offset: object = None,
    earlier: Ensemble | None = None,
) -> Iterator[EncodedData]:
    """Read the input twice: to plan its bins, and to encode it. The shards are freed when the block ends.

    Drawing rows at random needs `with_row_ids`. `bytes_per_score` is the room to leave beside each row for
    each score that boosting keeps. Folds can be cut only by the `fold_keys`. The shards keep each row's
    scores by an `earlier` boosted model, whose thresholds need not lie on these bins.
    """
    source, limit = open_source(data, map_on_engine), parameters.memory_bytes
    outcome, lineage = find_outcome(source, y, sample_weight, offset), source.lineage()
    with (
        choose_engine(parameters.n_jobs, source.spark_session) as engine,
        ThreadEngine(parameters.n_jobs) as threads,
        reading_within(limit, engine),
    ):
        first = first_pass(source, outcome, parameters, engine, progress, fold_keys)
        plan = first.plan
        row_bytes = plan.row_bytes + 8 * with_row_ids + 2 * len(fold_keys)
        row_bytes += (bytes_per_score + 8 * (earlier is not None)) * plan.target.n_scores
        encode = EncodeTask(
            labelling=first.labelling,
            encoder=plan.encoder(first.schema),
            target=plan.target_span or plan.target.class_coder(first.types[outcome.target]),
            weight=plan.varied_weights,
            shard_rows=_shard_rows(plan, row_bytes, engine),
            features=[bins.feature for bins in plan.bins],
            with_row_ids=with_row_ids,
            with_row_keys=ROW_KEY in fold_keys,
            key_makers=first.key_makers,
            earlier=None if earlier is None else earlier_predictor(earlier, plan, first.schema),
        )
        n_bytes = plan.n_rows * row_bytes
        most, share = held_at_most(limit, n_bytes, engine), n_bytes // engine.n_processes
        held = share if most is None else min(share, most)
        is_resident = held == share and engine.keeps_caches
        note(encoded_bytes=n_bytes, spilled_bytes=(share - held) * engine.n_processes)
        with working_within(limit, held, engine):
            tick = partial(progress, "encode")
            with stage("encode"):
                shards = StorageLevel(most, is_resident).keep(first.partitions, encode, tick)
            storage = StorageLevel(most and most * is_resident, is_resident)
            if with_row_ids:
                shards = with_numbered_copies(shards, plan.n_rows, row_bytes, storage)
                progress("copies", 1.0)
            # Called as in scikit-learn, a model answers for each column of X, also those that were left out.
            is_like_sklearn = outcome.target in outcome.attached and parameters.features is None
            flattened, everything = first.flattened, with_parts(source, first.flattened.names)
            has_slots = is_like_sklearn and len(plan.bins) < len(everything)
            yield EncodedData(
                shards=shards,
                plan=plan,
                layout=FeatureLayout.of(plan.bins, encode.encoder),
                class_weights=first.class_weights,
                columns=tuple(flattened.features if source.has_names else everything),
                all_columns=tuple(everything) if has_slots else (),
                nesting=flattened.nesting,
                lineage=lineage,
                target_name=outcome.target_name,
                left_out=first.left_out,
                engine=engine,
                threads=threads,
                storage=storage,
                shard_rows=encode.shard_rows,
                n_bytes=n_bytes,
                offset=outcome.offset,
                scored_by=None if earlier is None else earlier.fingerprint,
            )


def _shard_rows(plan: Plan, row_bytes: int, engine: Engine) -> int:
    fitting = min(tuning().shard_bytes // (len(plan.bins) + 8), 4 * tuning().shard_bytes // row_bytes)
    return min(fitting, plan.n_rows // (_SHARDS_PER_THREAD * engine.parallelism))
