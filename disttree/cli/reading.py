"""The options that say how a command's data is read."""

import csv
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disttree.cli.options import option, split_list
from disttree.errors import InputError

if TYPE_CHECKING:
    from disttree.sources import FileSource, StoredInput


@dataclass(frozen=True)
class Reading:
    csv_options: dict[str, Any]
    where: str | None = None
    table_version: int | None = None
    timestamp: str | None = None
    snapshot: str | None = None
    is_iceberg: bool = False

    def open(self, paths: list[str]) -> "FileSource":
        """The workers read the footers, so join any cluster first."""
        from disttree.engines import map_on_engine
        from disttree.sources import open_stored

        return open_stored(self._stored(paths), map_on_engine)

    def open_split(self, paths: list[str], held: str) -> tuple["FileSource", "FileSource"]:
        """The rows that fail the filter `held`, and those that pass it."""
        from disttree.engines import map_on_engine
        from disttree.sources import open_stored_split

        return open_stored_split(self._stored(paths), held, map_on_engine)

    def of_other_data(self) -> "Reading":
        """Without what picks the rows."""
        return Reading(self.csv_options)

    def _stored(self, paths: list[str]) -> "StoredInput":
        from disttree.sources import Delta, Files, Iceberg

        is_delta = self.table_version is not None or self.timestamp is not None
        is_iceberg = self.is_iceberg or self.snapshot is not None
        if not (is_delta or is_iceberg):
            return Files(paths, where=self.where, **self.csv_options)
        if is_delta and is_iceberg:
            raise InputError(
                "--table-version and --timestamp are for Delta, and --snapshot and --iceberg for Iceberg. "
                "Give only those for your table."
            )
        if paths[1:]:
            raise InputError(f"A table is read by itself, but there are {len(paths)} paths. Give only one.")
        if is_delta:
            return Delta(paths[0], self.table_version, self.timestamp, self.where)
        return Iceberg(paths[0], self.snapshot, self.where)


def reading_options(
    where: Annotated[str | None, option("EXPR", 'Keep only these rows, such as "month <= 11".')] = None,
    table_version: Annotated[int | None, option("N", "Delta: read this version.", min=0)] = None,
    timestamp: Annotated[str | None, option("TIME", "Delta: read the version of this time.")] = None,
    snapshot: Annotated[str | None, option("ID", "Iceberg: read this snapshot, tag or branch.")] = None,
    iceberg: Annotated[bool | None, typer.Option("--iceberg", help="DATA is catalog.namespace.name.")] = None,
    separator: Annotated[str | None, option("C", "CSV: the separator, `tab` or `whitespace`.")] = None,
    decimal: Annotated[str | None, option("C", "CSV: the decimal mark, . or ,")] = None,
    encoding: Annotated[str | None, option("NAME", "CSV: the encoding, such as cp1250.")] = None,
    skip_rows: Annotated[int | None, option("N", "CSV: the lines above the header.")] = None,
    no_header: Annotated[bool | None, typer.Option("--no-header", help="CSV: the first row is data.")] = None,
    names: Annotated[list[str] | None, option("A,B", "CSV: column names, for a file with no header.")] = None,
    date_order: Annotated[str | None, option("dmy|mdy", "CSV: how to read 01/02/2024.")] = None,
    missing: Annotated[list[str] | None, option("A,B", "CSV: more words for a missing value.")] = None,
    text: Annotated[list[str] | None, option("A,B", "CSV: read these columns as text.")] = None,
) -> Reading:
    # Each name stands for a column, so empty and repeated ones must stay.
    lines = csv.reader([" ".join(each.splitlines()) for each in names or ()], skipinitialspace=True)
    csv_options = {
        "separator": separator,
        "decimal": decimal,
        "encoding": encoding,
        "skip_rows": skip_rows,
        "header": not no_header,
        "names": [name for line in lines for name in line],
        "date_order": date_order,
        "missing": split_list(missing),
        "text": split_list(text),
    }
    return Reading(csv_options, where, table_version, timestamp, snapshot, bool(iceberg))
