"""What a user can say about CSV files, where the files leave it open."""

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from disttree.errors import InputError

WHITESPACE = "whitespace"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "\\s+": WHITESPACE}


@dataclass(frozen=True, kw_only=True)
class CsvOptions:
    """None means that the files decide."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    header: bool = True
    names: Sequence[str] = ()
    date_order: str | None = None
    missing: Sequence[str] = ()
    text: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("names", "missing", "text"):
            given = getattr(self, name)
            items = (given,) if isinstance(given, str) else () if given is None else given
            self._require(name, isinstance(items, Iterable), "a list of strings")
            object.__setattr__(self, name, tuple(map(str, items)))
        if not isinstance(self.header, bool):  # pandas gives 0 and None other meanings than they have here
            raise InputError(f"`header` is {self.header!r}, but must be True or False.")
        mark = _SEPARATOR_NAMES.get(self.separator or "", self.separator)
        object.__setattr__(self, "separator", mark)
        is_mark = isinstance(mark, str) and len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0'
        is_separator = is_mark or mark == WHITESPACE
        self._require("separator", is_separator, "one ASCII character, `tab` or `whitespace`")
        self._require("decimal", self.decimal in (".", ","), "'.' or ','")
        self._require("date_order", self.date_order in ("dmy", "mdy"), "'dmy' or 'mdy'")
        self._require("skip_rows", isinstance(self.skip_rows, int) and self.skip_rows >= 0, "0 or more")
        try:
            "".encode(self.encoding or "utf-8")
            object.__setattr__(self, "encoding", self.encoding and codecs.lookup(self.encoding).name)
        except (LookupError, TypeError):
            self._require("encoding", False, "the name of one, such as 'utf-8' or 'cp1250'")

    @property
    def has_header(self) -> bool:
        """Whether the first row names the columns, by `header` and `names` together."""
        return self.header and not self.names

    def _require(self, name: str, is_valid: bool, wanted: str) -> None:
        if getattr(self, name) is not None and not is_valid:
            raise InputError(f"`{name}` is {getattr(self, name)!r}, but must be {wanted}.")
