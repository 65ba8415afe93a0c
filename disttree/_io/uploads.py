"""Put outputs in a store that cannot rename atomically, so that a failure loses nothing."""

import errno
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from disttree._io.storage import Location
from disttree._io.storage.folders import objects_below
from disttree.errors import OutputError, StorageError

MARKER, COMMITTING, STAGING = "_SUCCESS", "_committing", "_temporary-"
_ATOMIC_PUT = ("s3", "gs", "abfs", "az", "memory")  # an object appears whole, or not at all


def upload(file: Path, target: Location) -> None:
    store = target.store
    with _written(target):
        if target.is_in(*_ATOMIC_PUT):
            target.ask(lambda: store.put_file(str(file), target.path))
            return
        staging = target.parent / f".{uuid.uuid4().hex}.tmp"
        _make_parent(target)
        target.ask(lambda: store.put_file(str(file), staging.path))
        try:
            _replace(staging, target)
        except BaseException:
            with suppress(OSError):
                remove(target.parent, [staging.name])
            raise


def _replace(staging: Location, target: Location) -> None:
    """Where a rename does not overwrite, as in HDFS, the old file stands aside until the new one is there."""
    if _renamed(staging, target):
        return
    previous = target.parent / f".{target.name[:64]}.{uuid.uuid4().hex[:8]}.old"
    is_in_place = False
    try:
        if not (_renamed(target, previous) and _renamed(staging, target)):
            raise OutputError(
                f"Cannot write {target}: the store did not rename a file. Check the folder's permissions."
            )
    except BaseException as error:
        with suppress(OSError):
            is_in_place = not previous.exists() or _renamed(previous, target)
        if not is_in_place:
            raise OutputError(f"Cannot write {target}. Look for the old file at {previous}.") from error
        raise
    with suppress(OSError):
        remove(target.parent, [previous.name])


def _renamed(source: Location, target: Location) -> bool:
    """fsspec's WebHDFS client drops the server's answer that it renamed nothing, so look at the outcome."""

    def rename() -> None:
        try:
            source.store.mv(source.path, target.path)
        except OSError as error:
            # The source is gone if an earlier try succeeded, and only its answer was lost.
            if not isinstance(error, FileExistsError | FileNotFoundError) and error.errno != errno.EEXIST:
                raise

    target.ask(rename)
    return not source.exists() and target.exists()


def names_in(folder: Location, enters: Callable[[str], bool] = lambda _: True) -> list[str]:
    """The objects at any depth below a folder, by their paths from it. `enters` is `objects_below`'s."""
    try:
        found = objects_below(folder, enters, is_first=True)
    except FileNotFoundError as error:
        if error.filename != str(folder):
            raise
        return []
    return [path.removeprefix(folder.path.rstrip("/") + "/") for path in found if not path.endswith("/")]


@contextmanager
def replacing_objects(folder: Location, marker: bytes) -> Iterator[tuple[Location, list[str]]]:
    """Yield a hidden prefix to fill, and a list for its objects' names. On success they replace the folder's.

    The marker stands only while the folder holds exactly one run's objects.
    """
    token = uuid.uuid4().hex[:12]
    staging, parts, copies = folder / (STAGING + token), list[str](), list[str]()
    try:
        yield staging, parts
        with _written(folder):
            old = names_in(folder)
            # The note tells a later run that whatever a killed commit left is its to replace.
            put(folder / COMMITTING, marker)
            remove(folder, [MARKER] if MARKER in old else [])
            try:
                for name, copy in zip(parts, part_names(len(parts), token), strict=True):
                    copies.append(copy)
                    _copy(staging / name, folder / copy)
            except BaseException:
                remove(folder, copies)
                if MARKER in old:
                    put(folder / MARKER, marker)
                    remove(folder, [COMMITTING])
                raise
            remove(folder, [name for name in old if name not in (MARKER, COMMITTING)])
            put(folder / MARKER, marker)
            remove(folder, [COMMITTING])
    finally:
        with suppress(OSError):
            remove(staging, names_in(staging))
            remove_folder(staging)


def part_names(count: int, token: str = "") -> list[str]:
    """They sort in their order. With a run's own `token`, they differ from those of any other run."""
    digits, ending = max(5, len(str(count))), f"-{token}" if token else ""
    return [f"part-{index:0{digits}d}{ending}.parquet" for index in range(count)]


def move(source: Location, target: Location) -> None:
    """Onto a name that is free. If it fails, the object is whole under one of the names, or under both."""
    if target.is_in(*_ATOMIC_PUT):
        _copy(source, target)
        remove(source.parent, [source.name])
        return
    _make_parent(target)
    if not _renamed(source, target):
        raise OutputError(
            f"Cannot write {target}: the store did not rename a file. Check the folder's permissions."
        )


def remove_folder(folder: Location) -> None:
    """Only if it is empty. Arrow's file systems, such as HDFS, would remove it with all that it holds."""
    with suppress(OSError):
        folder.store.invalidate_cache()
        if not folder.store.ls(folder.path):
            folder.store.rmdir(folder.path)


def _make_parent(target: Location) -> None:
    if not target.is_in(*_ATOMIC_PUT):
        target.ask(lambda: target.store.makedirs(target.parent.path, exist_ok=True))


def put(target: Location, content: bytes) -> None:
    _make_parent(target)
    target.ask(lambda: target.store.pipe_file(target.path, content))


def _copy(source: Location, target: Location) -> None:
    target.ask(lambda: target.store.cp_file(source.path, target.path))


def remove(folder: Location, names: list[str]) -> None:
    for name in names:
        with suppress(FileNotFoundError):
            folder.ask(lambda path=(folder / name).path: folder.store.rm_file(path))  # type: ignore[misc]


@contextmanager
def _written(target: Location) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise OutputError(
            f"Cannot write {target}: its bucket or folder is not there. Make it first."
        ) from None
    except StorageError as error:
        raise OutputError(str(error)) from None
