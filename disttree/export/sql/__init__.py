"""Write a model as SQL that gives, on every row, what `predict` gives."""

from collections.abc import Sequence

from disttree.errors import InputError, listed
from disttree.export.sql.blending import blended
from disttree.export.sql.branches import Branches
from disttree.export.sql.cases import case_expression
from disttree.export.sql.dialect import Dialect
from disttree.export.sql.engines import DIALECTS
from disttree.export.sql.sums import ensemble_sql
from disttree.model import J48_ZERO, Ensemble, Fitted, Model, tested_features

OUTPUTS = ("prediction", "probabilities", "leaf")


def to_sql(model: Fitted, dialect: str = "duckdb", output: str = "prediction") -> str:
    """One expression over the model's columns; for probabilities, a select list with one for each class."""
    sql = dialect_named(dialect)
    _require_one_of("output", output, OUTPUTS)
    if output == "probabilities" and not model.is_classifier:
        raise InputError("This model predicts numbers, so it has no probabilities. Ask for the prediction.")
    require_distinct_columns(model, sql)
    if isinstance(model, Ensemble):
        return ensemble_sql(model, sql, output)
    branches = Branches(model.tree, model.features, sql)
    if output == "leaf":
        return case_expression(branches, [str(node) for node in range(len(model.tree))])
    if not model.is_classifier:
        return case_expression(branches, branches.values(0))
    return _prediction(model, branches) if output == "prediction" else _probabilities(model, branches)


def dialect_named(name: str) -> Dialect:
    _require_one_of("dialect", name, tuple(DIALECTS))
    return DIALECTS[name]


def require_distinct_columns(model: Fitted, sql: Dialect) -> None:
    paths = {name: (name,) for name in model.columns} | {each.name: each.path for each in model.features}
    offset = [] if model.offset is None else [(model.offset,)]
    tested = [feature.path for feature in tested_features(model).values()]
    sql.require_distinct([*tested, *offset], [*paths.values(), *offset])


def _require_one_of(name: str, given: str, choices: Sequence[str]) -> None:
    if given not in choices:
        raise InputError(f"`{name}` is {given!r}, but must be one of {listed(choices)}.")


def _blends(model: Model, branches: Branches) -> list[str]:
    """Each class's probability for any row; nothing if no row can be divided."""
    return blended(branches) if model.divides_rows and len(model.tree) > 1 else []


def _unless_divided(branches: Branches, answers: Sequence[str], otherwise: str | None) -> str:
    """Most rows reach one leaf. Only the others pay for a visit to the whole tree."""
    if otherwise is None:
        return case_expression(branches, answers)
    at_leaves = [each if branches.tree.is_leaf[node] else "NULL" for node, each in enumerate(answers)]
    return f"COALESCE({case_expression(branches, at_leaves)}, {otherwise})"


def _prediction(model: Model, branches: Branches) -> str:
    sql, target = branches.sql, model.target
    labels = [sql.literal(value, target.type, "the target") for value in target.classes or ()]
    shares = _blends(model, branches)
    likeliest = sql.likeliest(shares, labels, J48_ZERO, 0.0) if shares else None
    return _unless_divided(branches, [labels[index] for index in model.node_class], likeliest)


def _probabilities(model: Model, branches: Branches) -> str:
    sql, shares = branches.sql, _blends(model, branches)
    return ",\n".join(
        f"{_unless_divided(branches, branches.values(index), shares[index] if shares else None)} "
        f"AS {sql.identifier(name)}"
        for index, name in enumerate(model.target.probability_names)
    )
