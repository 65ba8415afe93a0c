"""Count the cells of a column that each spelling can read, as a summary that merges."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree.columns import Kind
from disttree.sources.csv import spellings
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


def count_cells(column: pa.Array, missing: tuple[str, ...]) -> CellCounts:
    floats = None if missing else cast_or_none(column, pa.float64())
    is_clean = floats is not None and not pc.any(floats.is_nan()).as_py()
    column = column if is_clean else present(column, (*MISSING_ANYWHERE, *missing), is_text=False)
    counts = _count_matches(column, is_clean)
    if is_clean or not counts.n_cells or not spellings.has_units(_sample(column.drop_null())):
        return counts
    numbers, units = split_units(column)
    first_units = tuple(sorted(units.drop_null().unique().to_pylist())[:2])
    return replace(counts, amounts=_count_matches(numbers, is_clean=False), units=first_units)


def _sample(cells: pa.Array) -> pa.Array:
    return cells.take(np.linspace(0, len(cells) - 1, min(_SAMPLED, len(cells)), dtype=int))


def _count_matches(column: pa.Array, is_clean: bool) -> CellCounts:
    rows, cells = np.flatnonzero(column.is_valid().to_numpy(zero_copy_only=False)), column.drop_null()
    if not len(cells):
        return CellCounts()

    def first(is_chosen: pa.Array) -> Cell | None:
        at = pc.index(is_chosen, True).as_py()
        return None if at < 0 else Cell(cells[at].as_py(), int(rows[at]))

    sample, fits, standards = _sample(cells), {}, {}
    for name, (kind, standard) in SPELLINGS.items():
        is_hopeless = is_clean and kind in (Kind.DATE, Kind.TIME)
        if is_hopeless or standard(sample).null_count == len(sample):
            fits[name] = Matches(0, Cell(cells[0].as_py(), int(rows[0])))
            continue
        standards[name] = text = cells if is_clean and name == "." else standard(cells)
        fits[name] = Matches(len(text) - text.null_count, first(text.is_null()), _traits(kind, text))
    rivals = [(a, b) for a, b in ((".", ","), ("dmy", "mdy")) if {a, b} <= standards.keys()]
    pairs = [(standards[a], standards[b]) for a, b in rivals]
    differing = next(filter(None, (first(pc.not_equal(*pair)) for pair in pairs)), None)
    return CellCounts(len(cells), fits, differing)


def _traits(kind: Kind, text: pa.Array) -> frozenset[str]:
    if kind is Kind.NUMBER and pc.any(pc.match_substring(text[:_SAMPLED], ".")).as_py():
        return frozenset({"fraction"})
    patterns = spellings.TRAITS.get(kind, {})
    found = {name for name, each in patterns.items() if pc.any(pc.match_substring_regex(text, each)).as_py()}
    if "long" in found and cast_or_none(text, pa.int64()) is not None:
        found.remove("long")
    return frozenset(found)
