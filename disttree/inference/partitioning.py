"""Sort rows into hive folders, such as `month=12`, whose names pyarrow, Spark and DuckDB read back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree._native import Array
from disttree.columns import Kind, describe_type, kind_of
from disttree.errors import InputError, InputTypeError, listed
from disttree.inference.value_text import as_text
from disttree.sources import FileSource, Source
from disttree.sources.hive import folder_column

MOST_PARTITIONS = 10_000  # that one run may write
NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_NAME = 255  # bytes, on most file systems
# Spark undoes each %XX by itself, so what is not ASCII must stay as it is. Windows drops a closing dot.
# Some readers take the bare word NULL for a missing value.
_ESCAPED = re.compile(r"[^A-Za-z0-9_.~\x80-\U0010ffff-]|\.\Z|\A(?=(?i:null)\Z).")
# DuckDB does not undo escapes in a column's name, and pyarrow and Spark hide some first characters.
_PLAIN_NAME = re.compile(r"""[^\x00-\x1f\x7f_."#%'*/:=?\\{}\[\]^<>|][^\x00-\x1f\x7f"#%'*/:=?\\{}\[\]^<>|]*""")


@dataclass(frozen=True)
class HivePartitioning:
    columns: Sequence[str]
    spellings: Mapping[str, Mapping[str, str]]  # by column and value: how the input's own folders write it

    @staticmethod
    def of(columns: Sequence[str], schema: pa.Schema, source: Source | None) -> "HivePartitioning":
        """`schema` is the output's."""
        for name in columns:
            if kind_of(arrow_type := schema.field(name).type) is None:
                raise InputTypeError(
                    f"Cannot partition by {name!r}, which is {describe_type(arrow_type)}. Choose a column of "
                    "text, numbers, booleans or dates."
                )
            if not _PLAIN_NAME.fullmatch(name):
                raise InputError(
                    f"Cannot partition by {name!r}: readers would not find that name in a folder's. "
                    "Rename the column to letters, digits and underscores, starting with a letter."
                )
            if twins := [each for each in schema.names if each != name and each.lower() == name.lower()]:
                raise InputError(
                    f"Cannot partition by {name!r}: readers that ignore case would take it for the output's "
                    f"column {twins[0]!r}. Rename one of them."
                )
        if len(columns) == len(schema):
            raise InputError(
                "Folders' names would hold every column, and the files none. Name another column in `keep`."
            )
        return HivePartitioning(columns, {name: _spellings(schema.field(name), source) for name in columns})

    def without_blanks(self, table: pa.Table) -> tuple[pa.Table, set[str]]:
        """Make null of what no folder can stand for. Also gives the columns in which that changed text."""
        changed = set()
        for name in self.columns:
            column = table[name]
            is_text = pa.types.is_string(column.type)
            if is_text or pa.types.is_floating(column.type):
                is_blank = pc.is_in(column, pa.array(["", NULL_FOLDER])) if is_text else pc.is_nan(column)
                if pc.any(is_blank).as_py():
                    changed |= {name} if is_text else set()
                    place = table.schema.get_field_index(name)
                    table = table.set_column(place, name, pc.if_else(is_blank, None, column))
        return table, changed

    def split(self, table: pa.Table) -> dict[str, Array]:
        """The numbers of each folder's rows, in order. The table must be `without_blanks`."""
        keys = [f"key{index}" for index in range(len(self.columns))]
        numbered = table.select(self.columns).rename_columns(keys)
        numbered = numbered.append_column("row", pa.array(np.arange(len(table))))
        groups = numbered.group_by(keys, use_threads=False).aggregate([("row", "list")])
        self.require_few(len(groups))
        texts = zip(*(as_text(groups[key].combine_chunks()).to_pylist() for key in keys), strict=True)
        found: dict[str, Array] = {}
        for values, rows in zip(texts, groups["row_list"], strict=True):
            folder = "/".join(map(self._folder, self.columns, values))
            own = rows.values.to_numpy()
            found[folder] = np.union1d(found[folder], own) if folder in found else own  # 0.0 and -0.0
        return found

    def require_few(self, n_partitions: int) -> None:
        if n_partitions > MOST_PARTITIONS:
            raise InputError(
                f"Partitioning by {listed(self.columns)} would write more than {MOST_PARTITIONS:,} folders. "
                "Choose a column with fewer values, such as a date, or write a part of the rows in each run."
            )

    def _folder(self, column: str, value: str | None) -> str:
        text = NULL_FOLDER if value is None else self.spellings[column].get(value, value)
        name = f"{column}={_ESCAPED.sub(lambda found: f'%{ord(found[0]):02X}', text)}"
        if len(name.encode()) > _LONGEST_NAME:
            raise InputError(
                f"Column {column!r} has a value that is too long for a folder's name: {text[:40]!r}... "
                "Partition by another column."
            )
        return name


def respelled(text: str, arrow_type: pa.DataType) -> str:
    """A folder's value as `as_text` gives it in a column of this type, so that `07` and `7` can be one."""
    if (kind := kind_of(arrow_type)) in (Kind.STRING, Kind.EMPTY):
        return text
    value = folder_column([text], kind)[text]
    return str(as_text(pa.array([value.as_py()], value.type))[0].as_py()) if value.is_valid else text


def _spellings(field: pa.Field, source: Source | None) -> dict[str, str]:
    """`month=07` stays so, whether or not this model reads it as a number."""
    files = source.files if isinstance(source, FileSource) else []
    texts = {file.folder_values[field.name] for file in files if field.name in file.folder_values}
    return {respelled(text, field.type): text for text in sorted(texts)}
