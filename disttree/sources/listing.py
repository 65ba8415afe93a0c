"""Find the Parquet files that paths, folders and globs stand for."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from disttree.atomic import expanded
from disttree.errors import InputError, PathNotFoundError, listed, reason, warn

_SUFFIXES = (".parquet", ".parq", ".pq")
_MAGIC = b"PAR1"


class DataFile(NamedTuple):
    path: str  # absolute, since workers have other working folders
    folder_values: dict[str, str]  # from the hive folders above it, such as year=2013


def list_files(patterns: Sequence[str]) -> list[DataFile]:
    """Each file once: patterns in the order given, and names in order within each."""
    roots: dict[Path, Path] = {}
    skipped: list[str] = []
    for pattern in patterns:
        try:
            found = list(_expand(pattern, skipped))
        except OSError as error:
            if isinstance(error, PathNotFoundError):
                raise
            where = error.filename or pattern
            raise InputError(f"Cannot read {where}: {reason(error)}. Check its permissions.") from error
        if not found:
            raise InputError(
                f"There are no Parquet files in {pattern}. Check the path, or write the data first."
            )
        for root, path in found:
            roots.setdefault(path, root)
    if skipped:
        warn(f"Skipped files that are not Parquet: {listed(skipped, 3)}.")
    common = Path(os.path.commonpath(list(roots.values())))  # so that a shell's glob keeps its hive folders
    return [DataFile(str(path), _folder_values(common, path)) for path in roots]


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


def _expand(pattern: str, skipped: list[str]) -> Iterator[tuple[Path, Path]]:
    """Pairs of the folder that the pattern names and a file below it."""
    if "://" in pattern.removeprefix("file://"):
        scheme = pattern.partition("://")[0]  # the rest may hold credentials
        raise InputError(f"Cannot read from {scheme}:// URLs. Give a local path, or a Dask dataframe of it.")
    path = Path(os.path.abspath(expanded(pattern.removeprefix("file://"))))  # noqa: PTH100 - keeps links
    if pattern and path.is_file():
        yield path.parent, path
        return
    if pattern and path.is_dir():
        root, matches = path, [path]
    else:
        root = next(parent for parent in path.parents if parent.exists())
        found = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
        matches = [root / match for match in sorted(found) if not any(map(_is_hidden, Path(match).parts))]
        if not matches or not pattern:
            raise PathNotFoundError(f"There is no file or folder at {pattern!r}. Check the path.")
    for match in matches:
        for file in _walk(match, set()):
            if _is_parquet(file):
                yield root, file
            else:
                skipped.append(str(file))


def _walk(path: Path, above: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:  # a link may lead back up
        if (path / "_delta_log").is_dir():
            warn(
                f"{path} is a Delta table, but every file in it is read, even those that its log has retired."
            )
        for entry in sorted(path.iterdir()):
            if not _is_hidden(entry.name):
                yield from _walk(entry, above | {real})


def _is_hidden(name: str) -> bool:
    """Markers, checksums and unfinished output; but `_key=1` is a partition."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("$folder$")


def _is_parquet(path: Path) -> bool:
    """Hive writes files without a suffix, so the content decides when the name does not."""
    if path.suffix.lower() in _SUFFIXES:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def _folder_values(root: Path, file: Path) -> dict[str, str]:
    """Keys below the root count, and so do those that end it: `flights/month=12` keeps its month."""
    while "=" in root.name:
        root = root.parent
    pairs = (folder.partition("=") for folder in file.parent.relative_to(root).parts)
    return {unquote(key): unquote(value) for key, equals, value in pairs if key and equals}
