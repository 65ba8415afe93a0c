"""Recognise the folders of Delta, Iceberg and Hudi tables, and of Spark's streaming sinks.

Only their metadata says which of their files hold the current rows.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from disttree._io.storage import Location, s3
from disttree._io.storage.clients import RefusedError
from disttree.errors import InputError, StorageError, warn


class LakeFormat(StrEnum):
    """As each stands in a sentence."""

    HUDI = "a Hudi table"
    DELTA = "a Delta table"
    SINK = "a Spark streaming sink"
    ICEBERG = "an Iceberg table"


_MARKERS = {
    ".hoodie": LakeFormat.HUDI,
    "_delta_log": LakeFormat.DELTA,
    "_spark_metadata": LakeFormat.SINK,
    "metadata": LakeFormat.ICEBERG,  # if it holds Iceberg's files
}
_ADVICE = {
    LakeFormat.HUDI: "disttree cannot read Hudi: export its rows to Parquet, or pass a Spark dataframe.",
    LakeFormat.ICEBERG: "To read the table, give its name in a catalog, or its current .metadata.json file.",
}
_ICEBERG_FILE = re.compile(r"v?\d+(-.*)?(\.gz)?\.metadata\.json(\.gz)?|snap-\d+-.*\.avro|.*-m\d+\.avro")
_MOST_HIVE_FOLDERS, _THREADS = 8, 8
Listings = Mapping[Location, Collection[str]]


class Table(NamedTuple):
    root: Location
    format: LakeFormat

    @property
    def advice(self) -> str:
        return _ADVICE.get(self.format, "To read the table, give that path alone.")

    def refusal(self) -> InputError:
        return InputError(
            f"{self.root} is {self.format}, so its files may hold rows that were deleted, replaced or never "
            f"committed. {self.advice} To read files of it anyway, list each file's own path."
        )


def warn_of_tables(tables: Iterable[Table]) -> None:
    for table in dict.fromkeys(tables):
        warn(
            f"{table.root} is {table.format}. The files that were named in it are read as they are, "
            f"with any rows that it has deleted, replaced or never committed. {table.advice}"
        )


def format_at(place: Location) -> LakeFormat | None:
    """Of the table whose own folder this is, if it is one."""
    return _format_of(place, {}) if place.path and not place.is_on_web else None


def tables_around(folders: Iterable[Location], listings: Listings) -> dict[Location, Table]:
    """The table that each folder is or lies in, if any.

    `listings` has the names in the stores' folders that were listed already, and those cost no request.
    """
    chains = {folder: _upward(folder) for folder in folders}
    places = list(dict.fromkeys(place for chain in chains.values() for place in chain))
    unlisted = [each for each in places if each.store is not None and each not in listings]
    # A table's own folder is seldom called key=value, and a list of files may name thousands that are.
    left_out = set([each for each in unlisted if "=" in each.name][_MOST_HIVE_FOLDERS:])
    # A web server may answer any path with a page, and no bucket lies at a store's top.
    asked = [each for each in unlisted if each.path and each not in left_out and not each.is_on_web]
    with ThreadPoolExecutor(_THREADS) as pool:
        answers = {each: pool.submit(_format_of, each, listings) for each in asked}
    formats = {each: _format_of(each, listings) for each in places if each.store is None or each in listings}
    for place, answer in answers.items():
        try:
            formats[place] = answer.result()
        except StorageError as error:
            warn(f"Could not check whether the files belong to a table at {place}. {error}")
    tables = {place: Table(place, name) for place, name in formats.items() if name}
    return {folder: tables[place] for folder, chain in chains.items() for place in chain if place in tables}


def _upward(folder: Location) -> list[Location]:
    """The folder and all above it. A link may lead into a table, so those above its target count too."""
    chain = []
    for place in [folder] if folder.store else [folder, Location(os.path.realpath(folder.path))]:
        chain.append(place)
        while (parent := chain[-1].parent) != chain[-1]:
            chain.append(parent)
    return chain


def _format_of(folder: Location, listings: Listings) -> LakeFormat | None:
    try:
        for marker in _markers_in(folder, listings):
            if marker != "metadata" or any(map(_ICEBERG_FILE.fullmatch, _names(folder / marker, listings))):
                return _MARKERS[marker]
    except (RefusedError, PermissionError, FileNotFoundError, NotADirectoryError):
        pass  # a job may be allowed to read a folder, and not those above it
    return None


def _markers_in(folder: Location, listings: Listings) -> Iterable[str]:
    if folder.store is None:
        return [name for name in _MARKERS if os.path.isdir((folder / name).path)]  # noqa: PTH112
    names, is_whole = listings.get(folder, ()), folder in listings
    if not is_whole and folder.is_in("s3"):
        names, is_whole = _first_page(folder)
    if is_whole:
        return filter(names.__contains__, _MARKERS)
    return (name for name in _MARKERS if name in names or (folder / name).exists(is_first=True))


def _names(folder: Location, listings: Listings) -> Collection[str]:
    if folder in listings:
        return listings[folder]
    return _first_page(folder)[0] if folder.is_in("s3") else every_name(folder)


def every_name(folder: Location) -> list[str]:
    if folder.store is None:
        return os.listdir(folder.path)  # noqa: PTH208
    folder.store.invalidate_cache()
    paths = folder.ask(partial(folder.store.ls, folder.path, detail=False), is_first=True)
    return [path.rpartition("/")[2] for path in paths]


def _first_page(folder: Location) -> tuple[set[str], bool]:
    return folder.ask(partial(s3.first_page, folder.store, folder.path), is_first=True)
