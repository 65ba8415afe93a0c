"""Loops and named values for the engines that have no lambdas: PostgreSQL and SQLite."""

from collections.abc import Callable, Sequence

from disttree.export.sql.dialect import Dialect


class SubqueryDialect(Dialect):
    fence: str  # keeps the planner from copying a subquery's values to wherever they are used

    def likeliest(self, shares: Sequence[str], labels: Sequence[str], tolerance: float, least: float) -> str:
        """The shares stand in a VALUES list, where none of this query's own names can hide a column's."""
        pairs = enumerate(zip(shares, labels, strict=True))
        rows = ", ".join(f"({place}, {share}, {label})" for place, (share, label) in pairs)
        when = f"CASE WHEN later.share - best.share > {self.double(tolerance)}"
        share, label = (f"{when} THEN later.{each} ELSE best.{each} END" for each in ("share", "label"))
        return (
            f"(WITH RECURSIVE later(place, share, label) AS (VALUES {rows}), best(place, share, label) AS ("
            f"SELECT 0, {self.double(least)}, label FROM later WHERE place = 0 UNION ALL "
            f"SELECT best.place + 1, {share}, {label} FROM best JOIN later ON later.place = best.place) "
            f"SELECT label FROM best WHERE place = {len(shares)})"
        )

    def folded_sum(self, terms: Sequence[str]) -> str:
        """An engine's own `sum` promises no order, and may carry its rounding errors along."""
        rows = ", ".join(f"({place}, {term})" for place, term in enumerate(terms))
        return (
            f"(WITH RECURSIVE terms(place, term) AS (VALUES {rows}), sums(place, total) AS ("
            "SELECT 1, term FROM terms WHERE place = 0 UNION ALL SELECT sums.place + 1, "
            "sums.total + terms.term FROM sums JOIN terms ON terms.place = sums.place) "
            f"SELECT total FROM sums WHERE place = {len(terms)})"
        )

    def with_values(self, values: Sequence[str], body: Callable[[list[str]], str]) -> str:
        columns = ", ".join(f"{value} AS s{index}" for index, value in enumerate(values))
        result = body([f"scores.s{index}" for index in range(len(values))])
        return f"(SELECT {result} FROM (SELECT {columns} {self.fence}) AS scores)"
