"""What a comparison's figures are called in JSON and in requirements."""

from collections.abc import Iterable

CHANGES = ("changed_share", "mean_absolute_change", "mean_change")  # the last is for regressors alone


def flat_names(metric: str) -> list[str]:
    """Of the old model's value, the difference, and the ends of its interval."""
    return [f"against_{metric}", *(f"{metric}_difference{end}" for end in ("", "_low", "_high"))]


def comparison_names(metrics: Iterable[str], is_classifier: bool = False) -> list[str]:
    changes = CHANGES[:-1] if is_classifier else CHANGES
    return [*changes, *(name for metric in metrics for name in flat_names(metric))]
