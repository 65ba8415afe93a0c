"""Boosting's answers after each round."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from disttree._native import Array, Floats
from disttree.dataset import matching
from disttree.engines import ThreadEngine
from disttree.inference.prediction import Answer, joined_answers, predict
from disttree.model import Codes, Ensemble
from disttree.model.ensemble_predictor import EnsemblePredictor, offsets_in
from disttree.model.ensemble_routing import JoinedTrees
from disttree.sources import Partition, is_lazy, is_spark

_Block = tuple[Codes, Floats]  # a batch's rows, and their scores so far


def staged(model: Ensemble, data: object, answer: Answer, n_jobs: int | None, name: str) -> Iterator[Any]:
    """The input is read, or at least checked, before the first answer is asked for."""
    width, source = len(model.prior), matching.open_for(model, data, name)
    if is_lazy(data) or is_spark(data):
        stops = range(width, len(model.trees) + 1, width)
        return (predict(replace(model, trees=model.trees[:n]), data, answer, n_jobs, name) for n in stops)
    with matching.engine_for(source, n_jobs) as engine:
        rows = matching.select_for(model, source, engine)
        predictor = EnsemblePredictor(model, rows.schema)
        parts = engine.map(partial(_coded, model, predictor), rows.partitions)
        coded = [each for part in parts for each in part]
    unseen = (predictor.coding.encoder.unseen(codes) for codes, _ in coded)
    matching.warn_of_unseen(sum(unseen, Counter()))
    blocks = [(codes, model.first_scores(len(codes.narrow), offsets)) for codes, offsets in coded]
    return _rounds(model, predictor.trees, blocks, answer, n_jobs)


def _coded(
    model: Ensemble, predictor: EnsemblePredictor, partition: Partition
) -> list[tuple[Codes, Floats | None]]:
    return [(predictor.coding.codes(batch), offsets_in(model, batch)) for batch in partition.batches()]


def _rounds(
    model: Ensemble, trees: JoinedTrees, blocks: list[_Block], answer: Answer, n_jobs: int | None
) -> Iterator[Array]:
    for first in range(0, len(model.trees), len(model.prior)):
        task = partial(_after_round, model, trees, first, answer)
        with ThreadEngine(n_jobs) as engine:  # none is left open, since the caller may stop at any round
            parts = engine.map_all(task, blocks) if len(blocks) > 1 else list(map(task, blocks))
        yield joined_answers(model, parts, answer)


def _after_round(model: Ensemble, trees: JoinedTrees, first: int, answer: Answer, block: _Block) -> Array:
    """Adds the round to the block's scores, in place. Threads run a task only once."""
    codes, scores = block
    trees.add(codes, scores, first, first + len(model.prior))
    if answer == "scores":
        return scores if scores.shape[1] > 1 else scores[:, 0]
    return model.probabilities(scores) if answer == "probabilities" else model.predictions(scores)
