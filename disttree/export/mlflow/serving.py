"""What `mlflow.pyfunc` calls to predict."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from disttree.columns import Kind
from disttree.dataset.records import MOMENTS, parsed
from disttree.export.mlflow.flavor import require_output
from disttree.inference.prediction import predict
from disttree.model import Fitted


class PyfuncModel:
    def __init__(self, model: Fitted, output: str, estimator: object) -> None:
        self._model, self._output, self._estimator = model, output, estimator

    def get_raw_model(self) -> object:
        return self._estimator

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> Any:
        """An array of predictions, or a dataframe of probabilities."""
        model, output = self._model, (params or {}).get("output", self._output)
        require_output(model, output)
        is_frame = isinstance(data := _without_arrays(data), pd.DataFrame)
        answer = predict(model, self._with_times(data) if is_frame else data, output, None, "the model")
        if output == "prediction":
            return answer
        return pd.DataFrame(answer, data.index if is_frame else None, model.target.probability_names)

    def _with_times(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A request's JSON can only spell its dates and times as text."""
        frame = frame.copy(deep=False)
        for feature in self._model.features:
            if feature.kind in (*MOMENTS, Kind.TIME) and feature.name in frame:
                column = frame[feature.name]
                if pd.api.types.infer_dtype(column) == "string":
                    cells = column.astype(object).where(column.notna(), None)
                    frame[feature.name] = pd.Series(map(partial(parsed, feature), cells), frame.index, object)
        return frame


def _without_arrays(data: Any) -> Any:
    """If the signature has no inputs, the server makes an array of each column or cell of a request."""
    if isinstance(data, list) and data and isinstance(data[0], dict):
        return list(map(_as_lists, data))
    if not isinstance(data, dict):
        return data
    is_columns = all(isinstance(each, np.ndarray) and each.ndim for each in data.values())
    return pd.DataFrame(_as_lists(data)) if is_columns else _as_lists(data)


def _as_lists(named: Mapping[Any, Any]) -> dict[Any, Any]:
    return {name: each.tolist() if isinstance(each, np.ndarray) else each for name, each in named.items()}
