"""Save a fit's state after each level, and find it again if the data and the parameters are the same.

docs/model-file.md describes the file. It is replaced atomically, so a kill at any moment leaves a whole one.
"""

import hashlib
import io
import json
import os
import time
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from disttree.atomic import check_file_output, replacing_file
from disttree.binning.sample import checksum
from disttree.engines import Dataset
from disttree.errors import InputError, reason, warn
from disttree.histograms.shard import Shard
from disttree.jit import Array
from disttree.jobs.encoding import Encoded
from disttree.jobs.parameters import Parameters
from disttree.journal import announce
from disttree.progress import Tick
from disttree.storage import Location, is_url

FORMAT, VERSION, FILE_NAME = "disttree-checkpoint", 1, "checkpoint.npz"
State = dict[str, Array]


def checkpoint_file(folder: str | os.PathLike[str]) -> str:
    """Refuses a place that cannot take one, before any data is read."""
    root, mark, query = os.fspath(folder).partition("?") if is_url(folder) else (os.fspath(folder), "", "")
    check_file_output(path := f"{root.rstrip('/')}/{FILE_NAME}{mark}{query}")
    return path


class Checkpoint:
    def __init__(
        self,
        path: str,
        job: Encoded,
        parameters: Parameters,
        tick: Tick,
        validation: Dataset[Shard] | None = None,
    ) -> None:
        self._path, self._began = path, time.time()
        settings = [parameters.algorithm, parameters.is_regression, parameters.as_json()]
        self._identity = {"parameters": _digest(settings), "data": _data_digest(job, tick)}
        if validation is not None:
            self._identity["data"] += f"{validation.reduce(_checksum_of, int.__add__) % 2**64:016x}"

    def load(self) -> State | None:
        try:
            content = Location.of(self._path).read()
        except FileNotFoundError:
            return None
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as archive:
                state = {name: archive[name] for name in archive.files}
            header = dict(json.loads(state.pop("header").tobytes()))
            is_newer = header["format"] == FORMAT and header["version"] > VERSION
            if not is_newer and header["content"] != _content_digest(state):
                raise ValueError("its content does not match its digest")
        except (
            zipfile.BadZipFile,
            ValueError,
            KeyError,
            TypeError,
            EOFError,
            OSError,
            RuntimeError,
        ) as error:
            warn(f"The checkpoint {self._path} is damaged ({reason(error)}), so the fit starts afresh.")
            return None
        if is_newer:
            raise InputError(
                f"{self._path} has format version {header['version']}, and this disttree reads version "
                f"{VERSION}. Upgrade disttree, or choose another checkpoint folder."
            )
        if changed := [name for name, digest in self._identity.items() if header.get(name) != digest]:
            # After a finished fit, new data is what a nightly job expects.
            (announce if header.get("is_finished") else warn)(
                f"The checkpoint {self._path} is not resumed, because the {' and the '.join(changed)} "
                "changed. The fit starts afresh and replaces it."
            )
            return None
        return state

    def save(self, state: Mapping[str, Array], is_finished: bool = False) -> None:
        header = {"format": FORMAT, "version": VERSION, "is_finished": is_finished} | self._identity
        text = json.dumps(header | {"content": _content_digest(state)}).encode()
        with replacing_file(self._path) as staging, staging.open("wb") as file:
            np.savez(file, allow_pickle=False, header=np.frombuffer(text, np.uint8), **state)
        if is_finished and not is_url(self._path):
            self._remove_unfinished_files()

    def _remove_unfinished_files(self) -> None:
        """Those that a killed job was writing."""
        for file in Path(Location.of(self._path).path).parent.glob(f".{FILE_NAME}.*.tmp"):
            with suppress(OSError):
                if file.stat().st_mtime < self._began:
                    file.unlink()


def _digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()


def _content_digest(state: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(state.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).data)
    return digest.hexdigest()


def _data_digest(job: Encoded, tick: Tick) -> str:
    """Of the rows themselves, not of files or dates, so it holds for any source, order and engine."""
    plan, weights = job.plan, job.plan.weight_span
    features = [
        [each.name, str(each.type), each.categories, each.rare]
        for each in (bins.feature for bins in plan.bins)
    ]
    encoded = job.shards.reduce(_checksum_of, int.__add__, tick) % 2**64
    sums = [plan.n_rows, plan.checksum, encoded, weights and weights.high]
    return _digest([features, plan.target.classes, job.layout.n_codes.tolist(), sums])


def _checksum_of(shards: Iterable[Shard]) -> int:
    return sum(checksum(shard.row_hashes()) for shard in shards)
