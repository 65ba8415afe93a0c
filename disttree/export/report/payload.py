"""What the HTML report knows of a model as a whole. `nodes.py` has what it knows of each tree."""

import json
import math
from collections.abc import Sequence
from typing import Any

from disttree.columns import value_words
from disttree.errors import printable
from disttree.export.evaluation.plots import round_ticks, tick_words
from disttree.export.report.scores import ScoreGroup, loss_title
from disttree.export.style import class_colour
from disttree.export.summary import facts, kept_rounds, loss_curves
from disttree.model import Ensemble, Fitted
from disttree.model.lineage import entries

Payload = dict[str, Any]


def model_payload(model: Fitted, scores: Sequence[ScoreGroup], n_shown: int) -> Payload:
    """All that does not depend on which tree is shown. `n_shown` is how many nodes the report holds."""
    n_nodes, which = sum(map(len, model.trees)), "each" if isinstance(model, Ensemble) else "the"
    note = f"This report holds the top of {which} tree: {n_shown:,} of {n_nodes:,} nodes."
    return {
        "note": note if n_shown < n_nodes else None,
        "target": printable(model.target.name or "y"),
        "facts": facts(model),
        "scores": [{"name": each.name, "note": each.note, "figures": each.figures()} for each in scores],
        "classes": [(words, class_colour(label)) for label, words in enumerate(class_names(model))],
        "features": [printable(feature.name) for feature in model.features],
        "importances": [model.importances[feature.name] for feature in model.features],
        "parameters": [[printable(name), _setting(value)] for name, value in model.parameters.items()],
        "metadata": [list(map(printable, entry)) for entry in entries(model.metadata)],
        "fingerprint": model.fingerprint,
    }


def class_names(model: Fitted) -> list[str]:
    return value_words(model.target.classes or (), model.target.type)


def ensemble_payload(model: Ensemble) -> Payload:
    names = [f"Tree {index}" for index in range(len(model.trees))]
    if model.is_boosted and len(model.prior) > 1:
        classes = class_names(model)
        names = [f"{name}: {classes[index % len(classes)]}" for index, name in enumerate(names)]
    return {"treeNames": names, "losses": _losses(model)}


def _losses(model: Ensemble) -> Payload | None:
    curves = [  # rounds from before a warm start may have no loss
        (name, [loss if loss is not None and math.isfinite(loss) else None for loss in curve])
        for name, curve in loss_curves(model).items()
    ]
    if not (known := [loss for _, curve in curves for loss in curve if loss is not None]):
        return None
    return {
        "title": loss_title(model),
        "curves": [(name, curve) for name, curve in curves if set(curve) != {None}],
        "kept": kept_rounds(model),
        "ticks": [(tick, tick_words(tick)) for tick in round_ticks(min(known), max(known)).tolist()],
    }


def _setting(value: object) -> str:
    is_nested = isinstance(value, list | dict)
    return printable(json.dumps(value, ensure_ascii=False) if is_nested else str(value))
