"""Check a place before predictions go there: nothing but earlier predictions may be replaced."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from disttree._io import Location
from disttree._io.atomic import check_file_output
from disttree._io.partitions import PART, visible_files
from disttree._io.uploads import COMMITTING, MARKER, STAGING, names_in
from disttree.columns import describe_type
from disttree.errors import InputError, listed, warn
from disttree.inference.partitioning import respelled
from disttree.sources import FileSource, Source
from disttree.sources.tables.formats import LakeFormat, format_at

FILE_SUFFIXES = (".parquet", ".parq", ".pq", ".csv")
MARKER_TEXT = b"disttree predictions\n"
_OTHER_FORMATS = re.compile(r"\.(jsonl?|txt|tsv|gz|zst|xlsx|feather|arrow|orc|avro)")
_MIDNIGHT_OR_UTC = re.compile(r"( 00:00:00)?(\+00:00)?\Z")


def suffix_of(out: str) -> str:
    return "" if out.endswith("/") else Path(Location.of(out).name).suffix.lower()


def check_table(table: Location) -> None:
    if format_at(table) is not LakeFormat.DELTA and (_is_file(table) or _names(table)):
        raise InputError(f"{table} is not a Delta table, and is not empty. Choose a table, or a new folder.")


def check_destination(out: str, source: Source, partition_by: Sequence[str]) -> None:
    """Of a file or a folder."""
    target, suffix = Location.of(out), suffix_of(out)
    if format_at(target) is LakeFormat.DELTA:
        raise InputError(f"{out} is a Delta table. Add `delta='append'`, or `delta='overwrite'`.")
    if isinstance(source, FileSource) and source.would_read(target, suffix == ".csv"):
        warn(f"{out} is inside the input folder, so the next run on {source.label} will read it as data.")
    is_other_file = _OTHER_FORMATS.fullmatch(suffix) or _is_file(target)
    if partition_by and (is_other_file or suffix in FILE_SUFFIXES):
        raise InputError(
            f"`partition_by` writes folders of Parquet files, and {out} names a file. Name a folder."
        )
    if suffix in FILE_SUFFIXES:
        check_file_output(out)
    elif is_other_file:
        raise InputError(
            f"Cannot write predictions to {out}. End `out` in .parquet or .csv, or name a folder."
        )
    elif partition_by:
        _check_layout(target, visible_files(target), partition_by)
    else:
        _check_plain_folder(target)


def check_neighbours(
    folder: Location, files: Sequence[str], written: Collection[str], keys: pa.Schema, stored: pa.Schema
) -> None:
    """The partitions that stay must make one table with those that were `written`.

    `files` are in the folder now. `keys` are the partition columns, and `stored` the new files' columns.
    """
    _check_layout(folder, files, keys.names)
    staying = {name.rpartition("/")[0]: name for name in files}
    staying = {partition: name for partition, name in staying.items() if partition not in written}
    if not (staying and written):
        return
    _check_spellings(folder, staying, written, keys)
    other = max(staying)
    try:
        with (folder / staying[other]).open() as file:
            found = pq.read_schema(file)
    except FileNotFoundError:  # another run is replacing it
        return
    except pa.ArrowException:
        raise InputError(
            f"{folder / staying[other]} is damaged. Remove it, or write {other} again."
        ) from None
    if differing := sorted({*found.names} ^ {*stored.names}):
        raise InputError(
            f"{folder / other} has other columns than this run writes: only one has {listed(differing)}. "
            "Ask for the same columns, write all the partitions in one run, or choose a new folder."
        )
    pq.write_table(stored.empty_table(), sink := pa.BufferOutputStream())  # Parquet changes some types
    for field in pq.read_schema(pa.BufferReader(sink.getvalue())):
        if (before := found.field(field.name).type) != field.type:
            warn(
                f"Column {field.name!r} is {describe_type(field.type)} in the new partitions, but "
                f"{describe_type(before)} in {folder / other}. Some readers need one type throughout."
            )


def _check_spellings(
    folder: Location, staying: Collection[str], written: Collection[str], keys: pa.Schema
) -> None:
    """A partition that stayed as `month=07` beside a new `month=7` would give its rows twice.

    So would a day that came as a timestamp from one input, and comes as a date or as text from another.
    """
    known: dict[tuple[str, str], str] = {}

    def values(partition: str) -> tuple[str, ...]:
        pairs = [
            (field, name.partition("=")[2]) for field, name in zip(keys, partition.split("/"), strict=True)
        ]
        for field, text in pairs:
            if (field.name, text) not in known:
                known[field.name, text] = _MIDNIGHT_OR_UTC.sub("", respelled(unquote(text), field.type))
        return tuple(known[field.name, text] for field, text in pairs)

    new = {values(partition): partition for partition in written}
    for partition in staying:
        if twin := new.get(values(partition)):
            raise InputError(
                f"{folder} has the partition {partition}, which this run would write again as {twin}. "
                "Rename or remove the old folder."
            )


def _check_layout(folder: Location, files: Sequence[str], partition_by: Sequence[str]) -> None:
    layouts = {name: _layout(name) for name in files}
    if foreign := [name for name, layout in layouts.items() if layout is None]:
        is_plain = all("/" not in name and name.startswith("part-") for name in foreign)
        if not (is_plain and _is_marked(folder, _names(folder))):
            raise InputError(
                f"{folder} holds files that are not earlier predictions, such as {foreign[0]!r}. "
                "Move them away, or choose a new or empty folder."
            )
    for layout in layouts.values():
        if layout != list(partition_by):
            raise other_layout(folder, layout or [])


def _layout(name: str) -> list[str] | None:
    """The partition columns of a file that an earlier run wrote. None for any other."""
    *folders, file = name.split("/")
    is_ours = PART.fullmatch(file) and all("=" in each for each in folders)
    return [each.partition("=")[0] for each in folders] if is_ours else None


def other_layout(folder: Location, columns: Sequence[str]) -> InputError:
    how = f"partitioned by {listed(columns)}" if columns else "not partitioned"
    fix = "Give `partition_by` just so" if columns else "Leave out `partition_by`"
    return InputError(f"The predictions in {folder} are {how}. {fix}, or choose a new folder.")


def _check_plain_folder(folder: Location) -> None:
    names = [name for name in _names(folder) if not name.startswith(STAGING)]
    is_flat = not any("=" in name for name in names)
    if not is_flat and (layout := next(filter(None, map(_layout, visible_files(folder))), None)):
        raise other_layout(folder, layout)
    if names and not (
        _is_marked(folder, names) and all(name.startswith(("part-", "_", ".")) for name in names)
    ):
        raise InputError(
            f"{folder} holds files that are not earlier predictions, and writing there would remove them. "
            "Choose a new or empty folder."
        )


def _is_marked(folder: Location, names: Sequence[str]) -> bool:
    return any((folder / name).read(64) == MARKER_TEXT for name in {MARKER, COMMITTING}.intersection(names))


def _is_file(place: Location) -> bool:
    return place.store is None and Path(place.path).is_file()


def _names(folder: Location) -> list[str]:
    """A folder that cannot be listed must not look empty, as it would to `glob`."""
    if folder.store is not None:
        return list(names_in(folder))
    return [each.name for each in Path(folder.path).iterdir()] if Path(folder.path).exists() else []
