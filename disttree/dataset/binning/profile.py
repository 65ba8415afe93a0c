"""Pass 1: reduce the data to one summary, whose size does not grow with the rows."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree._native import Array, Int64s, filled, taken
from disttree.columns import Labels, ordering_of
from disttree.dataset.binning.labelled import Labelling
from disttree.dataset.binning.sample import Sample, add_columns_to_hashes, add_to_hashes, checksum
from disttree.dataset.binning.summaries import DistinctKeys, LabelCounts, Span
from disttree.sources import Partition

COUNTED_LABELS = 65_536
_MOST_LABELLED_ROWS = 4096


@dataclass
class Profile:
    distinct: dict[str, DistinctKeys]  # ordered features
    counts: dict[str, LabelCounts]  # categorical features, and classes
    spans: dict[
        str, Span
    ]  # the weight, the offset, a numeric target, and wide decimals that need exact splits
    sample: Sample
    labelled_sample: Sample  # a smaller one that also holds the target, or a hash of the class
    n_rows: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    missing: Counter[str] = field(default_factory=Counter)  # of ordered features
    checksum: int = 0  # of their values

    def merge(self, other: "Profile") -> "Profile":
        return Profile(
            distinct={name: summary.merge(other.distinct[name]) for name, summary in self.distinct.items()},
            counts={name: summary.merge(other.counts[name]) for name, summary in self.counts.items()},
            spans={name: summary.merge(other.spans[name]) for name, summary in self.spans.items()},
            sample=self.sample.merge(other.sample),
            labelled_sample=self.labelled_sample.merge(other.labelled_sample),
            n_rows=self.n_rows + other.n_rows,
            left_out=self.left_out + other.left_out,
            missing=self.missing + other.missing,
            checksum=self.checksum + other.checksum,
        )


@dataclass(frozen=True)
class ProfileTask:
    labelling: Labelling
    ordered: Mapping[str, pa.DataType]
    counted: Mapping[str, pa.DataType]
    measured: tuple[str, ...]
    max_bins: int
    expected_rows: int = 0  # in all the partitions, if that is known; it only saves work

    def __call__(self, partitions: Iterable[Partition]) -> Profile:
        labels = {name: Labels(arrow_type) for name, arrow_type in self.counted.items()}
        no_keys = {name: np.empty(0, ordering_of(each).key_dtype) for name, each in self.ordered.items()}
        profile = Profile(
            distinct={name: DistinctKeys(self.max_bins, keys) for name, keys in no_keys.items()},
            counts={name: LabelCounts.empty(COUNTED_LABELS, labels[name]) for name in self.counted},
            spans=dict.fromkeys(self.measured, Span()),
            sample=Sample(size := _sample_size(self.max_bins, len(self.ordered))),
            labelled_sample=Sample(min(size // 8, _MOST_LABELLED_ROWS)),
        )
        for batch in self.labelling.batches(partitions, profile.left_out):
            profile.n_rows += len(batch)
            class_hashes = None
            for name, counts in profile.counts.items():
                found, indices = labels[name].encode(batch.column(name))
                profile.counts[name] = counts.add(found, indices)
                if name == self.labelling.target and self.ordered:
                    class_hashes = taken(_label_hashes(found), indices)
            self._add_ordered(batch, class_hashes, profile)
            for name, span in profile.spans.items():
                numbers = batch.column(name).cast(pa.float64())
                numbers = numbers.fill_null(0) if numbers.null_count else numbers
                profile.spans[name] = span.add(numbers.to_numpy())
            if (classes := profile.counts.get(self.labelling.target)) and not classes.is_exact:
                break  # an identifier, which the driver will refuse whatever the other rows hold
        profile.sample, profile.labelled_sample = profile.sample.trimmed(), profile.labelled_sample.trimmed()
        return profile

    def _add_ordered(self, batch: pa.RecordBatch, class_hashes: Array | None, profile: Profile) -> None:
        if not self.ordered:
            return
        hashes = filled(len(batch), 0, np.uint64)
        columns = {name: batch.column(name) for name in self.ordered}
        for name, distinct in profile.distinct.items():
            if distinct.keys is not None:
                profile.distinct[name] = distinct.add(columns[name])
        profile.missing.update(add_columns_to_hashes(hashes, columns))
        profile.checksum += checksum(hashes)
        if is_guessing := profile.n_rows == len(batch) and not profile.left_out.total():
            profile.sample = profile.sample.expecting(self.expected_rows, hashes)
        profile.sample = profile.sample.add(hashes, features := batch.select(list(self.ordered)))
        target = self.labelling.target
        outcome = batch.column(target).to_numpy() if class_hashes is None else class_hashes.astype(np.int64)
        add_to_hashes(hashes, target, outcome, None)
        labelled = features.append_column(target, pa.array(outcome))
        if is_guessing:
            profile.labelled_sample = profile.labelled_sample.expecting(self.expected_rows, hashes)
        profile.labelled_sample = profile.labelled_sample.add(hashes, labelled)


def _sample_size(max_bins: int, n_columns: int) -> int:
    """About 128 rows a bin; fewer when the data is so wide that the sample would pass 64 MB."""
    return max(4096, min(128 * max(max_bins, 256), 1 << 20, (1 << 23) // max(1, n_columns)))


def _label_hashes(labels: pa.Array) -> Array:
    """A label's index differs from batch to batch, and its hash does not."""
    return np.array([zlib.crc32(str(label).encode()) >> 1 for label in labels.to_pylist()], np.int32)


@dataclass(frozen=True)
class RecountTask:
    """Count exactly the labels that an overflowed summary still lists."""

    labelling: Labelling
    types: Mapping[str, pa.DataType]
    candidates: Mapping[str, pa.Array]

    def __call__(self, partitions: Iterable[Partition]) -> dict[str, Int64s]:
        totals = {name: np.zeros(len(known) + 1, np.int64) for name, known in self.candidates.items()}
        for batch in self.labelling.batches(partitions, Counter()):
            for name, known in self.candidates.items():
                labels, indices = Labels(self.types[name]).encode(batch.column(name))
                found = pc.index_in(labels, known).fill_null(len(known)).to_numpy()
                np.add.at(totals[name], found, np.bincount(indices, minlength=len(labels) + 1)[:-1])
        return {name: counts[:-1] for name, counts in totals.items()}

    @staticmethod
    def merge(first: dict[str, Int64s], second: dict[str, Int64s]) -> dict[str, Int64s]:
        return {name: counts + second[name] for name, counts in first.items()}
