"""Save each candidate's scores under a digest of all that they depend on, and find them again.

So a search resumes after a kill, and a wider grid on the same data tries only what is new.
"""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from disttree._io import Tick, announce, note
from disttree._native import Floats
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData
from disttree.dataset.folds.cutting import Part
from disttree.errors import counted
from disttree.inspection.scoring import Scorer
from disttree.training.checkpoint import CheckpointFile, checkpoint_file, data_digest, digest
from disttree.training.kept import Needs

FORMAT, VERSION, FILE_NAME = "disttree-search", 1, "search.npz"


class Trial(NamedTuple):
    scores: Floats  # (folds, scorers)
    n_estimators: int  # that the folds' models kept; 0 for a single tree


class SearchCheckpoint:
    """Without a folder, it does nothing."""

    def __init__(self, folder: str | os.PathLike[str] | None, scorers: Mapping[str, Scorer]) -> None:
        self._file = (
            None if folder is None else CheckpointFile(checkpoint_file(folder, FILE_NAME), FORMAT, VERSION)
        )
        self._scoring, self._digests = [each.name for each in scorers.values()], dict[int, str]()
        header, state = (self._file and self._file.read()) or ({}, {})
        self._saved = {name: Trial(scores, header["n_estimators"][name]) for name, scores in state.items()}

    def begin(
        self, dataset: EncodedData, parts: Sequence[Part], candidates: Mapping[int, Parameters], tick: Tick
    ) -> dict[int, Trial]:
        """Those of these candidates that an earlier run has scored."""
        if self._file is None:
            return {}
        folds = [[part.fold.first, part.fold.last, part.fold.is_forward] for part in parts]
        for_pruning = {
            key.name for each in candidates.values() for key in Needs.of(each).fold_keys if key.column
        }
        shared = [data_digest(dataset, tick, [parts[0].fold.key, *sorted(for_pruning)]), folds, self._scoring]
        for at, each in candidates.items():
            self._digests[at] = digest([shared, each.algorithm, each.is_regression, each.changed()])
        found = {at: self._saved[self._digests[at]] for at in candidates if self._digests[at] in self._saved}
        if found:
            announce(f"Resuming from the checkpoint, after {counted(len(found), 'candidate')}")
            note(resumed_after_candidates=len(found))
        return found

    def save(self, trials: Mapping[int, Trial], is_finished: bool) -> None:
        """A finished search drops what other searches left."""
        if self._file is not None:
            own = {self._digests[at]: trial for at, trial in trials.items()}
            self._saved = own if is_finished else self._saved | own
            header = {"n_estimators": {name: trial.n_estimators for name, trial in self._saved.items()}}
            self._file.write(header, {name: trial.scores for name, trial in self._saved.items()}, is_finished)
