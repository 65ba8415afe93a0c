"""A folder that Spark's structured streaming writes to. Only the files in its log were committed."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

from disttree._io import Location
from disttree.errors import InputError, reason
from disttree.sources.base import Run
from disttree.sources.files import Files
from disttree.sources.listing import OPENING_THREADS, sink_files
from disttree.sources.loose_files import LooseFiles
from disttree.sources.tables.formats import every_name

_BATCH = re.compile(r"(\d+)(\.compact)?")


class StreamingSink(LooseFiles):
    def __init__(self, given: Files, run: Run) -> None:
        root = Location.of(given.patterns[0])
        log = root / "_spark_metadata"
        batches = {
            int(match[1]): match[0] for match in map(_BATCH.fullmatch, sorted(every_name(log))) if match
        }
        self._last = max(batches, default=-1)
        # A compacted batch lists the files of all those before it too.
        first = max((number for number, name in batches.items() if name.endswith(".compact")), default=0)
        if (
            len(names := [name for number, name in sorted(batches.items()) if number >= first])
            <= self._last - first
        ):
            raise InputError(
                f"Some batches up to {self._last} are missing from {log}. Restore them from a copy."
            )
        with ThreadPoolExecutor(OPENING_THREADS) as pool:
            listed = pool.map(lambda name: list(_committed(root, log / name)), names)
            files = [file for own in listed for file in own]
        if not files:
            raise InputError(f"The stream has committed no file to {root} yet. Wait for its first batch.")
        super().__init__(given, sink_files(root, dict.fromkeys(files)), run)

    def lineage(self) -> dict[str, Any]:
        return super().lineage() | {"format": "spark-sink", "version": self._last}

    def would_read(self, target: Location, is_csv: bool) -> bool:
        return False


def _committed(root: Location, batch: Location) -> Iterator[Location]:
    try:
        version, *lines = batch.read().decode().splitlines()
        if version != "v1":
            raise ValueError(f"its version is {version[:20]!r}")
        for entry in map(json.loads, lines):
            if entry["action"] == "add":
                yield Location((root / _below(root, unquote(entry["path"]))).path, root.store, entry["size"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Cannot read the sink's log {batch}: {reason(error)}. Restore it from a copy."
        ) from error


def _below(root: Location, path: str) -> str:
    """The log has full paths, but the folder may have been moved since, or be mounted elsewhere."""
    _, found, rest = path.partition(f"{root.path.rstrip('/')}/")
    *folders, name = (rest if found else path).split("/")
    return "/".join([*reversed(list(takewhile(lambda folder: "=" in folder, reversed(folders)))), name])
