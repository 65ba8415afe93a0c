"""Keep an input encoded from one fit to the next, and encode it again only for a fit that it cannot serve."""

import threading
import weakref
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import asdict, dataclass
from typing import NamedTuple

from disttree._io.journal import note
from disttree._io.progress import Progress
from disttree._native.tuning import Tuning, tuned, tuning
from disttree.algorithms.parameters import Parameters
from disttree.dataset.dataset import EncodedData, open_dataset
from disttree.dataset.earlier import lies_on_bins
from disttree.dataset.folds.cutting import FoldScheme
from disttree.dataset.folds.keys import FoldKey, FoldKind
from disttree.engines import map_on_engine
from disttree.ensembles.boosting import BYTES_PER_DRAW, BYTES_PER_SCORE
from disttree.ensembles.stopping import may_stop_early
from disttree.errors import InputError
from disttree.model import Ensemble
from disttree.sources import open_source


@dataclass(frozen=True)
class Needs:
    """What a fit needs beside each row's codes."""

    with_row_ids: bool = False
    bytes_per_score: int = 0
    fold_keys: frozenset[FoldKey] = frozenset()
    earlier: Ensemble | None = None  # a boosted model, whose scores the rows begin at

    @staticmethod
    def of(parameters: Parameters) -> "Needs":
        if parameters.is_boosting:
            draws = parameters.subsample < 1 or may_stop_early(parameters) or parameters.draws_gradients
            return Needs(draws, BYTES_PER_SCORE + BYTES_PER_DRAW * parameters.draws_gradients)
        # A column of folds is no feature, even in a fit at the price that they chose.
        has_folds = isinstance(parameters.ccp_alpha, str) or isinstance(parameters.ccp_folds, str)
        keys = [FoldScheme.of(parameters.ccp_folds).key] * has_folds
        # Even without a bootstrap, a forest draws the rows whose predictions it records.
        return Needs(parameters.algorithm == "forest", 0, frozenset(keys))

    def __or__(self, other: "Needs") -> "Needs":
        n_bytes = max(self.bytes_per_score, other.bytes_per_score)
        keys, earlier = self.fold_keys | other.fold_keys, self.earlier or other.earlier
        return Needs(self.with_row_ids or other.with_row_ids, n_bytes, keys, earlier)


def encoding_of(parameters: Parameters, needs: Needs) -> Hashable:
    """All that decides which rows and columns are encoded, and how."""
    return (
        parameters.is_regression,
        repr([parameters.max_bins, parameters.max_categories, parameters.features, parameters.categorical]),
        parameters.weightless_classes,
        frozenset(key for key in needs.fold_keys if key.kind is FoldKind.GIVEN),
    )


class _Encoded(NamedTuple):
    data: EncodedData
    encoding: Hashable
    needs: Needs
    sizes: Tuning


class KeptData:
    """It holds one encoding at a time, on the engine that was in use when it was made."""

    def __init__(self, data: object, y: object, sample_weight: object, offset: object = None) -> None:
        self.source, self._outcome = open_source(data, map_on_engine), (y, sample_weight)
        self.offset = offset
        # Encoding sets context variables until it ends, and they must not leak to the caller meanwhile.
        self._context, self._stack, self._lock = copy_context(), ExitStack(), threading.RLock()
        self._encoded: _Encoded | None = None
        self._checksums: dict[Hashable, tuple[int, int]] = {}
        weakref.finalize(self, self._context.run, self._stack.close)

    def adopted(self, parameters: Parameters) -> Parameters:
        """The parameters of a fit on this data, which a subclass may complete or refuse."""
        if self.offset is not None and not parameters.is_boosting:
            raise InputError(
                f"Only boosting takes an offset, and this is {parameters.algorithm}. Boost, or divide the "
                "target by the exposure and weigh the rows by it."
            )
        return parameters

    @contextmanager
    def encoded(self, parameters: Parameters, needs: Needs, progress: Progress) -> Iterator[EncodedData]:
        """Fits take turns, since they share each shard's cache."""
        with self._lock:
            if not self._serves(parameters, needs):
                self.release()
                self._encoded = self._context.run(self._encode, parameters, needs, progress)
            assert self._encoded is not None
            data = self._encoded.data
            note(rows=data.plan.n_rows, rows_left_out=data.left_out)
            with tuned(**asdict(self._encoded.sizes)):
                yield data

    def release(self) -> None:
        with self._lock:
            self._encoded = None
            self._context.run(self._stack.close)

    def _serves(self, parameters: Parameters, needs: Needs) -> bool:
        if (own := self._encoded) is None or own.encoding != encoding_of(parameters, needs):
            return False
        has_room = parameters.memory_bytes is None or needs.bytes_per_score <= own.needs.bytes_per_score
        return (
            has_room
            and needs.with_row_ids <= own.needs.with_row_ids
            and needs.fold_keys <= own.needs.fold_keys
            and (
                needs.earlier is None
                or needs.earlier is own.needs.earlier
                or lies_on_bins(needs.earlier, own.data.plan)
            )
        )

    def _encode(self, parameters: Parameters, needs: Needs, progress: Progress) -> _Encoded:
        opened = open_dataset(
            self.source, *self._outcome, parameters, progress, offset=self.offset, **vars(needs)
        )
        data = self._stack.enter_context(opened)
        ordered = tuple(bins.feature.name for bins in data.plan.bins if not bins.feature.is_categorical)
        found = (data.plan.n_rows, data.plan.checksum)
        if self._checksums.setdefault((ordered, parameters.weightless_classes), found) != found:
            self._stack.close()
            raise InputError(
                "The data has changed since it was first read. Leave it as it is, or begin again."
            )
        return _Encoded(data, encoding_of(parameters, needs), needs, tuning())
