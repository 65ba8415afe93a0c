"""`Delta` and `Iceberg`: which table to read, in which version, and which of its rows."""

import os
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any

from disttree._io import storage


@dataclass(frozen=True)
class Delta:
    """One version of a Delta table. Pass it wherever a path can go.

    The table's path alone reads its latest version. It needs the `delta` extra.

    Parameters
    ----------
    path : str or path-like
        The table's folder or URL.
    version : int or None, default=None
        The version to read. None is the latest when the job starts.
    timestamp : str, datetime or None, default=None
        Read the version that was the latest at this time instead. Without an offset, it is in UTC.
    where : str or None, default=None
        Keep only the rows that pass this SQL-like filter, such as "month <= 11".
    storage_options : dict or None, default=None
        Options for the fsspec file system of a URL, such as credentials.

    Examples
    --------
    >>> import pandas as pd
    >>> from deltalake import write_deltalake
    >>> from disttree import DecisionTreeRegressor, Delta
    >>> write_deltalake("sales", pd.DataFrame({"month": [10, 11], "sales": [5, 7]}))
    >>> write_deltalake("sales", pd.DataFrame({"month": [12], "sales": [90]}), mode="append")
    >>> DecisionTreeRegressor().fit(Delta("sales", version=0), "sales").metadata_["rows"]
    2
    """

    path: str | os.PathLike[str]
    version: int | None = None
    timestamp: str | datetime | None = None
    where: str | None = None
    _: KW_ONLY
    storage_options: storage.StorageOptions = field(default=None, repr=False)


@dataclass(frozen=True)
class Iceberg:
    """One snapshot of an Iceberg table. Pass it wherever a path can go.

    It needs the `iceberg` extra.

    Parameters
    ----------
    table : pyiceberg.table.Table, str or path-like
        A table; the path or URL of its .metadata.json file; or "catalog.namespace.name", for a catalog in
        pyiceberg's configuration.
    snapshot : int, str or None, default=None
        A snapshot's id, or the name of a tag or a branch. None is the table's current one.
    where : str or None, default=None
        Keep only the rows that pass this SQL-like filter, such as "month <= 11".
    storage_options : dict or None, default=None
        Options for the fsspec file system of a URL, such as credentials. None uses the catalog's.

    Examples
    --------
    >>> import os
    >>> import pyarrow as pa
    >>> from pyiceberg.catalog import load_catalog
    >>> from disttree import DecisionTreeRegressor, Iceberg
    >>> catalog = load_catalog("lake", type="in-memory", warehouse=os.getcwd())
    >>> catalog.create_namespace("shop")
    >>> rows = pa.table({"month": [10, 11, 12], "sales": [5, 7, 90]})
    >>> table = catalog.create_table("shop.sales", rows.schema)
    >>> table.append(rows)
    >>> DecisionTreeRegressor().fit(Iceberg(table, where="month <= 11"), "sales").metadata_["rows"]
    2
    """

    table: Any
    snapshot: int | str | None = None
    where: str | None = None
    _: KW_ONLY
    storage_options: storage.StorageOptions = field(default=None, repr=False)
