"""Keep rows in memory from one pass over the input for the next, so that files are decoded only once."""

from collections.abc import Iterator

import pyarrow as pa

from disttree.sources.base import Chunk, Partition
from disttree.sources.held import Allowance, HeldBatches


class Reused(Partition):
    """Its second reading takes over the batches of its first, if the allowance had room for them all."""

    def __init__(self, stored: Partition, allowance: Allowance) -> None:
        super().__init__(stored.label, stored.schema, stored.batch_rows)
        self._stored = stored
        self._held, self._is_first = HeldBatches(allowance), True

    def _read(self) -> Iterator[Chunk]:
        return ((len(batch), batch) for batch in self.batches())

    def batches(self) -> Iterator[pa.RecordBatch]:
        is_first, self._is_first = self._is_first, False
        if is_first:
            for batch in self._stored.batches():
                self._held.add(batch)
                yield batch
            self._held.finish()
        else:
            yield from self._held.take() or self._stored.batches()
