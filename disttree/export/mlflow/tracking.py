"""Record a model in an MLflow run: its parameters, metrics and lineage, and then its folder."""

import hashlib
import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import Any

import mlflow
from mlflow.entities import Dataset as LoggedDataset
from mlflow.entities import DatasetInput, InputTag, Metric, Param, RunTag
from mlflow.models import Model as MlflowModel
from mlflow.models.model import ModelInfo
from mlflow.utils import validation

from disttree.export.mlflow.flavor import Flavor
from disttree.model import Ensemble, Fitted
from disttree.model.lineage import as_saved, entries

_FINGERPRINT = "disttree.fingerprint"
_NOT_IN_A_KEY = re.compile(r"[^\w.\- ]")


def log_flavor(
    flavor: Flavor,
    name: str,
    parameters: Mapping[str, Any],
    metrics: Mapping[str, float | None],
    tags: Mapping[str, Any],
    registered_name: str | None,
) -> ModelInfo:
    """In the active run, or else in one of its own."""
    model, client = flavor.model, mlflow.MlflowClient()
    texts = {key: str(value)[: validation.MAX_PARAM_VAL_LENGTH] for key, value in parameters.items()}
    all_tags = _lineage_tags(model) | {key: str(value) for key, value in tags.items()}
    held_out = {} if (found := flavor.evaluation) is None else found.metrics | {"evaluated_rows": found.rows}
    figures = [(key, value, 0) for key, value in (held_out | dict(metrics)).items()]
    measured = [
        (key, float(value), step) for key, value, step in [*_figures(model), *figures] if value is not None
    ]
    with nullcontext(active) if (active := mlflow.active_run()) else mlflow.start_run() as run:
        run_id, before = run.info.run_id, client.get_run(run.info.run_id).data
        # Left to `MlflowModel.log`, a second model would take the parameters that the first gave to the run.
        model_id = mlflow.initialize_logged_model(name, run_id, all_tags, texts).model_id
        try:
            # A run's parameters cannot change, so it describes its first model.
            if _FINGERPRINT not in before.tags:
                params = [Param(key, text) for key, text in texts.items() if key not in before.params]
                client.log_batch(run_id, params=params, tags=[RunTag(*each) for each in all_tags.items()])
            now = int(1000 * time.time())
            client.log_batch(run_id, [Metric(k, v, now, step, model_id=model_id) for k, v, step in measured])
            if source := as_saved(model.metadata).get("source"):
                context = InputTag("mlflow.data.context", "training")
                client.log_inputs(run_id, [DatasetInput(_dataset(source), [context])])
        except Exception:
            client.finalize_logged_model(model_id, "FAILED")  # or it would stay pending for ever
            raise
        # It logs last, so that a model is registered only once all its records are there.
        info: ModelInfo = MlflowModel.log(
            None, flavor, registered_name, name=name, model_id=model_id, tags=all_tags
        )
    return info


def _figures(model: Fitted) -> Iterator[tuple[str, float | None, int]]:
    """Each has a name, a value and a step. Boosting's losses have a step for each round."""
    sizes = {"trees": len(model.trees), "leaves": model.n_leaves, "depth": model.depth}
    history = model.history if isinstance(model, Ensemble) else {}
    for name, value in (sizes | {"training_rows": model.metadata.get("rows")} | history).items():
        for step, each in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(each, int | float):
                yield name, each, step


def _lineage_tags(model: Fitted) -> dict[str, str]:
    """The owner's own keys may have characters that MLflow refuses."""
    tags = {f"disttree.{_NOT_IN_A_KEY.sub('_', key)}": text for key, text in entries(model.metadata)}
    tags |= {_FINGERPRINT: model.fingerprint, "disttree.algorithm": model.algorithm}
    tags |= {} if model.target.name is None else {"disttree.target": model.target.name}
    longest_key, longest_text = validation.MAX_ENTITY_KEY_LENGTH, validation.MAX_TAG_VAL_LENGTH
    return {key[:longest_key]: text[:longest_text] for key, text in tags.items()}


def _dataset(source: Mapping[str, Any]) -> LoggedDataset:
    """Its digest is that of the description: the table's version or the files' sizes, and the filter."""
    text, kind = json.dumps(source, sort_keys=True), str(source.get("format"))
    name = str(source.get("table") or next(iter(source.get("paths", ())), kind))
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    if kind == "delta":  # as MLflow's own sources of this kind are written
        kind, text = "delta_table", json.dumps({"path": name, "delta_table_version": source.get("version")})
    return LoggedDataset(name[-validation.MAX_DATASET_NAME_SIZE :], digest, kind, text)
