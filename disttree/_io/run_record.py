"""The note that a run keeps in a partitioned folder, from which a later run can undo its work."""

import hashlib
import os
import re
import socket
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from disttree._io.atomic import replacing_file
from disttree._io.storage import Location
from disttree._io.uploads import STAGING, put
from disttree.errors import InputError

RECORD_VERSION = 1
BEAT_SECONDS = 60.0  # how often a run that is moving files writes its record again
_SILENT_WHILE_MOVING, _SILENT_WHILE_PREDICTING = 10 * BEAT_SECONDS, 7 * 86_400.0
_READ_PAUSES = (0.05, 0.2, 1.0, 3.0)
_NAME = re.compile(rf"{STAGING}([0-9a-f]{{12}})\.json")

Move = tuple[str, str]  # a source and a target, by their paths from the folder


class RunRecord(msgspec.Struct, frozen=True):
    token: str
    machine: str
    pid: int
    time: float  # when it was written
    moves: dict[str, list[Move]]  # by partition. It is empty unless some may be half replaced.
    was_marked: bool = False  # whether undoing them must bring the marker back
    version: int = RECORD_VERSION

    @staticmethod
    def now(token: str, moves: dict[str, list[Move]], was_marked: bool = False) -> "RunRecord":
        return RunRecord(token, _machine(), os.getpid(), time.time(), moves, was_marked)

    def renewed(self) -> "RunRecord":
        return RunRecord.now(self.token, self.moves, self.was_marked)

    @property
    def staging(self) -> str:
        return STAGING + self.token

    @property
    def name(self) -> str:
        return f"{self.staging}.json"

    @property
    def is_running(self) -> bool | None:
        """None where this process cannot tell."""
        if os.name != "posix" or self.machine != _machine() or self.pid == os.getpid():
            return None
        try:
            os.kill(self.pid, 0)  # sends nothing
        except ProcessLookupError:
            return False
        except (OSError, OverflowError):
            return None
        return True

    @property
    def is_abandoned(self) -> bool:
        patience = _SILENT_WHILE_MOVING if self.moves else _SILENT_WHILE_PREDICTING
        return self.is_running is False or time.time() - self.time > patience

    def save(self, folder: Location) -> None:
        write_small(folder / self.name, msgspec.json.encode(self))


def write_small(target: Location, content: bytes) -> None:
    if target.store is not None:
        put(target, content)
        return
    with replacing_file(target.path) as staging:
        staging.write_bytes(content)


def records_in(folder: Location, own_token: str) -> list[RunRecord]:
    """Those of the other runs."""
    records = []
    for match in filter(None, map(_NAME.fullmatch, top_names(folder))):
        if match[1] == own_token:
            continue
        with suppress(FileNotFoundError):  # its run has just finished
            records.append(_read(folder / match[0], match[1]))
    return records


def top_names(folder: Location) -> list[str]:
    try:
        if folder.store is None:
            return sorted(each.name for each in Path(folder.path).iterdir())
        folder.store.invalidate_cache()
        paths = folder.ask(lambda: folder.store.ls(folder.path, detail=False))
    except FileNotFoundError:
        return []
    return sorted(path.rstrip("/").rpartition("/")[2] for path in paths)


def _read(place: Location, token: str) -> RunRecord:
    """In a store, its run may be writing it again just now, so a bad read is no proof of damage."""
    for pause in _READ_PAUSES if place.store is not None else ():
        with suppress(InputError):
            return _read_once(place, token)
        time.sleep(pause)
    return _read_once(place, token)


def _read_once(place: Location, token: str) -> RunRecord:
    with suppress(msgspec.DecodeError):
        record = msgspec.json.decode(place.read(), type=RunRecord)
        paths = (path for moves in record.moves.values() for move in moves for path in move)
        is_inside = not any({"", ".", ".."} & set(re.split(r"[/\\]", path)) for path in paths)
        if record.version == RECORD_VERSION and record.token == token and is_inside:
            return record
    raise InputError(
        f"{place} tells of an unfinished run, but is damaged or from a newer disttree. Upgrade disttree, "
        "or remove the file and write that run's partitions again."
    )


@cache
def _machine() -> str:
    """The same for processes that can see each other's ids.

    Containers may share a host name, and the ids of their namespaces are unique only under one kernel.
    """
    place = socket.gethostname()
    with suppress(OSError):  # only Linux has these
        place += f" {Path('/proc/self/ns/pid').readlink()}"
        place += f" {Path('/proc/sys/kernel/random/boot_id').read_text()}"
    return hashlib.sha256(place.encode()).hexdigest()[:16]
