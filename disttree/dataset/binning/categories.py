"""Decide from a column's counts which categories, or classes, a model will know."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from disttree._native import Array
from disttree.columns import TEXT, both_spellings, look_alikes
from disttree.columns.labels import BOOLEAN_WORDS, Labels
from disttree.dataset.binning.profile import COUNTED_LABELS
from disttree.dataset.binning.summaries import LabelCounts
from disttree.errors import InputError, counted, warn
from disttree.model import Feature, Target

_IDENTIFIER_VALUES = 100
_SHOWN_PAIRS = 3


def identifier_evidence(counts: LabelCounts) -> str | None:
    """Why a column seems to name its rows instead of describing them; None if it does not."""
    if not counts.is_exact:
        return f"over {COUNTED_LABELS:,} distinct values"
    if len(counts.labels) > _IDENTIFIER_VALUES and counts.n_rows < 2 * len(counts.labels):
        return f"{len(counts.labels):,} distinct values in {counts.n_rows:,} rows"
    return None


def frequent_only(summary: LabelCounts, recounted: Array) -> LabelCounts:
    """The labels that an overflowed summary lists whatever the order of the rows, with their true counts."""
    certain = recounted > summary.n_rows // (summary.limit + 1)
    return replace(summary, labels=summary.labels.filter(certain), counts=recounted[certain], is_exact=False)


def categorical_feature(
    name: str, arrow_type: pa.DataType, counts: LabelCounts, max_categories: int
) -> Feature:
    labels, rows = counts.in_order()
    if not counts.n_rows:
        return Feature(name, pa.null(), ())
    may_be_boolean = arrow_type == TEXT and counts.is_exact and len(labels) <= 2
    if may_be_boolean and set(words := labels.to_pylist()) <= BOOLEAN_WORDS.keys():
        return Feature(name, pa.bool_(), tuple(BOOLEAN_WORDS[word] for word in words), as_text=True)
    values = Labels(arrow_type).values
    if arrow_type == TEXT:
        _warn_of_spellings(f"Column {name!r}", labels, "categories")
    if counts.is_exact and len(labels) <= max_categories:
        return Feature(name, arrow_type, values(labels))
    is_kept = np.zeros(len(labels), bool)
    is_kept[np.argsort(-rows, kind="stable")[:max_categories]] = True
    found = f"{len(labels):,}" if counts.is_exact else f"over {COUNTED_LABELS:,}"
    warn(
        f"Column {name!r} has {found} categories; all but the {is_kept.sum():,} most frequent are treated "
        "as one. Raise `max_categories` to tell more of them apart."
    )
    rare = values(labels.filter(~is_kept)) if counts.is_exact else ()
    return Feature(name, arrow_type, values(labels.filter(is_kept)), rare, not counts.is_exact)


def class_target(name: str, arrow_type: pa.DataType, counts: LabelCounts) -> Target:
    if evidence := identifier_evidence(counts):
        raise InputError(
            f"The target {name!r} has {evidence}, so it is continuous or an identifier, not a class. "
            "Use regression, or choose another target."
        )
    labels = counts.in_order()[0]
    if arrow_type == TEXT:
        _warn_of_spellings(f"The target {name!r}", labels, "classes")
    return Target(name, arrow_type, Labels(arrow_type).values(labels))


def _warn_of_spellings(subject: str, labels: pa.Array, noun: str) -> None:
    if pairs := look_alikes(labels.to_pylist()):
        shown = "; ".join(both_spellings(*pair) for pair in pairs[:_SHOWN_PAIRS])
        rest = f"; and {counted(len(pairs) - _SHOWN_PAIRS, 'more pair')}" if pairs[_SHOWN_PAIRS:] else ""
        warn(
            f"{subject} has near-identical spellings, which count as separate {noun}: {shown}{rest}. "
            "If they mean the same, spell them alike."
        )
