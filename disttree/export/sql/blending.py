"""Write C4.5's mixing of branches as arithmetic that rounds just as prediction does.

A split's answer is the sum, in order, of each child's answer times a weight: 1 if the row takes that
branch, 0 if it takes another, and the branch's share if it takes none.
"""

from typing import NamedTuple

import numpy as np

from disttree.errors import InputError
from disttree.export.sql.branches import Branches

MOST_CHARACTERS = 10_000_000
_OPEN_BEFORE_LATER_TERM, _OPEN_BEFORE_ELSE = 2, 4  # "sum +", and "CASE _ WHENs ELSE"


class _Sum(NamedTuple):
    text: str
    height: int = 0  # of the expression's tree
    n_open: int = 0  # the most tokens that a parser holds at once


def blended(branches: Branches) -> list[str]:
    """For each class, its probability for any row. The tree has at least one split."""
    tree, sql = branches.tree, branches.sql
    below: dict[int, list[_Sum | None]] = {}  # for each class; None where it is always 0
    n_characters = 0
    for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        sums = {child: below.pop(child) for child in tree.branching.child_range(node) if child in below}
        split = _Split(branches, node, sums)
        below[node] = []
        for label in range(tree.value.shape[1]):
            below[node].append(total := split.answer(label))
            if total is None:
                continue
            n_characters += len(total.text) - split.characters_below(label)
            if total.height > sql.most_height or total.n_open > sql.most_open:
                raise _refusal(branches, "would nest deeper than its parser allows")
            if n_characters > MOST_CHARACTERS:
                raise _refusal(branches, f"would take over {MOST_CHARACTERS:,} characters")
    return [sql.double(0.0) if total is None else total.text for total in below[0]]


def _refusal(branches: Branches, cause: str) -> InputError:
    return branches.sql.refusal(
        f"C4.5's mixing of branches, for rows that lack a value, {cause}",
        "Train a smaller tree, with `max_depth` or `max_categories`, or use `to_onnx`",
    )


class _Split:
    def __init__(self, branches: Branches, node: int, sums: dict[int, list[_Sum | None]]) -> None:
        """`sums` holds the answers of the children that are splits."""
        self._tree, self._sql, self._sums = branches.tree, branches.sql, sums
        children = self._tree.branching.child_range(node)
        self._takes = {child: branches.condition(node, [child]) for child in children}
        # Rows that go straight to a leaf are answered first, or each weight would list every category.
        self._direct = [child for child in children if child not in sums and (len(children) > 2 or not sums)]
        summed = [child for child in children if child not in self._direct]
        others = {child: [each for each in summed if each != child] for child in children}
        self._others = {child: branches.condition(node, own) if own else "" for child, own in others.items()}

    def characters_below(self, label: int) -> int:
        return sum(len(total.text) for sums in self._sums.values() if (total := sums[label]))

    def answer(self, label: int) -> _Sum | None:
        values, shares = self._tree.value[:, label], self._tree.branch_share
        if not self._sums:
            constant = 0.0
            for child in self._takes:  # Python's own `sum` would round in another way
                constant += float(shares[child] * values[child])
            total = _Sum(self._sql.double(constant)) if constant else None
        else:
            total = _added([term for child in self._takes if (term := self._term(child, label))])
        if total is None and not any(values[child] for child in self._direct):
            return None
        total = total or _Sum(self._sql.double(0.0))
        if not self._direct:
            return total
        double = self._sql.double
        whens = (f"WHEN {self._takes[each]} THEN {double(float(values[each]))}" for each in self._direct)
        text = f"CASE {' '.join(whens)} ELSE {total.text} END"
        return _Sum(text, total.height + 1, total.n_open + _OPEN_BEFORE_ELSE)

    def _term(self, child: int, label: int) -> _Sum | None:
        share = float(self._tree.branch_share[child])
        if child in self._sums:
            total = self._sums[child][label]
            if total is None:
                return None
            text = f"({total.text}) * {self._weight(child, 1.0, share)}"
            return _Sum(text, total.height + 1, total.n_open + 1)
        value = float(self._tree.value[child, label])
        if not value or (not share and child in self._direct):
            return None
        return _Sum(self._weight(child, value, share * value))

    def _weight(self, child: int, if_taken: float, if_divided: float) -> str:
        double = self._sql.double
        taken = "" if child in self._direct else f" WHEN {self._takes[child]} THEN {double(if_taken)}"
        passed = f" WHEN {self._others[child]} THEN {double(0.0)}" if self._others[child] else ""
        return f"CASE{taken}{passed} ELSE {double(if_divided)} END"


def _added(terms: list[_Sum]) -> _Sum | None:
    if not terms:
        return None
    terms[:2] = sorted(terms[:2], key=lambda term: -term.n_open)  # only the first two commute exactly
    return _Sum(
        " + ".join(term.text for term in terms),
        max(term.height + len(terms) - max(place, 1) for place, term in enumerate(terms)),
        max(term.n_open + _OPEN_BEFORE_LATER_TERM * (place > 0) for place, term in enumerate(terms)),
    )
