"""Replace some of a folder's hive partitions: all of them, or none.

A run stages its files in `_temporary-TOKEN`. It then lists in its record the moves that take each old
partition aside and put the new one in its place: of whole folders on a disk, and of objects in a store.
Nothing is deleted until the record has no moves again, so whoever finds one that has can undo them.
Runs may share the folder as long as they write different partitions.
"""

import re
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

from disttree._io import uploads
from disttree._io.atomic import explained, rename_parts
from disttree._io.journal import announce
from disttree._io.run_record import BEAT_SECONDS, Move, RunRecord, records_in, top_names, write_small
from disttree._io.storage import Location
from disttree._io.storage.folders import files_below, is_hidden
from disttree._io.uploads import MARKER, names_in, part_names
from disttree.errors import OutputError, listed, reason, warn

PART = re.compile(r"part-\d{5,}-[0-9a-f]{12}\.parquet")
_STORE_THREADS = 8
_LISTINGS = 5

Partitions = dict[str, list[str]]  # by folder, such as `year=2024/month=1`: its staged files, in order
Check = Callable[[Sequence[str], Collection[str]], None]


def visible_files(folder: Location) -> list[str]:
    """Those that readers see, at any depth, by their paths from the folder.

    Another run may move a folder away while it is being listed. The listing then starts again.
    """
    for _ in range(_LISTINGS - 1):
        with suppress(FileNotFoundError):
            return _listing(folder)
    return _listing(folder)


def _listing(folder: Location) -> list[str]:
    if folder.store is not None:
        names = names_in(folder, lambda path: not is_hidden(path.rpartition("/")[2]))
        return [name for name in names if not any(map(is_hidden, name.split("/")))]
    files = map(Path, files_below(Path(folder.path)))  # a folder that has just gone comes as a file
    return [file.relative_to(folder.path).as_posix() for file in files if file.is_file()]


@contextmanager
def replacing_partitions(
    folder: Location, marker: bytes, check: Check
) -> Iterator[tuple[Location, Partitions]]:
    """Yield a hidden folder to write files in, and a dict in which to list them. On success they move in.

    Just before that, `check` is given the folder's files and the new partitions, and may raise.
    """
    record, partitions = RunRecord.now(uuid.uuid4().hex[:12], {}), Partitions()
    is_new, is_settled = folder.store is None and not Path(folder.path).exists(), True
    with explained(str(folder)):
        _recover(folder, marker, record.token, ())
        try:
            record.save(folder)
            if folder.store is None:
                Path(folder.path, record.staging).mkdir()
            yield folder / record.staging, partitions
            _recover(folder, marker, record.token, partitions)
            check(files := visible_files(folder), partitions)
            moves = _planned(folder, record, partitions, files)
            record = RunRecord.now(record.token, moves, MARKER in top_names(folder) or bool(files))
            is_settled = False
            try:
                _commit(folder, record, marker)
            except BaseException:
                _undo(folder, record, marker)
                is_settled = True
                raise
            is_settled = True
        finally:
            if is_settled:  # otherwise the staging folder holds old partitions, for the next run to put back
                with suppress(OSError):
                    _clear(folder, record)
                    if is_new:
                        Path(folder.path).rmdir()  # only if it is empty


def _planned(
    folder: Location, record: RunRecord, partitions: Partitions, files: Sequence[str]
) -> dict[str, list[Move]]:
    """The moves, for each partition. On a disk, its staged files are first put in a folder."""
    old: Partitions = {}
    for name in files:
        old.setdefault(name.rpartition("/")[0], []).append(name)
    staging, moves = record.staging, {}
    if folder.store is None:
        _require_case_apart(folder, record, partitions, old)
    for index, (partition, staged) in enumerate(sorted(partitions.items())):
        names, aside = part_names(len(staged), record.token), f"{staging}/old-{index}"
        if folder.store is None:
            place, new = Path(folder.path, partition), Path(folder.path, staging, f"new-{index}")
            new.mkdir()
            rename_parts(new.parent, staged, [new / name for name in names])
            moves[partition] = [(f"{staging}/{new.name}", partition)]
            if place.exists():
                shutil.copymode(place, new)
                moves[partition].insert(0, (partition, aside))
        else:
            moves[partition] = [(name, f"{aside}-{n}") for n, name in enumerate(old.get(partition, ()))]
            moves[partition] += [
                (f"{staging}/{a}", f"{partition}/{b}") for a, b in zip(staged, names, strict=True)
            ]
    return moves


def _require_case_apart(folder: Location, record: RunRecord, new: Partitions, old: Partitions) -> None:
    """On a disk that ignores case, `k=a` and `k=A` are one folder."""
    if Path(folder.path, record.staging.upper()).exists():
        first: dict[str, str] = {}
        for each in (str(path) for name in (*old, *new) for path in (Path(name), *Path(name).parents)):
            if first.setdefault(each.casefold(), each) != each:
                raise OutputError(
                    f"Cannot write {folder}: its disk takes {first[each.casefold()]} and {each} for one "
                    "folder. Partition by another column, or write to a disk that tells capitals apart."
                )


