"""Put outputs in a store that cannot rename atomically, so that a failure loses nothing."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from disttree.errors import OutputError, StorageError
from disttree.storage import Location

MARKER, COMMITTING = "_SUCCESS", "_committing"
_ATOMIC_PUT = {"s3", "gs", "abfs", "az", "memory"}  # an object appears whole, or not at all


def upload(file: Path, target: Location) -> None:
    store = target.store
    protocols = {store.protocol} if isinstance(store.protocol, str) else set(store.protocol)
    with _written(target):
        if protocols & _ATOMIC_PUT:
            target.ask(lambda: store.put_file(str(file), target.path))
            return
        folder = target.path.rpartition("/")[0]
        staging = f"{folder}/.{uuid.uuid4().hex}.tmp"
        target.ask(lambda: store.makedirs(folder, exist_ok=True))
        target.ask(lambda: store.put_file(str(file), staging))
        target.ask(lambda: store.mv(staging, target.path))


def names_in(folder: Location) -> list[str]:
    """The objects at any depth below a folder, by their paths from it."""
    folder.store.invalidate_cache()
    prefix = folder.path.rstrip("/") + "/"
    found = folder.ask(lambda: folder.store.find(folder.path), is_first=True)
    return [path.removeprefix(prefix) for path in found if path.startswith(prefix) and not path.endswith("/")]


@contextmanager
def replacing_objects(folder: Location, marker: bytes) -> Iterator[Location]:
    """Yield a hidden prefix to fill. On success its objects take the place of the folder's.

    The marker stands only while the folder holds exactly one run's objects.
    """
    token = uuid.uuid4().hex[:12]
    staging, copies = folder / f"_temporary-{token}", list[str]()
    try:
        yield staging
        with _written(folder):
            old, parts = names_in(folder), names_in(staging)
            # The note tells a later run that whatever a killed commit left is its to replace.
            _put(folder / COMMITTING, marker)
            _remove(folder, [MARKER] if MARKER in old else [])
            try:
                for name in (name for name in parts if not name.startswith(".")):
                    copies.append(f"{Path(name).stem}-{token}{Path(name).suffix}")
                    _copy(staging / name, folder / copies[-1])
            except BaseException:
                _remove(folder, copies)
                if MARKER in old:
                    _put(folder / MARKER, marker)
                    _remove(folder, [COMMITTING])
                raise
            _remove(folder, [name for name in old if name not in (MARKER, COMMITTING)])
            _put(folder / MARKER, marker)
            _remove(folder, [COMMITTING])
    finally:
        with suppress(OSError):
            _remove(staging, names_in(staging))
            staging.store.rmdir(staging.path)


def _put(target: Location, content: bytes) -> None:
    target.ask(lambda: target.store.pipe_file(target.path, content))


def _copy(source: Location, target: Location) -> None:
    target.ask(lambda: target.store.cp_file(source.path, target.path))


def _remove(folder: Location, names: list[str]) -> None:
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
