"""Read an object as a file, by requests for ranges of its bytes."""

import io
import os
from collections.abc import Callable

_FIRST_BYTES, _MOST_AHEAD_BYTES, _GROWTH = 8 << 10, 8 << 20, 8
_LARGE_READ_BYTES = 1 << 20


class RangeReader(io.BufferedIOBase):
    """Small reads that follow on from each other, as a decompressor's do, are fetched in growing blocks.

    A read after a seek, or a large one, fetches only what it asks for. So headers and footers stay cheap.
    """

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size, self._position = fetch, size, 0
        self._block, self._block_start = b"", 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        stop = self._size if size is None or size < 0 else min(start + size, self._size)
        if start >= stop:
            return b""
        offset = start - self._block_start
        follows_on = 0 <= offset <= len(self._block)
        content = self._block[offset : offset + stop - start] if follows_on else b""
        if (first := start + len(content)) < stop:
            is_streaming = follows_on and stop - start < _LARGE_READ_BYTES
            ahead = min(_GROWTH * len(self._block), _MOST_AHEAD_BYTES) if is_streaming else 0
            end = min(max(stop, first + ahead, first + _FIRST_BYTES), self._size)
            self._block, self._block_start = self._fetch(first, end), first
            content += self._block[: stop - first]
        self._position = stop
        return content

    def read1(self, size: int = -1) -> bytes:
        return self.read(_FIRST_BYTES if size < 0 else size)
