"""Keep compiled kernels on disk, in one file for each key.

numba's own cache has an index that processes race to update, trusts what it reads, and notices changes to the
kernel's own file only. Here a file is written whole under a name that says what it holds, and has a checksum.
Whatever goes wrong, the kernel is compiled again and its file is replaced. A process locks the file while it
compiles, so the others that share the folder wait for it.
"""

import hashlib
import logging
import pickle
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Protocol

from disttree._native.cache_folders import FileLock, read_only_folders, writable_folder
from disttree._native.kernel_key import kernel_key
from disttree._native.processor import Processor
from disttree.errors import log

_CHECKSUM_BYTES = 32
_PATIENCE_SECONDS = 60.0  # a lock's holder may have been suspended
_POLL_SECONDS = 0.02


class Lookahead(Protocol):
    """Knows which kernels will soon be needed."""

    jobs: list[str]

    def start(self) -> None:
        """Called whenever a kernel is missing."""

    def compile_next(self) -> bool:
        """Called instead of waiting for another process. False if nothing is left to do."""


class KernelCache:
    """Takes the place of a dispatcher's `_cache`. numba calls it from one thread at a time.

    `prepare` makes numba's target context ready to load code, `compiler` tells how code is compiled, and
    `is_portable` whether it runs on the whole family of the host's processor.
    """

    lookaheads: ClassVar[list[Lookahead]] = []
    # Once a global has changed, a helper in memory may hold either value, and so may its later callers.
    _has_seen_a_change = False

    def __init__(
        self, kernel: Any, prepare: Callable[[Any], object], compiler: str, is_portable: bool = False
    ) -> None:
        self._kernel, self._prepare, self._compiler = kernel, prepare, compiler
        self._is_portable = is_portable
        self._locks: dict[Any, FileLock] = {}

    @property
    def cache_path(self) -> Path | None:
        return writable_folder()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """If it gives None, the caller compiles the kernel, and must then call `unlock`."""
        if (loaded := self._load(signature, context)) is not None:
            return loaded
        _explain_the_wait(writable_folder() is not None)
        for lookahead in self.lookaheads[:]:
            lookahead.start()
        try:
            self._lock(signature, context)
        except Exception as error:
            log.debug("The kernel %s cannot be locked: %r", self._kernel.__name__, error)
        return self._load(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            self._save(signature, compiled)
        except Exception as error:  # a full disk costs the next run time, and must not end this one
            log.debug("The kernel %s cannot be cached: %r", self._kernel.__name__, error)

    def unlock(self, signature: Any) -> None:
        if lock := self._locks.pop(signature, None):
            lock.release()

    def is_unclaimed(self, signature: Any) -> bool:
        """Whether no process has compiled this version, or is at it."""
        context = self._kernel.targetctx
        if any(path.exists() for path in self._readable_paths(signature, context)):
            return False
        lock = FileLock(self._path(signature, context).with_suffix(".lock"))
        if is_free := lock.try_acquire():
            lock.release()
        return is_free

    def _lock(self, signature: Any, context: Any) -> None:
        path, deadline = self._path(signature, context), time.monotonic() + _PATIENCE_SECONDS
        lock = FileLock(path.with_suffix(".lock"))
        while not lock.try_acquire():
            if path.exists() or time.monotonic() > deadline:
                return
            if not any(lookahead.compile_next() for lookahead in self.lookaheads[:]):
                time.sleep(_POLL_SECONDS)
        self._locks[signature] = lock

    def _processors(self, context: Any) -> list[Processor]:
        """Those whose code can run here, and first the one that this process compiles for."""
        host = Processor(*context.codegen().magic_tuple())
        return [host.family()] if self._is_portable else [host, host.family()]

    def _file_name(self, signature: Any, processor: Processor, afresh: bool = False) -> str:
        key = kernel_key(self._kernel, signature, (self._compiler, *processor), afresh=afresh)
        return f"{self._kernel.__name__}-{key[:32]}.kernel"

    def _path(self, signature: Any, context: Any, afresh: bool = False) -> Path:
        if (folder := writable_folder()) is None:
            raise FileNotFoundError("No cache folder is writable.")
        return folder / self._file_name(signature, self._processors(context)[0], afresh)

    def _readable_paths(self, signature: Any, context: Any) -> Iterator[Path]:
        for processor in self._processors(context):
            name = self._file_name(signature, processor)
            if folder := writable_folder():
                yield folder / name
            yield from (folder / name for folder in read_only_folders())

    def _load(self, signature: Any, context: Any) -> Any:
        try:
            from numba.core.compiler import CompileResult

            for path in self._readable_paths(signature, context):
                if payload := _payload(path):
                    self._prepare(context)
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        except Exception as error:
            log.debug("The kernel %s cannot be loaded: %r", self._kernel.__name__, error)
        return None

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


def _payload(path: Path) -> bytes | None:
    """None if the file is missing or damaged."""
    with suppress(OSError):
        content = path.read_bytes()
        if content[:_CHECKSUM_BYTES] == _checksum(path, payload := content[_CHECKSUM_BYTES:]):
            return payload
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
