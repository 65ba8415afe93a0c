"""Grow a small regression tree on a model's loss, or on the change from one model to another."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from disttree._io.progress import EnsembleProgress
from disttree.algorithms.parameters import Parameters
from disttree.inspection.segments.details import SegmentDetails, details_of
from disttree.inspection.segments.measure import RowMeasure
from disttree.inspection.segments.source import MeasuredSource
from disttree.model import Model
from disttree.sources.base import positional_names
from disttree.training.fit import Labelled, train


class Segmentation(NamedTuple):
    tree: Model
    measure: RowMeasure
    details: SegmentDetails
    left_out: dict[str, int]  # rows, by the reason


def grow_segments(
    measure: RowMeasure,
    labelled: Labelled,
    ignore: Iterable[str | int],
    parameters: Parameters,
    progress: EnsembleProgress,
) -> Segmentation:
    """An ordinary fit, whose target the workers derive as they read. One more pass describes the leaves."""
    source = MeasuredSource(measure, *labelled, ignore)
    source.require_no_target(parameters.features)
    fit = train(source, source.y, labelled[2], parameters, progress)
    tree = fit.model
    assert isinstance(tree, Model)
    details = details_of(tree, source, parameters.n_jobs, parameters.memory_bytes, progress)
    models = {role: model.fingerprint for role, model in measure.models.items()}
    tree = replace(
        tree,
        target=replace(tree.target, name=source.measure_name),
        metadata=tree.metadata | {"explains": {"measure": measure.name, **measure.settings, **models}},
    )
    names = source.stored.columns
    is_by_position = not source.has_names or names == positional_names(len(names))
    if is_by_position and not any(feature.nesting for feature in tree.features):
        # Ignored columns keep their places, so that the tree takes the same arrays as the model.
        tree = replace(tree, columns=tuple(names), all_columns=tuple(names) if tree.all_columns else ())
    return Segmentation(tree, measure, details, fit.left_out)
