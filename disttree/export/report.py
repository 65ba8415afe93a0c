"""A model as one HTML page that needs no network. The page itself is in `page/`."""

import base64
import hashlib
import json
from html import escape
from importlib.resources import files
from string import Template

from disttree.export.payload import Payload, model_payload, tree_payload
from disttree.export.vocabulary import check_limit
from disttree.model.model import Model

_SCRIPTS = ("elements.js", "layout.js", "stage.js", "panel.js", "main.js")


def to_html(model: Model, max_depth: int | None = None, max_categories: int | None = 100) -> str:
    check_limit("max_depth", max_depth, 0)
    check_limit("max_categories", max_categories, 1)
    return page(model_payload(model), [tree_payload(model, max_depth, max_categories)])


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
    return (files("disttree.export") / "page" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    """How a content security policy names the one inline script or style that it allows."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
