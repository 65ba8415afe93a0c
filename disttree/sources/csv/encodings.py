"""Name a file's encoding, with one call to charset-normalizer."""

import math
import re
from itertools import islice
from typing import NamedTuple

from disttree._io import Location
from disttree.errors import InputError

# A few accents cannot tell one code page from another, and a guess would differ between the files of one
# data set. So there is one code page here, and its use gets a warning.
_NARROW = ["utf_8", "cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_SAMPLED_LINES = 20
_WORD = re.compile(r"[A-Za-z]{0,20}[^\x00-\x7f][^\x00-@]{0,20}")


class Encoding(NamedTuple):
    name: str
    example: str = ""  # a word as it is read, if the encoding is not Unicode and the user did not name it


def telling_lines(text: bytes) -> bytes:
    """The first lines that are not ASCII, which every narrow encoding reads alike."""
    return b"\n".join(islice((line for line in text.splitlines() if not line.isascii()), _SAMPLED_LINES))


def detect(sample: bytes, location: Location, may_be_wide: bool = False) -> Encoding:
    from charset_normalizer import from_bytes

    # A table is not prose, so no candidate is ruled out for looking messy.
    matches = from_bytes(
        sample, cp_isolation=_NARROW + _WIDE * may_be_wide, threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise InputError(
            f"{location} is neither Unicode nor Windows-1252. If it is text, set `encoding`, such as "
            "cp1250, gbk or shift_jis."
        )
    # The best comes first, but narrow text that is valid UTF-8 is so by no accident.
    match = min(matches, key=lambda each: not may_be_wide and each.encoding != "utf_8")
    word = _WORD.search(str(match)) if match.encoding == "cp1252" else None
    return Encoding(match.encoding.replace("_", "-"), word[0] if word else "")
