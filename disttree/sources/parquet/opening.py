"""Open one Parquet file, and turn what goes wrong with it into an error that names it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from disttree._io import Location
from disttree.errors import InputError, PathNotFoundError, StorageError, reason

# A page at a time: by default Arrow holds every column's whole chunk of a row group. In older versions the
# buffer can overflow, which changes values without an error (Arrow's GH-43949 and GH-48311).
BUFFER_BYTES = 1 << 16 if int(pa.__version__.partition(".")[0]) >= 24 else 0
ONE_REQUEST_BYTES = 1 << 18
_STREAMING = {"pre_buffer": False, "buffer_size": BUFFER_BYTES, "page_checksum_verification": True}
# From a store, where each request is slow, neighbouring chunks are fetched together.
_FETCHING = {"pre_buffer": True, "page_checksum_verification": True}


@contextmanager
def opened(path: Location, **options: Any) -> Iterator[pq.ParquetReader]:
    """The reader takes columns by their leaves' numbers, which unlike dotted names are never ambiguous."""
    with bytes_of(path) as file:
        yield pq.ParquetFile(file, **_STREAMING if path.store is None else _FETCHING, **options).reader


@contextmanager
def bytes_of(path: Location) -> Iterator[pa.NativeFile]:
    try:
        with _native_file(path) as file:
            yield file
    except FileNotFoundError as error:
        raise PathNotFoundError(
            f"{path} is not there. Check that nothing removed it, and that every worker has the same path."
        ) from error
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {reason(error)}. Check its permissions.") from error
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError | StorageError):
            raise
        raise InputError(
            f"{path} is damaged or is not Parquet: {reason(error)}. Write it again as Parquet, or remove it."
        ) from error


def _native_file(path: Location) -> pa.NativeFile:
    if path.store is None:
        return pa.OSFile(path.path)
    is_small = (path.size or 0) <= ONE_REQUEST_BYTES
    return pa.BufferReader(path.read()) if is_small else pa.PythonFile(path.open(), "r")
