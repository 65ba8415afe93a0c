"""What a comparison's figures are called in JSON and in requirements."""

from collections.abc import Iterable

CHANGES = ("changed_share", "mean_absolute_change", "mean_change")  # the last is for regressors alone
FLAT_NAMES = {
    "against": "against_{}",
    "difference": "{}_difference",
    "low": "{}_difference_low",
    "high": "{}_difference_high",
}


def comparison_names(metrics: Iterable[str], is_classifier: bool = False) -> list[str]:
    changes = CHANGES[:-1] if is_classifier else CHANGES
    return [*changes, *(form.format(name) for name in metrics for form in FLAT_NAMES.values())]
