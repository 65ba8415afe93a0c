"""A model as one HTML page that needs no network. The page itself is in `page/`."""

import base64
import hashlib
import json
from html import escape
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING

from disttree.export.report.nodes import TreePayloads, shown_nodes
from disttree.export.report.payload import Payload, ensemble_payload, model_payload
from disttree.export.report.scores import score_groups
from disttree.export.sql import dialect_named
from disttree.export.vocabulary import check_limit
from disttree.model import Ensemble, Fitted

if TYPE_CHECKING:
    from disttree.export.evaluation.result import Evaluation

# The scripts are joined into one module, in this order.
_SCRIPTS = (
    *("elements", "words", "layout", "cards", "stage", "gestures", "keys", "search", "copying"),
    *("panel", "summary", "losses", "leaves", "printing", "address", "explorer", "main"),
)
_STYLES = ("report", "tree", "panel", "print")
_ENSEMBLE_NODES, _FEWEST_NODES_A_TREE = 20_000, 3


def to_html(
    model: Fitted,
    max_depth: int | None = None,
    max_categories: int | None = 100,
    max_nodes: int | None = None,
    evaluation: "Evaluation | None" = None,
    dialect: str = "duckdb",
) -> str:
    check_limit("max_depth", max_depth, 0)
    check_limit("max_categories", max_categories, 1)
    check_limit("max_nodes", max_nodes, 1)
    sql, markup, style = dialect_named(dialect), "", ""
    if evaluation is not None:
        from disttree.export.report.evaluation import embedded  # it needs pandas

        markup, style = embedded(evaluation, model)
    if isinstance(model, Ensemble):
        max_nodes = max_nodes or max(_FEWEST_NODES_A_TREE, _ENSEMBLE_NODES // len(model.trees))
    sizes = [shown_nodes(tree, max_depth, max_nodes) for tree in model.trees]
    payloads = TreePayloads(model, max_categories, sql)
    trees = [payloads.of(index, n_nodes) for index, n_nodes in enumerate(sizes)]
    whole = model_payload(model, score_groups(model, evaluation), sum(sizes)) | {"dialect": sql.title}
    if isinstance(model, Ensemble):
        whole["ensemble"] = ensemble_payload(model)
    return _page({"model": whole, "trees": trees, "phrases": payloads.phrases.pieces}, markup, style)


def _page(data: Payload, evaluation: str, evaluation_style: str) -> str:
    """The model's words reach the page only as JSON, and its script sets them only as text."""
    style = "\n".join([evaluation_style, *(_read(f"{name}.css") for name in _STYLES)])
    script = "\n".join(_read(f"{name}.js") for name in _SCRIPTS)
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return Template(_read("report.html")).substitute(
        title=escape(data["model"]["target"]),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        evaluation=evaluation,
        data=text.replace("<", "\\u003c"),  # so that no value can close the element
    )


def _read(name: str) -> str:
    return (files("disttree.export.report") / "page" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    """How a content security policy names the one inline script or style that it allows."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
