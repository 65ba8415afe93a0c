"""Where compiled kernels are kept, and the locks with which processes share those folders."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

import locket
import numba


def candidates() -> list[Path]:
    """In NUMBA_CACHE_DIR, beside the package, and in the user's cache folder."""
    folders = [Path(numba.config.CACHE_DIR, "disttree")] if numba.config.CACHE_DIR else []
    folders.append(Path(__file__).parent / "__pycache__")
    with suppress(RuntimeError):  # a container's user may have no home
        users = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
        folders.append(Path(users, "disttree", "kernels"))
    return [folder.absolute() for folder in folders]


@cache
def writable_folder() -> Path | None:
    """The first candidate that is."""
    for folder in candidates():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        if _is_writable(folder):
            return folder
    return None


@cache
def read_only_folders() -> list[Path]:
    """The candidates that may have been filled when an image was built."""
    return [folder for folder in candidates() if os.access(folder, os.X_OK) and not _is_writable(folder)]


def _is_writable(folder: Path) -> bool:
    try:
        TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


class FileLock:
    """The system frees it if its process dies. It only saves work, so two holders now and then do no harm."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, locket.lock_file(str(path), timeout=0, retry_period=0)

    def try_acquire(self) -> bool:
        """Raises OSError where files cannot be locked."""
        try:
            self._lock.acquire()
        except locket.LockError:
            return False
        return True

    def release(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        self._lock.release()
