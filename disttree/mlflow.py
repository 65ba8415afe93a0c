"""An MLflow flavor that holds a model as its JSON file, with no pickle. It needs the `mlflow` extra."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from disttree._io.atomic import replacing_folder
from disttree._io.storage import expanded
from disttree.errors import InputTypeError, needing_extra, redacted
from disttree.estimators.base import Estimator
from disttree.estimators.loading import estimator_of
from disttree.model import Fitted

with needing_extra("mlflow", "disttree.mlflow"):
    from mlflow.artifacts import download_artifacts

    from disttree.export.mlflow.flavor import Flavor, check_new_folder, read_folder
    from disttree.export.mlflow.serving import PyfuncModel
    from disttree.export.mlflow.tracking import log_flavor

if TYPE_CHECKING:
    from mlflow.models.model import ModelInfo

    from disttree.export.evaluation.result import Evaluation

__all__ = ["load_model", "log_model", "save_model"]


def log_model(
    model: Estimator,
    name: str = "model",
    *,
    evaluation: "Evaluation | None" = None,
    metrics: Mapping[str, float | None] | None = None,
    tags: Mapping[str, Any] | None = None,
    registered_model_name: str | None = None,
    output: str = "prediction",
    signature: Any = None,
    input_example: Any = None,
    pip_requirements: str | Sequence[str] | None = None,
    extra_pip_requirements: str | Sequence[str] | None = None,
    metadata: dict[str, Any] | None = None,
) -> "ModelInfo":
    """Log a model with its parameters, metrics, lineage and HTML report.

    It goes to the active run. If there is none, a run is started and ended.

    Parameters
    ----------
    model : Estimator
        A fitted tree, forest or booster.
    name : str, default="model"
        The model's name within the run.
    evaluation : Evaluation or None, default=None
        What this model's `evaluate` gave. Its metrics are logged, and the report shows it.
    metrics : dict or None, default=None
        More metrics to log, by name.
    tags : dict or None, default=None
        More tags, beside those that come from the model's `metadata_`.
    registered_model_name : str or None, default=None
        Also add the model to the registry, as the next version of this name.
    output : {"prediction", "probabilities"}, default="prediction"
        What the model gives as a `pyfunc`, unless a call's ``params={"output": ...}`` says otherwise.
    signature : None, "typed", False or mlflow.models.ModelSignature, default=None
        None names the input columns, if they have names, and leaves their types for the model to check.
        "typed" has MLflow enforce the training types, which refuses some data that `predict` takes.
        False saves no signature.
    input_example : dataframe, array, dict or None, default=None
        A few rows to save with the model. No rows are saved otherwise.
    pip_requirements : str, list of str or None, default=None
        Requirements, or a file of them, in place of the installed versions and a wheel of disttree.
    extra_pip_requirements : str, list of str or None, default=None
        Requirements, or a file of them, to add to those.
    metadata : dict or None, default=None
        Your own keys for the MLmodel file.

    Returns
    -------
    mlflow.models.model.ModelInfo
        Its `model_uri` is what `load_model` and `mlflow.pyfunc.load_model` take.

    Examples
    --------
    >>> import mlflow
    >>> import disttree
    >>> tree = disttree.DecisionTreeClassifier(max_depth=2).fit([[20], [30], [50]], ["no", "no", "yes"])
    >>> info = disttree.mlflow.log_model(tree, evaluation=tree.evaluate([[25], [60]], ["no", "no"]))
    >>> run = mlflow.get_run(info.run_id)
    >>> run.data.params["max_depth"], run.data.metrics["accuracy"]
    ('2', 0.5)
    """
    fitted, requirements = _fitted(model), (pip_requirements, extra_pip_requirements)
    flavor = Flavor(fitted, evaluation, output, signature, input_example, *requirements, metadata)
    parameters = model._arguments_for(fitted.parameters)
    return log_flavor(flavor, name, parameters, metrics or {}, tags or {}, registered_model_name)


def save_model(
    model: Estimator,
    path: str | os.PathLike[str],
    *,
    evaluation: "Evaluation | None" = None,
    output: str = "prediction",
    signature: Any = None,
    input_example: Any = None,
    pip_requirements: str | Sequence[str] | None = None,
    extra_pip_requirements: str | Sequence[str] | None = None,
    metadata: dict[str, Any] | None = None,
) -> None:
    """Write a model as an MLflow model's folder, atomically. It needs no tracking store.

    Parameters
    ----------
    model : Estimator
        A fitted tree, forest or booster.
    path : str or path-like
        A local folder that is empty, or is not there yet.
    evaluation : Evaluation or None, default=None
        What this model's `evaluate` gave, for the report to show.
    output : {"prediction", "probabilities"}, default="prediction"
        What the model gives as a `pyfunc`, unless a call's ``params={"output": ...}`` says otherwise.
    signature : None, "typed", False or mlflow.models.ModelSignature, default=None
        As in `log_model`.
    input_example : dataframe, array, dict or None, default=None
        A few rows to save with the model. No rows are saved otherwise.
    pip_requirements : str, list of str or None, default=None
        Requirements, or a file of them, in place of the installed versions and a wheel of disttree.
    extra_pip_requirements : str, list of str or None, default=None
        Requirements, or a file of them, to add to those.
    metadata : dict or None, default=None
        Your own keys for the MLmodel file.

    Examples
    --------
    >>> import mlflow
    >>> import disttree
    >>> tree = disttree.DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
    >>> disttree.mlflow.save_model(tree, "buys")
    >>> mlflow.pyfunc.load_model("buys").predict([[25], [60]]).tolist()
    ['no', 'yes']
    """
    check_new_folder(path)
    requirements = (pip_requirements, extra_pip_requirements)
    flavor = Flavor(_fitted(model), evaluation, output, signature, input_example, *requirements, metadata)
    with replacing_folder(path) as staging:
        flavor.save_model(staging)


def load_model(model_uri: str | os.PathLike[str]) -> Estimator:
    """Read a model that `log_model` or `save_model` wrote. Nothing in it is run.

    Parameters
    ----------
    model_uri : str or path-like
        A folder, or any URI that MLflow takes, such as "models:/arrival/3" or "models:/arrival@champion".

    Returns
    -------
    Estimator
        A fitted estimator, as `disttree.load` gives.

    Examples
    --------
    >>> import disttree
    >>> tree = disttree.DecisionTreeRegressor().fit([[1], [2]], [10.0, 30.0])
    >>> disttree.mlflow.save_model(tree, "price")
    >>> disttree.mlflow.load_model("price").fingerprint_ == tree.fingerprint_
    True
    """
    uri = os.fspath(model_uri)
    with TemporaryDirectory(prefix="disttree-") as scratch:
        is_local = ":/" not in uri or Path(uri).exists()
        folder = expanded(uri) if is_local else Path(download_artifacts(uri, dst_path=scratch))
        return estimator_of(read_folder(folder, redacted(uri))[0], redacted(uri))


def _load_pyfunc(path: str) -> PyfuncModel:
    """`mlflow.pyfunc.load_model` calls this by name."""
    model, output = read_folder(Path(path), path)
    return PyfuncModel(model, output, estimator_of(model, path))


def _fitted(model: object) -> Fitted:
    if not isinstance(model, Estimator):
        raise InputTypeError(
            f"The model is a {type(model).__name__}, but must be one of disttree's estimators. Give a "
            "search's `best_estimator_`, a Spark model's `to_disttree()`, or `disttree.load(path)`."
        )
    return model._model
