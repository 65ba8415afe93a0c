"""Save a fit's state after each level, and find it again if the data and the parameters are the same.

docs/model-file.md describes the file. It is replaced atomically, so a kill at any moment leaves a whole one.
"""

import hashlib
import io
import json
import os
import time
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from disttree._io import Location, Tick, announce, check_file_output, is_url, replacing_file
from disttree._native import Array
from disttree.algorithms import ENSEMBLES
from disttree.algorithms.parameters import Parameters
from disttree.dataset.binning.sample import add_to_hashes, checksum
from disttree.dataset.dataset import EncodedData
from disttree.dataset.shard import Shard
from disttree.dataset.validation import Validation
from disttree.errors import InputError, reason, warn
from disttree.model import Ensemble

FORMAT, VERSION, FILE_NAME = "disttree-checkpoint", 2, "checkpoint.npz"
# Version 1 has a digest of all of these that its algorithm took, whether or not they had their defaults.
_FIRST_PARAMETERS = """
    alpha bootstrap categorical ccp_alpha class_weight confidence criterion features l2_regularization
    learning_rate loss max_bins max_categories max_depth max_features max_leaf_nodes max_nodes max_samples
    min_gap min_impurity_decrease min_samples_leaf min_samples_split n_estimators n_iter_no_change oob_score
    prune subsample subtree_raising tol validation_fraction
"""
_TAKEN_LATER = {"cart": ["max_features"], "boosting": ["class_weight", "min_impurity_decrease"]}
_DAMAGE = (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, OSError, RuntimeError)

State = dict[str, Array]


def checkpoint_file(folder: str | os.PathLike[str], name: str = FILE_NAME) -> str:
    """Refuses a place that cannot take one, before any data is read."""
    root, mark, query = os.fspath(folder).partition("?") if is_url(folder) else (os.fspath(folder), "", "")
    check_file_output(path := f"{root.rstrip('/')}/{name}{mark}{query}")
    return path


def _header(path: str) -> dict[str, Any]:
    """Empty if there is no whole one."""
    with suppress(*_DAMAGE), Location.of(path).open() as file, np.load(file, allow_pickle=False) as archive:
        return dict(json.loads(archive["header"].tobytes()))
    return {}


def saved_version(path: str) -> int | None:
    return _header(path).get("version")


class CheckpointFile:
    """Named arrays under a header. A damaged one counts as none, and one that is too new is an error."""

    def __init__(self, path: str, format: str, version: int) -> None:
        self.path, self._began = path, time.time()
        self._format, self._version = format, version

    def read(self) -> tuple[dict[str, Any], State] | None:
        try:
            content = Location.of(self.path).read()
        except FileNotFoundError:
            return None
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as archive:
                state = {name: archive[name] for name in archive.files}
            state.pop("allow_pickle", None)  # before 2.2, NumPy saved that keyword of 0.2.0's as an array
            header = dict(json.loads(state.pop("header").tobytes()))
            is_newer = header["format"] == self._format and header["version"] > self._version
            if not is_newer and header["content"] != _content_digest(state):
                raise ValueError("its content does not match its digest")
        except _DAMAGE as error:
            warn(f"The checkpoint {self.path} is damaged ({reason(error)}), so the fit starts afresh.")
            return None
        if is_newer:
            raise InputError(
                f"{self.path} has format version {header['version']}, and this disttree reads version "
                f"{self._version}. Upgrade disttree, or choose another checkpoint folder."
            )
        return header, state

    def write(self, facts: Mapping[str, Any], state: Mapping[str, Array], is_finished: bool) -> None:
        header = {"format": self._format, "version": self._version, "is_finished": is_finished, **facts}
        text = json.dumps(header | {"content": _content_digest(state)}).encode()
        with replacing_file(self.path) as staging, staging.open("wb") as file:
            arrays: dict[str, Any] = {"header": np.frombuffer(text, np.uint8), **state}
            np.savez(file, **arrays)
        if is_finished and not is_url(self.path):
            self._remove_unfinished_files()

    def _remove_unfinished_files(self) -> None:
        """Those that a killed job was writing."""
        own = Path(Location.of(self.path).path)
        for file in own.parent.glob(f".{own.name}.*.tmp"):
            with suppress(OSError):
                if file.stat().st_mtime < self._began:
                    file.unlink()


