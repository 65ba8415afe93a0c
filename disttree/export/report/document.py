"""A model as one HTML page that needs no network. The page itself is in `page/`."""

import base64
import hashlib
import json
from html import escape
from importlib.resources import files
from string import Template

from disttree.export.report.payload import Payload, ensemble_payload, model_payload, tree_payload
from disttree.export.vocabulary import check_limit
from disttree.model import Ensemble, Fitted

_SCRIPTS = ("elements.js", "layout.js", "stage.js", "panel.js", "ensemble.js", "main.js")
_ENSEMBLE_NODES, _FEWEST_NODES_A_TREE = 20_000, 3


def to_html(
    model: Fitted,
    max_depth: int | None = None,
    max_categories: int | None = 100,
    max_nodes: int | None = None,
) -> str:
    check_limit("max_depth", max_depth, 0)
    check_limit("max_categories", max_categories, 1)
    check_limit("max_nodes", max_nodes, 1)
    if not isinstance(model, Ensemble):
        return page(model_payload(model), [tree_payload(model, max_depth, max_categories, max_nodes)])
    max_nodes = max_nodes or max(_FEWEST_NODES_A_TREE, _ENSEMBLE_NODES // len(model.trees))
    trees = [tree_payload(member, max_depth, max_categories, max_nodes) for member in model.members]
    extras = ensemble_payload(model, [len(tree["parent"]) for tree in trees])
    return page(model_payload(model) | {"ensemble": extras}, trees)


def page(model: Payload, trees: list[Payload]) -> str:
    """The model's words reach the page only as JSON, and its script sets them only as text."""
    style, script = _read("report.css"), "\n".join(map(_read, _SCRIPTS))
    data = json.dumps({"model": model, "trees": trees}, separators=(",", ":"), allow_nan=False)
    return Template(_read("report.html")).substitute(
        title=escape(model["target"]),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=data.replace("<", "\\u003c"),  # so that no value can close the element
    )


def _read(name: str) -> str:
    return (files("disttree.export.report") / "page" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    """How a content security policy names the one inline script or style that it allows."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
