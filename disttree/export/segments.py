"""The leaves of an error or difference tree as segments, the worst first."""

import math
from typing import Any

from disttree.export.rules import to_rules
from disttree.training.segments import Segmentation


def segments_report(found: Segmentation, max_categories: int | None = None) -> dict[str, Any]:
    """As JSON holds it. A figure that the rows leave undefined is None."""
    tree, measure, means = found.tree, found.measure, found.details.means
    overall = float(tree.tree.value[0, 0])

    def details(node: int) -> dict[str, float | None]:
        return {name: _finite(float(each[node])) for name, each in means.items()}

    segments: list[dict[str, Any]] = []
    leaves = to_rules(tree, max_categories)[["node", "rule", "rows", "support", "prediction"]]
    for node, rule, rows, share, mean in leaves.itertuples(index=False):
        segment = {"node": node, "rule": rule, "rows": rows, "share": share, "mean": mean, "overall": overall}
        if not measure.is_signed:  # changes in two directions cancel, and have no total to be a share of
            ratio = mean / overall if overall else math.nan
            segment |= {"ratio": _finite(ratio), "share_of_total": _finite(share * ratio)}
        segments.append(segment | details(node))
    report = {"measure": measure.name, **measure.settings}
    report |= {"rows": int(tree.tree.rows[0]), "rows_left_out": found.left_out}
    if measure.needs_target and measure.models["model"].is_classifier:
        report["zero_probability_rows"] = found.details.zero_probability_rows
    return report | {
        "overall": {"mean": overall, **details(0)},
        "segments": sorted(segments, key=lambda each: -abs(each["mean"])),
        "fingerprint": tree.fingerprint,
    }


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
