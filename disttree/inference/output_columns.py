"""The columns that `predict` and `explain` write, and how a partition's rows come by them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from disttree.columns import TEXT
from disttree.errors import InputError, listed
from disttree.inference.explainer import Explainer
from disttree.inference.prediction import prediction_column
from disttree.model import Fitted, predictor_of
from disttree.sources import Partition


@dataclass(frozen=True)
class ColumnChoice:
    """What to write beside each row's prediction."""

    keep: Sequence[str] = ()
    probabilities: bool = False
    n_reasons: int | None = None
    all_effects: bool = False
    explained_class: int | None = None  # an index into the classes. None is `explain`'s own choice.

    @property
    def explains(self) -> bool:
        return self.all_effects or self.n_reasons is not None

    def added_fields(self, model: Fitted) -> list[pa.Field]:
        if self.probabilities and not model.is_classifier:
            raise InputError("This is a regression model, which has no probabilities. Leave out `proba`.")
        if self.explained_class is not None and not self.explains:
            raise InputError("`of_class` chooses the class that reasons explain. Add `reasons`, or drop it.")
        added = [pa.field("prediction", model.target.type)]
        if self.probabilities:
            added += [pa.field(name, pa.float64()) for name in model.target.probability_names]
        if self.explains:  # these import pandas, which plain predictions do without
            from disttree.inference.explanation import shap_schema
            from disttree.inference.reasons import checked_top, reason_schema

            if self.n_reasons is not None:
                added += reason_schema(checked_top(model, self.n_reasons, "reasons"))
            added += shap_schema(model) if self.all_effects else []
        if clash := set(self.keep) & {each.name for each in added}:
            raise InputError(
                f"The output has a column {listed(sorted(clash))} of its own. Leave it out of `keep`."
            )
        return added


class OutputBuilder:
    """For rows of one schema. Not a dataclass, which Dask would take apart."""

    def __init__(self, model: Fitted, wanted: ColumnChoice, inputs: pa.Schema) -> None:
        self._model, self._wanted, self._explainer, self._ranker = model, wanted, None, None
        fields = [*map(inputs.field, wanted.keep), *wanted.added_fields(model)]
        self.schema = pa.schema(
            [each.with_type(pa.string()) if each.type == TEXT else each for each in fields]
        )
        if wanted.explains:
            from disttree.inference.explanation import explained_output
            from disttree.inference.reasons import ReasonRanker

            output = (
                explained_output(model, None) if wanted.explained_class is None else wanted.explained_class
            )
            self._explainer = Explainer(model, inputs, output)
            self._ranker = (
                ReasonRanker(model, self._explainer, wanted.n_reasons) if wanted.n_reasons else None
            )
        self._predictor = self._explainer.predictor if self._explainer else predictor_of(model, inputs)

    def batches(self, partition: Partition, unseen: Counter[str]) -> Iterator[pa.RecordBatch]:
        """Adds to `unseen` the rows whose category training never saw."""
        for batch in partition.batches():
            routed = self._predictor(batch)
            unseen += routed.unseen
            columns = [*batch.select(self._wanted.keep).columns, prediction_column(self._model, routed)]
            if self._wanted.probabilities:
                columns += list(routed.probabilities(self._model).T.copy())
            if self._ranker:
                columns += self._ranker(batch)
            if self._explainer and self._wanted.all_effects:
                columns += list(self._explainer(batch).T.copy())
            yield pa.record_batch(columns, names=self.schema.names).cast(self.schema)
