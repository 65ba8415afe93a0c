"""A CSV file's bytes: decompressed, and in an encoding that keeps ASCII as it is."""

import bz2
import codecs
import gzip
import lzma
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from disttree.errors import DisttreeError, InputError, PathNotFoundError, reason
from disttree.storage import Location

_COMPRESSIONS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(pa.PythonFile(file, "r"), "zstd"),
} | {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_KEEP_ASCII = ("utf-8", "cp125", "iso8859", "ascii", "mac-", "koi8", "cp437", "cp85")


@dataclass(frozen=True)
class Stream:
    location: Location  # with its size
    compression: bytes | None = None
    recoded_from: str | None = None  # it then yields UTF-8

    @staticmethod
    def of(location: Location, encoding: str | None) -> "Stream":
        with _explained(location):
            location = location.measured()
            start = location.read(8)
        plain = Stream(location, next(filter(start.startswith, _COMPRESSIONS), None))
        if encoding is not None:
            return (
                plain if encoding.startswith(_KEEP_ASCII) else Stream(location, plain.compression, encoding)
            )
        start = plain.head(1024) if plain.compression else start
        wide = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
        for name, high_bytes in (("utf-16-le", start[1:8:2]), ("utf-16-be", start[0:8:2])):
            wide = wide or (name if high_bytes.count(0) >= 3 and start[:8].count(0) <= 4 else None)
        return Stream(location, plain.compression, wide)

    @property
    def can_seek(self) -> bool:
        return self.compression is None and self.recoded_from is None

    def head(self, n_bytes: int) -> bytes:
        head = b""
        for chunk in self.chunks(0, n_bytes):
            if len(head := head + chunk) >= n_bytes:
                break
        return head

    def chunks(self, start: int, n_bytes: int) -> Iterator[bytes]:
        with _explained(self.location), ExitStack() as stack:
            file = stack.enter_context(self.location.open())
            if self.can_seek:
                start -= file.seek(start)
            if self.compression is not None:
                file = stack.enter_context(_COMPRESSIONS[self.compression](file))
            decoder = codecs.getincrementaldecoder(self.recoded_from)() if self.recoded_from else None
            while chunk := file.read(n_bytes):
                chunk = decoder.decode(chunk).encode() if decoder else chunk
                if start < len(chunk):
                    yield chunk[start:]
                start = max(0, start - len(chunk))
            if decoder:
                decoder.decode(b"", final=True)


@contextmanager
def _explained(location: Location) -> Iterator[None]:
    try:
        yield
    except DisttreeError:
        raise
    except FileNotFoundError as error:
        raise PathNotFoundError(
            f"{location} is not there. Check that nothing removed it, and that every worker has that path."
        ) from error
    except UnicodeError as error:
        raise InputError(f"Cannot decode {location}: {reason(error)}. Set `encoding`.") from error
    except PermissionError as error:
        raise InputError(f"Cannot read {location}: {reason(error)}. Check its permissions.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{location} is damaged: {reason(error)}. Write it again, or remove it.") from error