def _commit(folder: Location, record: RunRecord, marker: bytes) -> None:
    record.save(folder)
    _remove(folder / MARKER)

    def replace(moves: Sequence[Move]) -> None:
        for source, target in moves:
            _move(folder / source, folder / target)

    _for_each_partition(folder, record, replace)
    RunRecord.now(record.token, {}).save(folder)
    _mark(folder, marker, record.token)


def _undo(folder: Location, record: RunRecord, marker: bytes) -> None:
    """Whichever of the moves were made, or were undone already."""

    def restore(moves: Sequence[Move]) -> None:
        for move in reversed(moves):
            source, target = folder / move[0], folder / move[1]
            is_swapped_in = folder.store is None and move[0].startswith(record.staging)
            if not (any(Path(target.path).glob(f"*-{record.token}.*")) if is_swapped_in else _exists(target)):
                continue
            if not _exists(source):
                _move(target, source)
            elif folder.store is not None:  # it was copied, and not yet removed
                _remove(target)

    try:
        with suppress(OSError):  # on a full disk, renaming still works
            record.renewed().save(folder)
            _remove(folder / MARKER)
        # If somebody has deleted the staging folder, its absence says nothing of what was moved.
        if folder.store is not None or _exists(folder / record.staging):
            _for_each_partition(folder, record, restore)
        _remove_empty(folder, record.moves)
        if record.was_marked:
            _mark(folder, marker, record.token)
    except OSError as error:
        raise OutputError(
            f"Cannot finish writing {folder}, nor undo it: {reason(error)}. {listed(record.moves, 3)} may be "
            f"incomplete. Leave {record.staging} there and run again, which first puts the old files back."
        ) from error


def _for_each_partition(folder: Location, record: RunRecord, work: Callable[[Sequence[Move]], None]) -> None:
    pool = ThreadPoolExecutor(1 if folder.store is None else _STORE_THREADS)
    try:
        waiting = {pool.submit(work, moves) for moves in record.moves.values()}
        while waiting:
            done, waiting = wait(waiting, BEAT_SECONDS, FIRST_EXCEPTION)
            for each in done:
                each.result()
            if waiting:
                record.renewed().save(folder)
    finally:
        pool.shutdown(cancel_futures=True)


def _recover(folder: Location, marker: bytes, own_token: str, wanted: Collection[str]) -> None:
    """Undo and clear the work of killed runs. A run that holds a `wanted` partition is taken for one."""
    for record in records_in(folder, own_token):
        if not record.is_abandoned:
            if not (shared := sorted(set(record.moves).intersection(wanted))):
                continue
            if record.is_running:
                raise OutputError(
                    f"Process {record.pid} is replacing {listed(shared, 3)} in {folder}. Run again after it."
                )
        if record.moves:
            announce(f"Putting back {listed(record.moves, 3)} in {folder}, which a stopped run was replacing")
            _undo(folder, record, marker)
        _clear(folder, record)


def _mark(folder: Location, marker: bytes, own_token: str) -> None:
    """The marker stands only while every partition is whole. Of runs that overlap, the last one writes it."""
    if unfinished := [partition for record in records_in(folder, own_token) for partition in record.moves]:
        warn(
            f"Another run is replacing {listed(unfinished, 3)} in {folder}, so it has no {MARKER} yet. "
            "If that run was killed, start it again."
        )
    else:
        write_small(folder / MARKER, marker)


def _clear(folder: Location, record: RunRecord) -> None:
    staging = folder / record.staging
    if folder.store is not None:
        with ThreadPoolExecutor(_STORE_THREADS) as pool:
            list(pool.map(_remove, [staging / name for name in names_in(staging)]))
        uploads.remove_folder(staging)
    elif _exists(staging):
        shutil.rmtree(staging.path)
    _remove(folder / record.name)


def _remove_empty(folder: Location, partitions: Mapping[str, object]) -> None:
    """The folders that were made for partitions which have gone again."""
    for partition in partitions:
        place = folder / partition
        for _ in partition.split("/"):
            if place.store is not None:
                uploads.remove_folder(place)
            else:
                with suppress(OSError):
                    Path(place.path).rmdir()
            place = place.parent


def _move(source: Location, target: Location) -> None:
    if source.store is not None:
        uploads.move(source, target)
        return
    Path(target.path).parent.mkdir(parents=True, exist_ok=True)
    Path(source.path).rename(target.path)


def _remove(file: Location) -> None:
    if file.store is None:
        Path(file.path).unlink(missing_ok=True)
    else:
        uploads.remove(file.parent, [file.name])


def _exists(place: Location) -> bool:
    return Path(place.path).exists() if place.store is None else place.exists()
