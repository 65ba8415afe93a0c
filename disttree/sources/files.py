"""`Files`: paths, and how to read them."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from disttree._io import storage
from disttree.errors import InputTypeError
from disttree.sources.csv.options import CsvOptions

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Files(CsvOptions):
    """Paths, globs or URLs, and how to read them. Pass it wherever a path can go.

    The options from `separator` to `text` are for CSV files. Where one is None, the files decide.

    Parameters
    ----------
    paths : str, path-like, or list of them
        Files, folders, globs or URLs, which together are one data set.
    separator : str or None, default=None
        One ASCII character, "tab", or "whitespace" for columns that are lined up.
    decimal : {".", ","} or None, default=None
        The decimal mark.
    encoding : str or None, default=None
        Any of Python's encodings, such as "cp1250".
    skip_rows : int or None, default=None
        The number of lines above the header.
    header : bool, default=True
        Whether the first row names the columns. If not, they are called x0, x1 and so on.
    names : sequence of str, default=()
        A name for each column, which makes the first row data. An empty name leaves its column out.
    date_order : {"dmy", "mdy"} or None, default=None
        How to read a date such as 01/02/2024.
    missing : sequence of str, default=()
        Words that mean a missing value, besides the usual ones such as "NA".
    text : sequence of str, default=()
        Columns to read as text, just as they stand.
    where : str or None, default=None
        Keep only the rows that pass this SQL-like filter, such as "month <= 11".
    storage_options : dict or None, default=None
        Options for the fsspec file system of a URL, such as credentials.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import DecisionTreeRegressor, Files
    >>> pd.DataFrame({"month": [10, 11, 12], "sales": [5, 7, 90]}).to_csv("sales.csv", index=False)
    >>> tree = DecisionTreeRegressor().fit(Files("sales.csv", where="month <= 11"), "sales")
    >>> tree.predict(Files("sales.csv", where="month = 12")).tolist()
    [7.0]
    """

    paths: PathLike | Sequence[PathLike]
    _: KW_ONLY
    where: str | None = None
    storage_options: storage.StorageOptions = field(default=None, repr=False)

    @property
    def patterns(self) -> list[str]:
        """The paths, as a list of strings."""
        paths: Any = self.paths if isinstance(self.paths, list | tuple) else [self.paths]
        if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputTypeError("`Files` takes a path, a glob or a URL, or a list of them.")
        return [os.fspath(path) for path in paths]
