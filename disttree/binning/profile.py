"""Pass 1: reduce the data to one summary, whose size does not grow with the rows."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree.binning.labelled import Labelling
from disttree.binning.sample import Sample, add_columns_to_hashes, checksum, sample_size
from disttree.binning.summaries import DistinctKeys, LabelCounts, Span
from disttree.buffers import filled
from disttree.columns.labels import Labels
from disttree.columns.ordering import ordering_of
from disttree.sources.base import Partition

COUNTED_LABELS = 65_536


@dataclass
class Profile:
    n_rows: int
    left_out: Counter[str]
    distinct: dict[str, DistinctKeys]  # ordered features
    counts: dict[str, LabelCounts]  # categorical features, and classes
    spans: dict[str, Span]  # the weight, a numeric target, and wide decimals that need exact splits
    sample: Sample
    missing: Counter[str] = field(default_factory=Counter)  # of ordered features
    checksum: int = 0  # of their values

    def merge(self, other: "Profile") -> "Profile":
        return Profile(
            self.n_rows + other.n_rows,
            self.left_out + other.left_out,
            {name: summary.merge(other.distinct[name]) for name, summary in self.distinct.items()},
            {name: summary.merge(other.counts[name]) for name, summary in self.counts.items()},
            {name: summary.merge(other.spans[name]) for name, summary in self.spans.items()},
            self.sample.merge(other.sample),
            self.missing + other.missing,
            self.checksum + other.checksum,
        )


@dataclass(frozen=True)
class ProfileTask:
    labelling: Labelling
    ordered: Mapping[str, pa.DataType]
    counted: Mapping[str, pa.DataType]
    measured: tuple[str, ...]
    max_bins: int

    def __call__(self, partitions: Iterable[Partition]) -> Profile:
        labels = {name: Labels(arrow_type) for name, arrow_type in self.counted.items()}
        profile = Profile(
            0,
            Counter(),
            {
                name: DistinctKeys(self.max_bins, np.empty(0, ordering_of(arrow_type).key_dtype))
                for name, arrow_type in self.ordered.items()
            },
            {name: LabelCounts.empty(COUNTED_LABELS, labels[name]) for name in self.counted},
            dict.fromkeys(self.measured, Span()),
            Sample(sample_size(self.max_bins, len(self.ordered))),
        )
        for batch in self.labelling.batches(partitions, profile.left_out):
            profile.n_rows += len(batch)
            self._add_ordered(batch, profile)
            for name, counts in profile.counts.items():
                profile.counts[name] = counts.add(*labels[name].encode(batch.column(name)))
            for name, span in profile.spans.items():
                numbers = batch.column(name).cast(pa.float64())
                profile.spans[name] = span.add(
                    (numbers.fill_null(0) if numbers.null_count else numbers).to_numpy()
                )
            if (classes := profile.counts.get(self.labelling.target)) and not classes.is_exact:
                break  # an identifier, which the driver will refuse whatever the other rows hold
        profile.sample = profile.sample.trimmed()
        return profile

    def _add_ordered(self, batch: pa.RecordBatch, profile: Profile) -> None:
        if not self.ordered:
            return
        hashes = filled(len(batch), 0, np.uint64)
        columns = {name: batch.column(name) for name in self.ordered}
        for name, distinct in profile.distinct.items():
            if distinct.keys is not None:
                profile.distinct[name] = distinct.add(columns[name])
        profile.missing.update(add_columns_to_hashes(hashes, columns))
        profile.checksum += checksum(hashes)
        profile.sample = profile.sample.add(hashes, batch.select(list(self.ordered)))


@dataclass(frozen=True)
class RecountTask:
    """Count exactly the labels that an overflowed summary still lists."""

    labelling: Labelling
    types: Mapping[str, pa.DataType]
    candidates: Mapping[str, pa.Array]

    def __call__(self, partitions: Iterable[Partition]) -> dict[str, np.ndarray]:
        totals = {name: np.zeros(len(known) + 1, np.int64) for name, known in self.candidates.items()}
        for batch in self.labelling.batches(partitions, Counter()):
            for name, known in self.candidates.items():
                labels, indices = Labels(self.types[name]).encode(batch.column(name))
                found = pc.index_in(labels, known).fill_null(len(known)).to_numpy()
                np.add.at(totals[name], found, np.bincount(indices, minlength=len(labels) + 1)[:-1])
        return {name: counts[:-1] for name, counts in totals.items()}

    @staticmethod
    def merge(first: dict[str, np.ndarray], second: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: counts + second[name] for name, counts in first.items()}
