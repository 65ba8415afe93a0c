"""Keep compiled kernels on disk, in one file for each key.

numba's own cache has an index that processes race to update, trusts what it reads, and notices changes to the
kernel's own file only. Here a file is written whole under a name that says what it holds, and has a checksum.
Whatever goes wrong, the kernel is compiled again and its file is replaced.
"""

import hashlib
import logging
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numba

from disttree._native.kernel_key import kernel_key
from disttree.errors import log

_CHECKSUM_BYTES = 32


class KernelCache:
    """Takes the place of a dispatcher's `_cache`.

    `prepare` makes numba's target context ready to load code, and `compiler` tells how code is compiled.
    """

    # Once a global has changed, a helper in memory may hold either value, and so may its later callers.
    _has_seen_a_change = False

    def __init__(self, kernel: Any, prepare: Callable[[Any], object], compiler: str) -> None:
        self._kernel, self._prepare, self._compiler = kernel, prepare, compiler

    @property
    def cache_path(self) -> Path | None:
        return _folder()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return self._load(signature, context)
        except Exception as error:
            log.debug("The kernel %s is not in the cache: %r", self._kernel.__name__, error)
        _explain_the_wait(_folder() is not None)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            self._save(signature, compiled)
        except Exception as error:  # a full disk costs the next run time, and must not end this one
            log.debug("The kernel %s cannot be cached: %r", self._kernel.__name__, error)

    def _path(self, signature: Any, context: Any, afresh: bool = False) -> Path:
        if (folder := _folder()) is None:
            raise FileNotFoundError("No cache folder is writable.")
        machine = (self._compiler, context.codegen().magic_tuple())
        key = kernel_key(self._kernel, signature, machine, afresh=afresh)
        return folder / f"{self._kernel.__name__}-{key[:32]}.kernel"

    def _load(self, signature: Any, context: Any) -> Any:
        from numba.core.compiler import CompileResult

        path = self._path(signature, context)
        content = path.read_bytes()
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != _checksum(path, payload):
            raise ValueError(f"{path} is damaged.")
        self._prepare(context)
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def _save(self, signature: Any, compiled: Any) -> None:
        from numba.core.serialize import dumps

        path = self._path(signature, compiled.target_context)
        if path != self._path(signature, compiled.target_context, afresh=True):
            KernelCache._has_seen_a_change = True
        if KernelCache._has_seen_a_change or compiled.library.has_dynamic_globals:
            raise ValueError("Its code holds values that belong to this process.")
        payload = dumps(compiled._reduce())
        staging = path.with_name(f".{uuid.uuid4().hex}.tmp")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            staging.write_bytes(_checksum(path, payload) + payload)
            staging.replace(path)
        finally:
            staging.unlink(missing_ok=True)


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


@cache
def _folder() -> Path | None:
    """The first that is writable: in NUMBA_CACHE_DIR, beside the package, or in the user's cache folder."""
    folders = [Path(numba.config.CACHE_DIR, "disttree")] if numba.config.CACHE_DIR else []
    folders.append(Path(__file__).parent / "__pycache__")
    with suppress(RuntimeError):  # a container's user may have no home
        users = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
        folders.append(Path(users, "disttree", "kernels"))
    for folder in folders:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            return folder.absolute()
    return None


@cache
def _explain_the_wait(is_cached: bool) -> None:
    later = "Later runs reuse them" if is_cached else "To keep them, set NUMBA_CACHE_DIR to a writable folder"
    _explain_delay(f"Compiling kernels for this machine, which takes some seconds. {later}.")


def _explain_delay(message: str) -> None:
    """Announce it. A program that has set up no logging would seem to hang, so there it is printed."""
    log.info("%s", message, extra={"is_announcement": True})
    if not logging.getLogger().handlers and len(log.handlers) == 1 and sys.stderr is not None:
        print(f"disttree: {message}", file=sys.stderr, flush=True)
