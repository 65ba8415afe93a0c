"""Write an ensemble as sums of its trees' CASE expressions, added in the order that prediction adds them."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

from disttree.export.sql.branches import Branches
from disttree.export.sql.cases import case_expression
from disttree.export.sql.dialect import Dialect
from disttree.model import Ensemble
from disttree.model.links import LARGEST_LOG

_LARGEST_EXPONENT = 690.0  # PostgreSQL raises an error where others overflow or underflow


def ensemble_sql(model: Ensemble, sql: Dialect, output: str) -> str:
    trees = [Branches(tree, model.features, sql) for tree in model.trees]
    if output == "leaf":
        leaves = (case_expression(each, [str(node) for node in range(len(each.tree))]) for each in trees)
        return _select_list(sql, leaves, [f"leaf_{index}" for index in range(len(trees))])
    scores = [_score(model, trees, index, sql) for index in range(len(model.prior))]
    if output == "probabilities":
        shares = (_given_an_offset(model, each, sql) for each in _probabilities(model, scores, sql))
        return _select_list(sql, shares, model.target.probability_names)
    return _given_an_offset(model, _prediction(model, scores, sql), sql)


def _offset(name: str, sql: Dialect) -> str:
    return f"CAST({sql.identifier(name)} AS {sql.double_type})"


def _given_an_offset(model: Ensemble, answer: str, sql: Dialect) -> str:
    """Null for a row that `predict` refuses. `least`, `greatest` and ELSE would each hide a null score."""
    if model.offset is None:
        return answer
    return f"CASE WHEN abs({_offset(model.offset, sql)}) < {sql.double(math.inf)} THEN {answer} END"


def _prediction(model: Ensemble, scores: list[str], sql: Dialect) -> str:
    if not model.is_classifier:
        return f"exp({sql.clamped(scores[0], LARGEST_LOG)})" if model.link == "log" else scores[0]
    labels = [sql.literal(value, model.target.type, "the target") for value in model.target.classes or ()]
    if model.has_log_odds:
        return f"CASE WHEN {scores[0]} > 0 THEN {labels[1]} ELSE {labels[0]} END"
    return sql.likeliest(scores, labels, 0.0, -math.inf)


def _score(model: Ensemble, trees: Sequence[Branches], index: int, sql: Dialect) -> str:
    if model.is_boosted:
        terms = [case_expression(each, each.values(0)) for each in trees[index :: len(model.prior)]]
        offset = [] if model.offset is None else [_offset(model.offset, sql)]
        return _total([sql.double(float(model.prior[index])), *offset, *terms], sql)
    terms = [case_expression(each, each.values(index)) for each in trees]
    return f"({_total(terms, sql)} / {sql.double(float(len(trees)))})"


def _total(terms: Sequence[str], sql: Dialect) -> str:
    # Half of the height is left for the trees themselves, and for what encloses the sum.
    return f"({' + '.join(terms)})" if len(terms) <= sql.most_height // 2 else sql.folded_sum(terms)


def _probabilities(model: Ensemble, scores: list[str], sql: Dialect) -> list[str]:
    if not model.is_boosted:
        return scores
    one = sql.double(1.0)

    def inverse(exponents: Iterable[str]) -> str:
        powers = [f"exp({sql.clamped(each, _LARGEST_EXPONENT)})" for each in exponents]
        return f"{one} / {_total([one, *powers], sql)}"

    def softmax(label: int, names: list[str]) -> str:
        return inverse(f"{name} - {names[label]}" for name in names if name != names[label])

    if model.has_log_odds:
        return [inverse([scores[0]]), inverse([f"-{scores[0]}"])]
    return [sql.with_values(scores, partial(softmax, label)) for label in range(len(scores))]


def _select_list(sql: Dialect, expressions: Iterable[str], names: Sequence[str]) -> str:
    pairs = zip(expressions, names, strict=True)
    return ",\n".join(f"{each} AS {sql.identifier(name)}" for each, name in pairs)
