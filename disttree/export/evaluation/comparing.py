"""What an evaluation says of an older model that was scored in the same pass."""

from functools import cached_property
from typing import Self

import pandas as pd

from disttree.export.evaluation.subject import EvaluationSubject
from disttree.inspection.against.names import flat_names
from disttree.inspection.against.paired_sums import MetricDifference, PairedSums
from disttree.inspection.deviances import DEVIANCES
from disttree.inspection.evaluation import Measurement
from disttree.inspection.metrics import LOSSES


class ComparingMixin:
    def __init__(self, subject: EvaluationSubject, measurement: Measurement) -> None:
        self._subject, self._found, self._sums = subject, measurement, measurement.sums

    @property
    def against(self) -> Self | None:
        """The old model's own evaluation, on the same rows. It is None without `against`."""
        return self._of_old

    @property
    def comparison(self) -> pd.DataFrame | None:
        """For each metric, this model's `value`, the old one's as `against`, and their `difference`.

        `low` and `high` are the ends of the difference's 95% interval. What the data leaves undefined is NaN.
        It is None without `against`.
        """
        if not (found := self._differences):
            return None
        return pd.DataFrame(list(found.values()), pd.Index(list(found), name="metric"), dtype=float)

    @property
    def changes(self) -> dict[str, float] | None:
        """How far the predictions are from the old model's. It is None without `against`.

        `changed_share` is the share of the weight whose class changes, or whose number moves by more than
        the tolerance. `mean_absolute_change` is the mean size of the move, for classes as the probability
        that passes to other classes. Regressors also have `mean_change`, which is signed.
        """
        return self._sums.changes if isinstance(self._sums, PairedSums) else None

    @cached_property
    def _of_old(self) -> Self | None:
        if (fingerprint := self._subject.old_fingerprint) is None:
            return None
        subject = EvaluationSubject(self._subject.target, fingerprint, self._subject.positive)
        return type(self)(subject, self._found.of_old)

    @property
    def _differences(self) -> dict[str, MetricDifference]:
        return self._sums.differences if isinstance(self._sums, PairedSums) else {}

    @property
    def _compared(self) -> dict[str, float | None]:
        """`changes` and `comparison`, under the names that JSON and requirements use."""
        flat: dict[str, float | None] = dict(self.changes or {})
        for name, found in self._differences.items():
            flat |= zip(
                flat_names(name), (found.against, found.difference, found.low, found.high), strict=True
            )
        return flat


def chief_metrics(result: ComparingMixin) -> list[str]:
    """Those that a table of groups has room for."""
    chief = ("accuracy", "log_loss", "auc", "rmse", "mae", *DEVIANCES)
    return [name for name in chief if name in result._differences]


def verdict(metric: str, found: MetricDifference) -> str:
    """Empty unless the whole interval is on one side of 0."""
    if (
        found.low is None
        or found.high is None
        or found.low <= 0 <= found.high
        or metric == "majority_baseline"
    ):
        return ""
    return "better" if (found.low > 0) != (metric in LOSSES) else "worse"


def change_words(result: ComparingMixin, form: str) -> dict[str, str]:
    changes = (result.changes or {}).items()
    words = {name: format(value, ".4f" if name == "changed_share" else form) for name, value in changes}
    if (tolerance := result._subject.tolerance) is not None:
        words["changed_share"] += f" (by over {100 * tolerance:g}%)"
    return words
