"""A CSV file's bytes: decompressed, and in an encoding that keeps ASCII as it is."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from disttree._io import Location
from disttree.errors import DisttreeError, InputError, PathNotFoundError, reason
from disttree.sources.csv.encodings import Encoding, detect, telling_lines

_COMPRESSIONS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(pa.PythonFile(file, "r"), "zstd"),
} | {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
_OTHER_FORMATS = {
    rb"PK\x03\x04": "a zip archive or an Excel workbook",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook",
    rb'\s*(\[\s*)?\{\s*"': "JSON",
    rb"\s*<(\?xml|!DOCTYPE|html)": "HTML or XML",
}
_BINARY = {rb"[^\n]{0,256}\x00": "a binary file"}
_SAMPLED_BYTES = 4096
_KEEP_ASCII = ("utf-8", "cp125", "iso8859", "ascii", "mac-", "koi8", "cp437", "cp85")


@dataclass(frozen=True)
class Stream:
    location: Location  # with its size
    compression: bytes | None = None
    encoding: Encoding | None = None  # None for as long as only ASCII has been seen

    @staticmethod
    def of(location: Location, encoding: str | None) -> "Stream":
        with _explained(location):
            location = location.measured()
            head = location.read(_SAMPLED_BYTES)
        stream = Stream(location, next(filter(head.startswith, _COMPRESSIONS), None))
        head = stream.head(_SAMPLED_BYTES) if stream.compression else head
        _refuse(_OTHER_FORMATS, head, location)
        if encoding is not None:
            return replace(stream, encoding=Encoding(encoding))
        if b"\0" not in head:
            return stream
        if len(head) >= _SAMPLED_BYTES:  # the sample must not end inside a character
            head = head[: max(end for end in range(0, len(head), 4) if head[end - 2 : end].isascii())]
        return replace(stream, encoding=detect(head, location, may_be_wide=True))

    def having_seen(self, text: bytes) -> "Stream":
        """The first lines that are not ASCII settle the encoding of the whole file."""
        if self.encoding or text.isascii():
            return self
        return replace(self, encoding=detect(telling_lines(text), self.location))

    def require_text(self, head: bytes) -> None:
        _refuse(_OTHER_FORMATS | _BINARY, head, self.location)

    @property
    def recoded_from(self) -> str | None:
        name = self.encoding.name if self.encoding else None
        return name if name and not name.startswith(_KEEP_ASCII) else None

    @property
    def codec(self) -> str:
        """The encoding of the bytes that it yields."""
        return "utf-8" if self.recoded_from else self.encoding.name if self.encoding else "ascii"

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


def _refuse(formats: dict[bytes, str], head: bytes, location: Location) -> None:
    for pattern, what in formats.items():
        if re.match(pattern, head):
            raise InputError(f"{location} is {what}, not Parquet or CSV. Save it as one of those.")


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
