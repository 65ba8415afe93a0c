"""Write one tree as a CASE expression that nests as little as it can.

The WHENs of a CASE are tried in order, so one branch of each split needs no CASE of its own: its tests
just follow. That place goes to the branch that would nest deepest. A chain of any length is then flat,
and n leaves never nest more than log2(n) deep.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from disttree.export.sql.branches import Branches
from disttree.export.sql.dialect import Dialect

_CASE, _END = "CASE", "END"


class _Arm(NamedTuple):
    nesting: int
    then: str | int  # an answer, or a split that goes on
    exits: list[int]


class _Whens(NamedTuple):
    """Write the WHENs of `then`, for the rows that pass `guards`, inside `nesting` CASEs."""

    then: str | int
    guards: tuple[str, ...]
    nesting: int


def case_expression(branches: Branches, answers: Sequence[str]) -> str:
    """`answers` holds, for each node, the SQL for a row that ends there."""
    root, arms = _plan(branches, answers)
    if isinstance(root, str):
        return root
    clauses = list(_clauses(branches, root, arms))
    _require_shallow(clauses, branches.sql)
    return " ".join(clauses)


def _clauses(branches: Branches, root: int, arms: dict[int, list[_Arm]]) -> Iterator[str]:
    waiting: list[str | _Whens] = [_END, _Whens(root, (), 1), _CASE]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item.then, str):
            yield f"WHEN {_all_of(item.guards)} THEN {item.then}" if item.guards else f"ELSE {item.then}"
        else:
            waiting += reversed(list(_steps(branches, item.then, arms[item.then], item)))


def _require_shallow(clauses: Sequence[str], sql: Dialect) -> None:
    n_whens: list[int] = []  # so far, in each CASE that is open
    for clause in clauses:
        if clause == _CASE:
            n_whens.append(0)
        elif clause == _END:
            n_whens.pop()
        elif clause.startswith("WHEN"):
            n_whens[-1] += 1
            if sum(n_whens) > sql.most_whens_in_a_row:
                cause = f"a row may meet over {sql.most_whens_in_a_row:,} tests, which is too deep for it"
                raise sql.refusal(cause, "Lower `max_depth` or `max_categories`, or use `predict`")


def _plan(branches: Branches, answers: Sequence[str]) -> tuple[str | int, dict[int, list[_Arm]]]:
    """From the leaves up, merge the exits that give one answer, and put each split's deepest arm last."""
    outcome: list[str | int] = list(answers)
    nesting, arms = [0] * len(answers), {}
    for node in np.flatnonzero(~branches.tree.is_leaf)[::-1].tolist():
        exits_of = defaultdict(list)
        for each in branches.exits(node):
            exits_of[outcome[each]].append(each)
        if len(exits_of) == 1:
            (outcome[node],) = exits_of  # an answer, since no two exits lead to one split
            continue
        # Among equals, the arm of missing values goes last, since its condition would be the longest.
        missing = outcome[branches.missing_exit[node]]
        arms[node] = sorted(
            (_Arm(nesting[exits[0]], then, exits) for then, exits in exits_of.items()),
            key=lambda arm: (arm.nesting, arm.then == missing),
        )
        outcome[node], nesting[node] = node, max(arms[node][-1].nesting, arms[node][-2].nesting + 1)
    return outcome[0], arms


def _steps(branches: Branches, node: int, arms: list[_Arm], task: _Whens) -> Iterator[str | _Whens]:
    for arm in arms[:-1]:
        guards = (*task.guards, branches.condition(node, arm.exits))
        if isinstance(arm.then, int) and task.nesting < branches.sql.most_nested_cases:
            yield from (f"WHEN {_all_of(guards)} THEN", _CASE, _Whens(arm.then, (), task.nesting + 1), _END)
        else:  # past the engine's limit, each WHEN repeats the conditions that a CASE would have saved
            yield _Whens(arm.then, guards, task.nesting)
    yield task._replace(then=arms[-1].then)


def _all_of(conditions: Sequence[str]) -> str:
    return conditions[0] if len(conditions) == 1 else " AND ".join(f"({each})" for each in conditions)
