"""Find labels that differ only in how they are spelled."""

import re
import unicodedata
from collections.abc import Iterable

_OTHER_WIDTHS = re.compile("[\uff00-\uffef]+")
_INVISIBLE = " \0\u200b\ufeff"
_CLOSING = ".,;:!?\u3002\u3001\u2026"  # not + - # % or a bracket, which change the meaning


def look_alikes(labels: Iterable[object]) -> list[tuple[str, str]]:
    """Pairs of texts that differ only in case, width, spacing, closing marks or how accents are encoded."""
    first: dict[str, str] = {}
    keyed = ((text, _plainest(text)) for text in labels if isinstance(text, str))
    return [(first[key], text) for text, key in keyed if key and first.setdefault(key, text) != text]


def both_spellings(first: str, second: str) -> str:
    """With escapes where the two would look the same on a screen."""
    is_same = unicodedata.normalize("NFC", first) == unicodedata.normalize("NFC", second)
    return f"{first!a} and {second!a}" if is_same else f"{first!r} and {second!r}"


def _plainest(text: str) -> str:
    if not text.isascii():
        # NFKC on all of it would also make 10² into 102.
        narrow = _OTHER_WIDTHS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
        text = unicodedata.normalize("NFD", narrow)
    return " ".join(text.casefold().split()).lstrip(_INVISIBLE).rstrip(_INVISIBLE + _CLOSING)
