"""Long lists of categories, packed so that the report spells each category once."""

_SEPARATOR = ", "
_FEWEST_PIECES = 4

Packed = str | list[int]


class PhraseBook:
    """Cuts text at its commas, and numbers the pieces. Joining them gives back any text exactly."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def pack(self, text: str) -> Packed:
        pieces, numbers = text.split(_SEPARATOR), self._numbers
        if len(pieces) < _FEWEST_PIECES:
            return text
        return [numbers.setdefault(piece, len(numbers)) for piece in pieces]

    @property
    def pieces(self) -> list[str]:
        return list(self._numbers)
