"""What all the cells of a column say about its type, as a summary that merges."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree.columns.types import Kind
from disttree.sources.csv.spellings import MISSING_ANYWHERE, SPELLINGS, TRAITS, cast_or_none, present

_SAMPLED = 64
_WITH_UNIT = r"^[-+]?([$€£¥] ?[-+]?\d[\d.,]*|\d[\d.,]* ?([$€£%]|°?[A-Za-z]{1,3}))$"


class Cell(NamedTuple):
    text: str
    row: int
    file: str = ""

    def __str__(self) -> str:
        return f"{self.text[:40]!r} in row {self.row + 1:,} of {self.file}"


class Fit(NamedTuple):
    """How well one spelling suits a column."""

    n_cells: int  # that it reads; 0 if it reads none of a sample
    misfit: Cell | None
    traits: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Evidence:
    n_cells: int = 0  # that are not missing
    fits: Mapping[str, Fit] = field(default_factory=dict)
    differing: Cell | None = None  # one that both decimal marks, or both date orders, read, but differently
    n_with_units: int = 0

    def followed_by(self, later: "Evidence", first_row: int, file: str = "") -> "Evidence":
        def moved(cell: Cell | None) -> Cell | None:
            return cell and Cell(cell.text, cell.row + first_row, cell.file or file)

        fits = dict(self.fits)
        for name, fit in later.fits.items():
            own = fits.get(name, Fit(0, None))
            fits[name] = Fit(
                own.n_cells + fit.n_cells, own.misfit or moved(fit.misfit), own.traits | fit.traits
            )
        differing = self.differing or moved(later.differing)
        return Evidence(self.n_cells + later.n_cells, fits, differing, self.n_with_units + later.n_with_units)

    def suits(self, spelling: str) -> bool:
        return self.fits[spelling].misfit is None


def weigh(column: pa.Array, missing: tuple[str, ...]) -> Evidence:
    floats = None if missing else cast_or_none(column, pa.float64())
    is_clean = floats is not None and not pc.any(floats.is_nan()).as_py()
    column = column if is_clean else present(column, (*MISSING_ANYWHERE, *missing), is_text=False)
    rows, cells = np.flatnonzero(column.is_valid().to_numpy(zero_copy_only=False)), column.drop_null()
    if not len(cells):
        return Evidence()

    def first(is_chosen: pa.Array) -> Cell | None:
        at = pc.index(is_chosen, True).as_py()
        return None if at < 0 else Cell(cells[at].as_py(), int(rows[at]))

    sample = cells.take(np.linspace(0, len(cells) - 1, min(_SAMPLED, len(cells)), dtype=int))
    fits, standards = {}, {}
    for name, (kind, standard) in SPELLINGS.items():
        is_hopeless = is_clean and kind in (Kind.DATE, Kind.TIME)
        if is_hopeless or standard(sample).null_count == len(sample):
            fits[name] = Fit(0, Cell(cells[0].as_py(), int(rows[0])))
            continue
        standards[name] = text = cells if is_clean and name == "." else standard(cells)
        fits[name] = Fit(len(text) - text.null_count, first(text.is_null()), _traits(kind, text))
    pairs = [
        (standards[a], standards[b]) for a, b in ((".", ","), ("dmy", "mdy")) if {a, b} <= standards.keys()
    ]
    differing = next(filter(None, (first(pc.not_equal(*pair)) for pair in pairs)), None)
    has_units = not is_clean and pc.all(pc.match_substring_regex(sample, _WITH_UNIT)).as_py()
    return Evidence(len(cells), fits, differing, len(cells) if has_units else 0)


def _traits(kind: Kind, text: pa.Array) -> frozenset[str]:
    if kind is Kind.NUMBER and pc.any(pc.match_substring(text[:_SAMPLED], ".")).as_py():
        return frozenset({"fraction"})
    patterns = TRAITS.get(kind, {})
    found = {name for name, each in patterns.items() if pc.any(pc.match_substring_regex(text, each)).as_py()}
    if "long" in found and cast_or_none(text, pa.int64()) is not None:
        found.remove("long")
    return frozenset(found)
