"""Infer each column's type from its cells, or say what is ambiguous and which option settles it."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from disttree.columns import TEXT, Kind
from disttree.errors import InputError, InputTypeError, warn
from disttree.sources.csv import spellings
from disttree.sources.csv.cell_counts import CellCounts
from disttree.sources.csv.options import CsvOptions
from disttree.sources.csv.spellings import MISSING_ANYWHERE, SPELLINGS, cast_or_none, present, split_units

_RIVALS = {Kind.NUMBER: (".", ","), Kind.DATE: ("dmy", "mdy")}
_FAMILY = {Kind.TIMESTAMP: Kind.DATE, Kind.ZONED_TIMESTAMP: Kind.DATE}
_STAND_INS = {Kind.BOOLEAN: ".", Kind.NUMBER: "true"}  # a model takes 0 and 1 for booleans, and the reverse
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Converter:
    """How to read one column's cells."""

    type: pa.DataType
    spelling: str | None = None
    missing: tuple[str, ...] = ()
    unit: str = ""

    @property
    def is_plain(self) -> bool:
        """Whether cells that Arrow casts as they stand need nothing more."""
        return self.spelling == "." and self.missing == MISSING_ANYWHERE and not self.unit

    def read(self, cells: pa.Array) -> pa.Array:
        if pa.types.is_null(self.type):
            return pa.nulls(len(cells))
        if self.spelling is None:
            return present(cells, self.missing, is_text=True)
        if self.is_plain and (numbers := cast_or_none(cells, self.type)) is not None:
            is_nan = pc.is_nan(numbers)
            return pc.if_else(is_nan, None, numbers) if pc.any(is_nan).as_py() else numbers
        cells = present(cells, self.missing, is_text=False)
        standard = SPELLINGS[self.spelling].standard(split_units(cells)[0] if self.unit else cells)
        if standard.null_count > cells.null_count:
            raise pa.ArrowInvalid("a cell no longer has its column's type")
        values = spellings.typed(standard, self.type)
        return self._without_sentinels(values, self.spelling) if pa.types.is_floating(self.type) else values

    def _without_sentinels(self, numbers: pa.Array, spelling: str) -> pa.Array:
        """A column of fractions writes the missing value -999 as -999.0 or -999.00."""
        words = pa.array([word for word in self.missing if word not in MISSING_ANYWHERE], pa.string())
        if not len(words):
            return numbers
        sentinels = SPELLINGS[spelling].standard(words).cast(self.type)
        return pc.if_else(pc.is_in(numbers, sentinels), None, numbers)


