"""Find the data files that paths, folders, globs and URLs stand for."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from disttree.errors import DisttreeError, InputError, PathNotFoundError, listed, reason, warn
from disttree.storage import Location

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


def list_files(patterns: Sequence[str]) -> list[DataFile]:
    """Each file once: patterns in the order given, and names in order within each."""
    found: dict[Location, tuple[PurePath, bool]] = {}
    skipped: list[Location] = []
    for pattern in patterns:
        try:
            root, files, is_named = _expand(pattern)
            chosen, is_parquet = _data_among(files, is_named, glob.has_magic(pattern))
        except OSError as error:
            if isinstance(error, DisttreeError):
                raise
            where = error.filename or pattern
            raise InputError(f"Cannot read {where}: {reason(error)}. Check its permissions.") from error
        if not chosen:
            raise InputError(
                f"There are no Parquet files in {pattern}, and no CSV files. "
                "Check the path, or write the data first."
            )
        skipped += sorted(set(files) - set(chosen), key=str)
        for file in chosen:
            found.setdefault(file, (root, is_parquet))
    if skipped:
        kind = "Parquet" if any(is_parquet for _, is_parquet in found.values()) else "CSV"
        warn(f"Skipped files that are not {kind}: {listed(map(str, skipped), 3)}.")
    common = Path(os.path.commonpath([root for root, _ in found.values()]))  # a shell's glob keeps its keys
    keys_of = cache(lambda folder: _folder_values(common, _pure(folder)))
    return [
        DataFile(file, keys_of(Location(file.path.rpartition(file.name)[0], file.store)), is_parquet)
        for file, (_, is_parquet) in found.items()
    ]


def warn_of_numbered_files(files: Sequence[DataFile]) -> None:
    """pandas and Arrow read part.10 before part.2, as we do, but Dask does not."""
    numbered = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.path) for file in files]
    shapes = [re.sub(r"\d+", "0", file.path) for file in files]
    for index in range(1, len(files)):
        if (
            shapes[index - 1] == shapes[index]
            and numbered[index - 1] > numbered[index]
            and files[index - 1].path < files[index].path
        ):
            warn(
                f"Rows are paired by position, and {files[index - 1].path} is read before "
                f"{files[index].path}. List the files in their order, or name a column."
            )
            return


def _pure(location: Location) -> PurePath:
    return Path(location.path) if location.store is None else PurePosixPath("/", location.path)


def _expand(pattern: str) -> tuple[PurePath, list[Location], bool]:
    """The folder that the pattern names, the files below it, and whether it is one file's own name."""
    location = Location.of(pattern)
    found = None if not pattern else _on_disk(location) if location.store is None else _in_store(location)
    if found is None:
        raise PathNotFoundError(f"There is no file or folder at {pattern!r}. Check the path.")
    return found


def _on_disk(location: Location) -> tuple[PurePath, list[Location], bool] | None:
    path = Path(location.path)
    if path.is_file():
        return path.parent, [location], True
    if path.is_dir():
        root, matches = path, [path]
    elif path.exists():
        raise InputError(
            f"{path} is a pipe or a device, and the data is read twice. Save it to a file first."
        )
    else:
        root = next(parent for parent in path.parents if parent.exists())
        found = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
        matches = [root / match for match in sorted(found) if not any(map(_is_hidden, Path(match).parts))]
    files = [Location(file) for match in matches for file in _walk(match, set())]
    return (root, files, False) if matches else None


def _in_store(location: Location) -> tuple[PurePath, list[Location], bool] | None:
    """One listing of everything below the pattern's fixed start, since each request is slow."""
    from fsspec.utils import glob_translate

    store, path = location.store, location.path.rstrip("/")
    store.invalidate_cache()
    try:
        entry = location.ask(lambda: store.info(path), is_first=True)
        if entry["type"] == "file" and not location.path.endswith("/"):
            return _pure(location).parent, [Location(path, store, entry["size"]).measured()], True
        root, matches = path, re.compile("").match
    except FileNotFoundError:
        if not glob.has_magic(path):
            return None
        root = re.split(r"[*?\[]", path)[0].rpartition("/")[0]
        matches = re.compile(f"{glob_translate(path)}|{glob_translate(path + '/**')}").match
    entries, top = location.ask(lambda: store.find(root, detail=True)), _pure(Location(root, store))
    files = [Location(name, store, each["size"]) for name, each in entries.items() if not name.endswith("/")]
    if any("_delta_log" in _pure(file).relative_to(top).parts for file in files):
        _warn_of_delta_table(location)
    visible = [
        file
        for file in sorted(files, key=lambda file: _pure(file).parts)
        if matches(file.path) and not any(map(_is_hidden, _pure(file).relative_to(top).parts))
    ]
    return (top, visible, False) if visible or root == path else None


def _walk(path: Path, above: set[Path]) -> Iterator[str]:
    if not path.is_dir():
        yield str(path)
    elif (real := path.resolve()) not in above:  # a link may lead back up
        if (path / "_delta_log").is_dir():
            _warn_of_delta_table(path)
        with os.scandir(path) as entries:
            visible = sorted((entry.path, entry.is_dir()) for entry in entries if not _is_hidden(entry.name))
        for name, is_folder in visible:
            yield from _walk(Path(name), above | {real}) if is_folder else [name]


def _is_hidden(name: str) -> bool:
    """Markers, checksums and unfinished output; but `_key=1` is a partition."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("$folder$")


def _warn_of_delta_table(folder: object) -> None:
    warn(f"{folder} is a Delta table, but every file in it is read, even those that its log has retired.")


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


def _folder_values(root: PurePath, folder: PurePath) -> dict[str, str]:
    """Keys below the root count, and so do those that end it: `flights/month=12` keeps its month."""
    while "=" in root.name:
        root = root.parent
    pairs = (name.partition("=") for name in folder.relative_to(root).parts)
    return {unquote(key): unquote(value) for key, equals, value in pairs if key and equals}
