"""Count the cells of a column that each spelling can read, as a summary that merges."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree._native import Bools
from disttree.columns import Kind
from disttree.sources.csv import spellings
from disttree.sources.csv.plain_numbers import PlainNumbers
from disttree.sources.csv.spellings import MISSING_ANYWHERE, SPELLINGS, cast_or_none, present, split_units

_SAMPLED = 64


class Cell(NamedTuple):
    text: str
    row: int
    file: str = ""

    def __str__(self) -> str:
        return f"{self.text[:40]!r} in row {self.row + 1:,} of {self.file}"


class Matches(NamedTuple):
    """How well one spelling suits a column."""

    n_cells: int  # that it reads; 0 if it reads none of a sample
    misfit: Cell | None
    traits: frozenset[str] = frozenset()


@dataclass(frozen=True)
class CellCounts:
    n_cells: int = 0  # that are not missing
    fits: Mapping[str, Matches] = field(default_factory=dict)
    differing: Cell | None = None  # one that both decimal marks, or both date orders, read, but differently
    amounts: "CellCounts | None" = None  # of the cells that have a unit, without it
    units: tuple[str, ...] = ()  # the first two in order, which is enough to tell one from several

    def followed_by(self, later: "CellCounts", first_row: int, file: str = "") -> "CellCounts":
        def moved(cell: Cell | None) -> Cell | None:
            return cell and Cell(cell.text, cell.row + first_row, cell.file or file)

        fits = dict(self.fits)
        for name, fit in later.fits.items():
            own = fits.get(name, Matches(0, None))
            misfit = own.misfit or moved(fit.misfit)
            fits[name] = Matches(own.n_cells + fit.n_cells, misfit, own.traits | fit.traits)
        differing = self.differing or moved(later.differing)
        amounts = self.amounts
        if later.amounts:
            amounts = (amounts or CellCounts()).followed_by(later.amounts, first_row, file)
        units = tuple(sorted({*self.units, *later.units})[:2])
        return CellCounts(self.n_cells + later.n_cells, fits, differing, amounts, units)

    def without_unit(self) -> "CellCounts | None":
        """The summary of the bare numbers, if every cell has a unit and it is the same one."""
        is_whole = self.amounts and self.amounts.n_cells == self.n_cells
        return self.amounts if is_whole and len(self.units) == 1 else None

    def suits(self, spelling: str) -> bool:
        return self.fits[spelling].misfit is None


def count_cells(column: pa.Array, missing: tuple[str, ...]) -> tuple[CellCounts, pa.Array | None]:
    """Also the column as floats, if Arrow casts it as it stands and finds no NaN."""
    floats = None if missing else cast_or_none(column, pa.float64())
    if floats is not None and not pc.any(floats.is_nan()).as_py():
        return _count_plain_numbers(column), floats
    column = present(column, (*MISSING_ANYWHERE, *missing), is_text=False)
    counts = _count_matches(column)
    if not counts.n_cells or not spellings.has_units(_sample(column.drop_null())):
        return counts, None
    numbers, units = split_units(column)
    first_units = tuple(sorted(units.drop_null().unique().to_pylist())[:2])
    return replace(counts, amounts=_count_matches(numbers), units=first_units), None


def _sample(cells: pa.Array) -> pa.Array:
    return cells.take(_sampled_rows(len(cells)))


@lru_cache(maxsize=16)
def _sampled_rows(n_cells: int) -> pa.Array:
    return pa.array(np.linspace(0, n_cells - 1, min(_SAMPLED, n_cells), dtype=int))


def _count_plain_numbers(column: pa.Array) -> CellCounts:
    """What `_count_matches` gives for cells that Arrow casts to floats, in a fraction of the time."""
    cells = column.drop_null() if column.null_count else column
    if not len(cells):
        return CellCounts()

    def cell(at: int) -> Cell:
        row = np.flatnonzero(column.is_valid().to_numpy(False))[at] if column.null_count else at
        return Cell(cells[at].as_py(), int(row))

    def first(is_chosen: Bools) -> Cell | None:
        return cell(at) if is_chosen[at := int(is_chosen.argmax())] else None

    numbers, sample, differing = PlainNumbers(cells), PlainNumbers(_sample(cells)), None
    fits = dict.fromkeys(SPELLINGS, Matches(0, cell(0)))
    fits["."] = Matches(len(cells), None, _traits(Kind.NUMBER, cells))
    if not sample.has_point() and not numbers.has_point():
        fits[","] = fits["."]
    elif np.any(sample.without_fraction()):
        is_whole, is_grouped = numbers.without_fraction()
        text = pc.replace_substring(cells.filter(is_whole | is_grouped), ".", "")
        fits[","] = Matches(len(text), first(~(is_whole | is_grouped)), _traits(Kind.NUMBER, text))
        differing = first(is_grouped)
    if sample.are_bits().any():
        fits["yes"] = Matches(int((is_bit := numbers.are_bits()).sum()), first(~is_bit))
    return CellCounts(len(cells), fits, differing)


def _count_matches(column: pa.Array) -> CellCounts:
    rows, cells = np.flatnonzero(column.is_valid().to_numpy(zero_copy_only=False)), column.drop_null()
    if not len(cells):
        return CellCounts()

    def first(is_chosen: pa.Array) -> Cell | None:
        at = pc.index(is_chosen, True).as_py()
        return None if at < 0 else Cell(cells[at].as_py(), int(rows[at]))

    sample, fits, standards = _sample(cells), {}, {}
    for name, (kind, standard) in SPELLINGS.items():
        if standard(sample).null_count == len(sample):
            fits[name] = Matches(0, Cell(cells[0].as_py(), int(rows[0])))
            continue
        standards[name] = text = standard(cells)
        fits[name] = Matches(len(text) - text.null_count, first(text.is_null()), _traits(kind, text))
    rivals = [(a, b) for a, b in ((".", ","), ("dmy", "mdy")) if {a, b} <= standards.keys()]
    pairs = [(standards[a], standards[b]) for a, b in rivals]
    differing = next(filter(None, (first(pc.not_equal(*pair)) for pair in pairs)), None)
    return CellCounts(len(cells), fits, differing)


def _traits(kind: Kind, text: pa.Array) -> frozenset[str]:
    if kind is Kind.NUMBER and pc.any(pc.match_substring(text[:_SAMPLED], ".")).as_py():
        return frozenset({"fraction"})
    if kind is Kind.NUMBER and text.null_count < len(text):
        numbers = PlainNumbers(text.drop_null())
        if numbers.are_short_integers():
            return frozenset({"padded"} if numbers.has_leading_zero() else ())
    patterns = spellings.TRAITS.get(kind, {})
    found = {name for name, each in patterns.items() if pc.any(pc.match_substring_regex(text, each)).as_py()}
    if "long" in found and cast_or_none(text, pa.int64()) is not None:
        found.remove("long")
    return frozenset(found)