class TypeInferrer:
    """Infers the types in files that share a separator, and so probably their other conventions."""

    def __init__(self, counts: Mapping[str, CellCounts], separator: str, options: CsvOptions) -> None:
        self._counts, self._separator, self._options = counts, separator, options
        self._missing = (*MISSING_ANYWHERE, *options.missing)
        self._chosen = {Kind.NUMBER: options.decimal, Kind.DATE: options.date_order}

    def converter(self, name: str, expected: Kind | None) -> Converter:
        """`expected` is the kind that a model has."""
        counts, family = self._counts[name], expected and _FAMILY.get(expected, expected)
        if name in self._options.text:
            return Converter(TEXT, None, tuple(self._options.missing))
        if family is Kind.STRING:
            return Converter(TEXT, None, self._missing)
        if not counts.n_cells:
            return Converter(pa.null())
        is_told = any(each.kind is family for each in SPELLINGS.values())
        # Yes and no are the user's own words, and stay so unless a model needs booleans.
        kinds = {spelling: each.kind for spelling, each in SPELLINGS.items()}
        allowed = [each for each, kind in kinds.items() if (kind is family if is_told else each != "yes")]
        allowed = [each for each in allowed if self._chosen.get(kinds[each]) in (None, each)]
        unit, bare = "", counts.without_unit()
        if bare and family in (None, Kind.NUMBER) and any(map(bare.suits, _RIVALS[Kind.NUMBER])):
            unit, counts = counts.units[0], bare
            allowed = [spelling for spelling in allowed if spelling in _RIVALS[Kind.NUMBER]]
        suitable = [spelling for spelling in allowed if counts.suits(spelling)]
        if not suitable and family in _STAND_INS and counts.suits(_STAND_INS[family]):
            suitable = [_STAND_INS[family]]
        if not suitable:
            self._explain_text(name, counts, allowed, is_told)
            return Converter(TEXT, None, self._missing)
        spelling, kind = suitable[0], SPELLINGS[suitable[0]].kind
        if tuple(suitable[:2]) == _RIVALS.get(kind) and counts.differing:
            usual = self._usual_spelling(kind, unit, counts.differing.text)
            spelling = usual or self._refuse_ambiguity(name, kind, counts)
        traits = counts.fits[spelling].traits
        if "padded" in traits and "fraction" not in traits and not is_told:  # 007 and 7 may be two codes
            return Converter(TEXT, None, self._missing)
        if {"zone", "local"} <= traits:
            raise InputTypeError(
                f"Column {name!r} has times with a zone and times without. Give them all one, or name the "
                "column in `text`."
            )
        if {"nanoseconds", "distant"} <= traits:
            warn(
                f"Column {name!r} has years that nanoseconds cannot reach (before 1678 or after 2261), "
                "so its times are cut to microseconds."
            )
        return Converter(spellings.arrow_type(kind, traits), spelling, self._missing, unit)

    def _usual_spelling(self, kind: Kind, unit: str, doubtful: str) -> str | None:
        """The one spelling that other columns prove, or that the separator implies."""
        first, second = _RIVALS[kind]
        columns = [each for each in self._counts.values() if each.n_cells]
        if unit:  # such columns speak only for each other, so that naming one in `text` changes no other
            columns = [each.without_unit() or each for each in columns]
        telling = [each for each in columns if each.suits(first) != each.suits(second)]
        proven = {first if each.suits(first) else second for each in telling}
        if len(proven) == 1:
            return proven.pop()
        if unit in ("$", "£", "¥") and "," in doubtful:
            return "."
        has_commas = any(each.differing and "," in each.differing.text for each in columns)
        is_point_usual = self._separator == "," or (self._separator != ";" and not has_commas)
        return "." if kind is Kind.NUMBER and is_point_usual else None

    def _refuse_ambiguity(self, name: str, kind: Kind, counts: CellCounts) -> str:
        doubt = (
            "has a decimal mark or a thousands mark. Set `decimal` to '.' or ','"
            if kind is Kind.NUMBER
            else "has its day or its month first. Set `date_order` to dmy or mdy"
        )
        raise InputError(f"In column {name!r}, nothing tells whether {counts.differing} {doubt}.")

    def _explain_text(self, name: str, counts: CellCounts, allowed: list[str], is_told: bool) -> None:
        """A stray word must not turn measurements into categories unnoticed. Codes may well be mixed."""
        best = max(allowed, key=lambda spelling: counts.fits[spelling].n_cells)
        fit, kind = counts.fits[best], SPELLINGS[best].kind
        rivals = [each for each in _RIVALS.get(kind, ()) if counts.suits(each)]
        if rivals:
            option = "decimal" if kind is Kind.NUMBER else "date_order"
            raise InputTypeError(
                f"Column {name!r} has {fit.misfit}, which does not suit `{option}`. Change it."
            )
        fix = "Mend the cell, or name its text in `missing`"
        if is_told:
            raise InputTypeError(
                f"The model needs a {kind} in column {name!r}, which has {fit.misfit}. {fix}."
            )
        share = fit.n_cells / counts.n_cells
        found = f"Column {name!r} is mostly {kind}s, but has {fit.misfit}"
        if share >= _NEARLY_ALL and ("fraction" in fit.traits or kind is Kind.DATE):
            raise InputTypeError(f"{found}. {fix}; or name the column in `text`.")
        if share >= _NEARLY_ALL or (share > 0.5 and ("fraction" in fit.traits or kind is Kind.DATE)):
            warn(f"{found}, so it is read as text. {fix}; or name the column in `text`.")
        elif counts.amounts and counts.amounts.n_cells >= _NEARLY_ALL * counts.n_cells:
            warn(
                f"Column {name!r} has numbers with units, such as {fit.misfit}, but not every cell is a "
                "number with the same unit, so it is read as text. Mend the others or name their text in "
                "`missing`; or name the column in `text`."
            )