class Checkpoint:
    def __init__(
        self,
        path: str,
        dataset: EncodedData,
        parameters: Parameters,
        tick: Tick,
        validation: Validation | None = None,
        earlier: Ensemble | None = None,
    ) -> None:
        self._file = CheckpointFile(path, FORMAT, VERSION)
        self._parameters, self._data = parameters, data_digest(dataset, tick)
        if validation is not None:
            self._data += f"{validation.shards.reduce(_checksum_of, int.__add__) % 2**64:016x}"
        if earlier is not None:
            self._data += earlier.fingerprint

    def _identity(self, version: int) -> dict[str, str]:
        parameters, values = self._parameters, self._parameters.changed()
        if version == 1:
            names = _FIRST_PARAMETERS.split() + ["random_state"] * (parameters.algorithm in ENSEMBLES)
            names = [name for name in names if name not in _TAKEN_LATER.get(parameters.algorithm, ())]
            values |= {name: value for name, value in parameters.as_json().items() if name in names}
            if values.get("category_penalty") == 0:  # which is what it resumes with anyway
                del values["category_penalty"]
        return {
            "parameters": digest([parameters.algorithm, parameters.is_regression, values]),
            "data": self._data,
        }

    def is_of_this_fit(self) -> bool:
        header = _header(self._file.path)
        return self._identity(header.get("version", VERSION)).items() <= header.items()

    def load(self) -> State | None:
        return self._found[1]

    @property
    def version(self) -> int:
        """A fit that resumes goes on in the version that it began in."""
        return self._found[0]

    @cached_property
    def _found(self) -> tuple[int, State | None]:
        if (found := self._file.read()) is None:
            return VERSION, None
        header, state = found
        identity = self._identity(header["version"])
        if changed := [name for name, own in identity.items() if header.get(name) != own]:
            # After a finished fit, new data is what a nightly job expects.
            (announce if header.get("is_finished") else warn)(
                f"The checkpoint {self._file.path} is not resumed, because the {' and the '.join(changed)} "
                "changed. The fit starts afresh and replaces it."
            )
            return VERSION, None
        return header["version"], state

    def save(self, state: Mapping[str, Array], is_finished: bool = False) -> None:
        self._file.write({"version": self.version, **self._identity(self.version)}, state, is_finished)


def digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()


def _content_digest(state: Mapping[str, Array]) -> str:
    content = hashlib.sha256()
    for name, array in sorted(state.items()):
        content.update(f"{name} {array.dtype.str} {array.shape}".encode())
        content.update(np.ascontiguousarray(array).reshape(-1).data)
    return content.hexdigest()


def data_digest(dataset: EncodedData, tick: Tick, fold_keys: Sequence[str] = ()) -> str:
    """Of the rows themselves, not of files or dates, so it holds for any source, order and engine."""
    plan, weights = dataset.plan, dataset.plan.weight_span
    columns = [bins.feature for bins in plan.bins]
    features = [[each.name, str(each.type), each.categories, each.rare] for each in columns]
    encoded = dataset.shards.reduce(partial(_checksum_of, fold_keys=fold_keys), int.__add__, tick) % 2**64
    sums = [plan.n_rows, plan.checksum, encoded, weights and weights.high]
    return digest([features, plan.target.classes, dataset.layout.n_codes.tolist(), sums])


def _checksum_of(shards: Iterable[Shard], fold_keys: Sequence[str] = ()) -> int:
    total = 0
    for shard in shards:
        hashes = shard.row_hashes()
        for index, name in enumerate(fold_keys):
            add_to_hashes(hashes, f"fold {index}", shard.extras[name].astype(np.int64), None)
        total += checksum(hashes)
    return total
