"""Write an output beside its place and move it there whole, so that a failure loses nothing."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from disttree.errors import DisttreeError, InputError, OutputError, reason


@contextmanager
def replacing_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write; on success it becomes `path`."""
    check_file_output(path)
    with _staged(path) as (staging, target):
        yield staging
        with staging.open("rb+") as written:
            os.fsync(written.fileno())
        _keep_permissions(target, staging)
        staging.replace(target)


@contextmanager
def replacing_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty folder to fill; on success it becomes `path`, and nothing of the old one stays."""
    with _staged(path) as (staging, target):
        staging.mkdir()
        yield staging
        _keep_permissions(target, staging)
        previous = staging.with_suffix(".old")
        try:
            if target.exists():
                target.rename(previous)
            staging.rename(target)
        finally:
            if previous.exists() and not target.exists():
                previous.rename(target)
        shutil.rmtree(previous, ignore_errors=True)


def expanded(path: str | os.PathLike[str]) -> Path:
    """Like a shell, and unlike pathlib, leave the `~name` of an unknown user as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def check_file_output(path: str | os.PathLike[str]) -> None:
    """Refuse a path that cannot take a file. Call it before a long job, too."""
    target = _local(path)
    is_folder = target.is_dir() or os.fspath(path).endswith(("/", os.sep))
    if is_folder or (target.exists() and not target.is_file()):
        what = "a folder" if is_folder else "not a regular file"
        raise InputError(f"Cannot write {path}: it is {what}. Give the name of a file.")
    check_place(path)


def check_place(path: str | os.PathLike[str]) -> None:
    if os.fspath(path) == "-":
        raise InputError("This output cannot go to standard output. Give a path.")
    folder = next((parent for parent in _local(path).parents if parent.exists()), Path(os.sep))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a writable folder. Choose another place.")


def _local(path: str | os.PathLike[str]) -> Path:
    if "://" in os.fspath(path):
        raise InputError("Outputs cannot go to a URL. Give a local path, or mount the storage.")
    return expanded(path).resolve()  # through links, so that a link stays a link


@contextmanager
def _staged(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    target = _local(path)
    # The leading dot hides unfinished work from readers of the folder.
    staging = target.with_name(f".{target.name[:64]}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield staging, target
    except OSError as error:
        if isinstance(error, DisttreeError):
            raise
        raise OutputError(
            f"Cannot write {path}: {reason(error)}. Check the folder's permissions and free space."
        ) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):
            staging.unlink()


def _keep_permissions(target: Path, staging: Path) -> None:
    if target.exists():
        shutil.copymode(target, staging)
