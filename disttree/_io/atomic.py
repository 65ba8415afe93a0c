"""Write an output beside its place and move it there whole, so that a failure loses nothing."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from disttree._io.storage import Location, expanded, is_url
from disttree._io.uploads import MARKER, part_names, replacing_objects, upload
from disttree.errors import DisttreeError, InputError, OutputError, reason


@contextmanager
def replacing_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a local path to write; on success it becomes `path`, which may be a URL."""
    if is_url(path):
        with uploading(Location.of(path)) as staging:
            yield staging
        return
    check_file_output(path)
    with _staged(path) as (staging, target):
        yield staging
        with staging.open("rb+") as written:
            os.fsync(written.fileno())
        _keep_permissions(target, staging)
        staging.replace(target)


@contextmanager
def uploading(target: Location) -> Iterator[Path]:
    with explained(str(target)), TemporaryDirectory(prefix="disttree-") as folder:
        yield Path(folder) / "output"
        upload(Path(folder) / "output", target)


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


@contextmanager
def replacing_parts(path: str, marker: bytes) -> Iterator[tuple[Location, list[str]]]:
    """Yield a hidden folder to write files in, and a list for their names, in order.

    On success those files are numbered, and with the marker they are all that `path` holds. It may be a URL.
    """
    if is_url(path):
        with replacing_objects(Location.of(path), marker) as staged:
            yield staged
        return
    with replacing_folder(path) as folder:
        (attempts := folder / ".attempts").mkdir()  # those of lost workers stay here, and go with it
        yield Location(str(attempts)), (parts := list[str]())
        rename_parts(attempts, parts, [folder / name for name in part_names(len(parts))])
        shutil.rmtree(attempts)
        (folder / MARKER).write_bytes(marker)


def rename_parts(staging: Path, names: Sequence[str], targets: Sequence[Path]) -> None:
    for name, target in zip(names, targets, strict=True):
        (staging / name).rename(target)


def check_file_output(path: str | os.PathLike[str]) -> None:
    """Refuse a path that cannot take a file. Call it before a long job, too."""
    if is_url(path):
        location = Location.of(path)
        location.store.invalidate_cache()
        if os.fspath(path).endswith("/") or location.ask(lambda: _has_objects(location), is_first=True):
            raise InputError(f"Cannot write {path}: it is a folder. Give the name of a file.")
        check_place(path)
        return
    target = _local(path)
    is_folder = target.is_dir() or os.fspath(path).endswith(("/", os.sep))
    if is_folder or _is_special(target):
        what = "a folder" if is_folder else "not a regular file"
        raise InputError(f"Cannot write {path}: it is {what}. Give the name of a file.")
    check_place(path)


def check_place(path: str | os.PathLike[str]) -> None:
    if os.fspath(path) == "-":
        raise InputError("This output cannot go to standard output. Give a path.")
    if is_url(path):
        _check_bucket(Location.of(path))
        return
    folder = next((parent for parent in _local(path).parents if parent.exists()), Path(os.sep))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a writable folder. Choose another place.")


def _is_special(path: Path) -> bool:
    """In one look, since another process may add or remove the file between two."""
    try:
        return not stat.S_ISREG(path.stat().st_mode)
    except OSError:
        return False


def _has_objects(location: Location) -> bool:
    try:
        return bool(location.store.info(location.path)["type"] == "directory")
    except (FileNotFoundError, PermissionError):  # a job may be allowed to write where it cannot look
        return False


def _check_bucket(location: Location) -> None:
    bucket = location.path.partition("/")[0]

    def is_there() -> bool:
        try:
            return not bucket or bool(location.store.info(bucket))
        except FileNotFoundError:
            return False
        except PermissionError:
            return True  # the right to write does not need the right to look

    if not location.ask(is_there, is_first=True):
        raise InputError(f"Cannot write {location}: there is no bucket {bucket!r}. Make it first.")


def _local(path: str | os.PathLike[str]) -> Path:
    return expanded(path).resolve()  # through links, so that a link stays a link


@contextmanager
def _staged(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    target = _local(path)
    # The leading dot hides unfinished work from readers of the folder.
    staging = target.with_name(f".{target.name[:64]}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with explained(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield staging, target
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):
            staging.unlink()


@contextmanager
def explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, DisttreeError):
            raise
        raise OutputError(
            f"Cannot write {path}: {reason(error)}. Check the folder's permissions and free space."
        ) from error


def _keep_permissions(target: Path, staging: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.copymode(target, staging)
