"""Find the data files that paths, folders, globs and URLs stand for."""

import fnmatch
import glob
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from disttree._io import Location
from disttree._io.storage.folders import files_below, is_hidden, matching, objects_below
from disttree.errors import DisttreeError, InputError, PathNotFoundError, listed, reason, warn
from disttree.sources.tables.formats import Listings, tables_around, warn_of_tables

OPENING_THREADS = 8
_PARQUET_NAME = re.compile(r"\.(parquet|parq|pq)$", re.IGNORECASE)
_CSV_NAME = re.compile(r"\.(csv|tsv|psv)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_TEXT_NAME = re.compile(r"\.(txt|tab|dat|data)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_MAGIC = b"PAR1"


class DataFile(NamedTuple):
    location: Location
    folder_values: dict[str, str]  # from the hive folders above it, such as year=2013
    is_parquet: bool

    @property
    def path(self) -> str:
        return str(self.location)


class _Expanded(NamedTuple):
    root: Location  # the folder that the pattern names
    files: list[Location]
    is_named: bool  # whether the pattern is one file's own name
    listings: Listings


def list_files(patterns: Sequence[str]) -> list[DataFile]:
    """Each file once: patterns in the order given, and names in order within each."""
    found: dict[Location, tuple[_Expanded, bool]] = {}
    skipped: list[Location] = []
    expansions = []
    for pattern in patterns:
        try:
            expanded = _expand(pattern)
            chosen, is_parquet = _data_among(expanded.files, expanded.is_named, glob.has_magic(pattern))
            chosen = [file if file.store is None else file.measured() for file in chosen]
        except OSError as error:
            if isinstance(error, DisttreeError):
                raise
            fix = "Check its permissions" if isinstance(error, PermissionError) else "Check it, and try again"
            raise InputError(f"Cannot read {error.filename or pattern}: {reason(error)}. {fix}.") from error
        expansions.append(expanded._replace(files=chosen))
        if not chosen:
            raise InputError(
                f"There are no Parquet files in {pattern}, and no CSV files. "
                "Check the path, or write the data first."
            )
        skipped += sorted(set(expanded.files) - set(chosen), key=str)
        for file in chosen:
            found.setdefault(file, (expanded, is_parquet))
    _check_for_tables(patterns, expansions)
    if skipped:
        kind = "Parquet" if any(is_parquet for _, is_parquet in found.values()) else "CSV"
        warn(f"Skipped files that are not {kind}: {listed(map(str, skipped), 3)}.")
    # Keys count from where the patterns part, so that a shell's glob keeps them.
    levels = zip(*map(_parts, {expanded.root for expanded, _ in found.values()}), strict=False)
    common = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
    keys_of = cache(lambda folder: _folder_values(common, _parts(folder)))
    return [DataFile(file, keys_of(file.parent), is_parquet) for file, (_, is_parquet) in found.items()]


def _check_for_tables(patterns: Sequence[str], expansions: Sequence[_Expanded]) -> None:
    """A table's folder also holds files whose rows were deleted, replaced or never committed."""
    folders = [dict.fromkeys(file.parent for file in each.files) for each in expansions]
    listings = {folder: names for each in expansions for folder, names in each.listings.items()}
    tables = tables_around(dict.fromkeys(folder for own in folders for folder in own), listings)
    for pattern, expanded, own in zip(patterns, expansions, folders, strict=True):
        for table in dict.fromkeys(filter(None, map(tables.get, own))):
            is_whole = expanded.root.holds(table.root) and not expanded.is_named
            if is_whole and not (table.root.holds(expanded.root) and glob.has_magic(pattern)):
                raise table.refusal()
    warn_of_tables(tables.values())


def sink_files(root: Location, files: Iterable[Location]) -> list[DataFile]:
    """The files that a streaming sink's log lists, which say their format by their names."""
    files = list(files)
    if others := [
        each for each in files if not (_PARQUET_NAME.search(each.name) or _CSV_NAME.search(each.name))
    ]:
        raise InputError(f"{others[0]} is neither Parquet nor CSV. Let the stream write one of those.")
    keys_of = cache(lambda folder: _folder_values(_parts(root), _parts(folder)))
    return [DataFile(file, keys_of(file.parent), not _CSV_NAME.search(file.name)) for file in files]


def warn_of_numbered_files(files: Sequence[DataFile]) -> None:
    """pandas and Arrow read part.10 before part.2, as we do, but Dask does not."""
    for first, second in pairwise(file.path for file in files):
        is_alike = re.sub(r"\d+", "0", first) == re.sub(r"\d+", "0", second)
        if is_alike and first < second and _zero_padded(first) > _zero_padded(second):
            warn(
                f"Rows are paired by position, and {first} is read before "
                f"{second}. List the files in their order, or name a column."
            )
            return


def _zero_padded(path: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path)


def _parts(location: Location) -> tuple[str, ...]:
    """A URL's names are parted by slashes on every system."""
    if location.store is None:
        return Path(location.path).parts
    return ("/", *filter(None, location.path.split("/")))


def _expand(pattern: str) -> _Expanded:
    location = Location.of(pattern)
    found = None if not pattern else _on_disk(location) if location.store is None else _in_store(location)
    if found is None:
        raise PathNotFoundError(f"There is no file or folder at {pattern!r}. Check the path.")
    return found


def _on_disk(location: Location) -> _Expanded | None:
    path = Path(location.path)
    if path.is_file():
        return _Expanded(location.parent, [location], True, {})
    if path.is_dir():
        root, matches = path, [path]
    elif path.exists():
        raise InputError(
            f"{path} is a pipe or a device, and the data is read twice. Save it to a file first."
        )
    else:
        root = next((parent for parent in path.parents if parent.exists()), path.parents[-1])
        matches = sorted(matching(root, path.relative_to(root).parts), key=str)
    files = [Location(file) for match in matches for file in files_below(match)]
    return _Expanded(Location(str(root)), files, False, {}) if matches else None


def _in_store(location: Location) -> _Expanded | None:
    """One listing of everything below the pattern's fixed start, since each request is slow."""
    from fsspec.utils import glob_translate

    store, path = location.store, location.path.rstrip("/")
    try:
        info = Location(path, store).info(is_first=True)
        if info["type"] == "file" and not location.path.endswith("/"):
            return _Expanded(location.parent, [location.described(info)], True, {})
        root, matches = Location(path, store), re.compile("").match
    except FileNotFoundError:
        if not glob.has_magic(path):
            return None
        root = Location(re.split(r"[*?\[]", path)[0].rpartition("/")[0], store)
        matches = re.compile(f"{glob_translate(path)}|{glob_translate(path + '/**')}").match
    depth = len(_parts(root))
    start_of_glob = list(takewhile("**".__ne__, _parts(location)[depth:]))

    def may_match(path: str) -> bool:
        names = _parts(Location(path, store))[depth:]
        return not any(map(is_hidden, names)) and all(map(fnmatch.fnmatchcase, names, start_of_glob))

    try:
        entries = objects_below(root, may_match)
    except FileNotFoundError as error:
        if error.filename != str(root):
            raise
        return None
    paths = [each for each in entries if not each.endswith("/") and matches(each) and may_match(each)]
    files = sorted((Location(each, store).described(entries[each]) for each in paths), key=_parts)
    return _Expanded(root, files, False, _listings(root, entries)) if files or root.path == path else None


def _listings(root: Location, paths: Iterable[str]) -> Listings:
    """The names in each folder that was listed, hidden ones too."""
    names: dict[str, set[str]] = {}
    for path in paths:
        folder = path.rstrip("/")
        while len(folder) > len(root.path):
            folder, _, name = folder.rpartition("/")
            names.setdefault(folder, set()).add(name)
    return {Location(folder, root.store): each for folder, each in names.items()}


def _data_among(files: list[Location], is_named: bool, is_glob: bool) -> tuple[list[Location], bool]:
    """The Parquet files if there are any, or else the CSV files; and which they are."""
    unsure = [file for file in files if not _PARQUET_NAME.search(file.name)]
    with ThreadPoolExecutor(OPENING_THREADS) as pool:
        others = {file for file, is_it in zip(unsure, pool.map(_has_magic, unsure), strict=True) if not is_it}
    if parquet := [file for file in files if file not in others]:
        return parquet, True
    text = [file for file in files if is_named or _CSV_NAME.search(file.name)]
    return text or [file for file in files if is_glob and _TEXT_NAME.search(file.name)], False


def _has_magic(file: Location) -> bool:
    """Hive writes files without a suffix, so the content decides when the name does not."""
    if file.store is None:
        return Path(file.path).is_file() and file.read(len(_MAGIC)) == _MAGIC
    return not _CSV_NAME.search(file.name) and file.read(len(_MAGIC)) == _MAGIC


def _folder_values(root: Sequence[str], folder: Sequence[str]) -> dict[str, str]:
    """Keys below the root count, and so do those that end it: `flights/month=12` keeps its month."""
    while root and "=" in root[-1]:
        root = root[:-1]
    pairs = (name.partition("=") for name in folder[len(root) :])
    return {unquote(key): unquote(value) for key, equals, value in pairs if key and equals}
