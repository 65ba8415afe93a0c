"""An MLflow model's folder: the model file, its report, and what MLflow needs to load and serve it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import pyfunc
from mlflow.models import Model as MlflowModel
from mlflow.models import ModelSignature
from mlflow.models.utils import _save_example

from disttree._io.atomic import check_place
from disttree._io.storage import expanded, is_url
from disttree._version import __version__
from disttree.errors import InputError, InputTypeError, listed
from disttree.export.evaluation.result import Evaluation
from disttree.export.mlflow import environment
from disttree.export.mlflow.signature import feature_types, signature_of
from disttree.export.report.document import to_html
from disttree.model import Fitted
from disttree.model.file import load_model, save_model

FLAVOR, FLAVOR_VERSION = "disttree", 1
_MODEL_FILE, _REPORT_FILE, _DESCRIPTION_FILE = "model.json", "report.html", "MLmodel"


@dataclass
class Flavor:
    """A model and how to save it. `mlflow.models.Model.log` takes it in place of a flavor's module."""

    model: Fitted
    evaluation: Evaluation | None
    output: str
    signature: Any
    input_example: Any
    pip_requirements: environment.Requirements
    extra_pip_requirements: environment.Requirements
    metadata: dict[str, Any] | None

    def __post_init__(self) -> None:
        """All that can be refused is, before anything is written or logged."""
        require_output(self.model, self.output)
        if self.pip_requirements is not None and self.extra_pip_requirements is not None:
            raise InputError("Give `pip_requirements` or `extra_pip_requirements`, and not both.")
        for given in (self.pip_requirements, self.extra_pip_requirements):
            if isinstance(given, str) and not Path(given).is_file():
                raise InputError(f"There is no file of requirements {given}. Give its path, or a list.")
        if self.signature is None or self.signature == "typed":
            self.signature = signature_of(self.model, self.output, is_typed=self.signature is not None)
        elif self.signature is not False and not isinstance(self.signature, ModelSignature):
            raise InputTypeError(
                f"`signature` is {self.signature!r}. Give None, 'typed', False or an MLflow ModelSignature."
            )
        if not isinstance(self.evaluation, Evaluation | None):
            raise InputTypeError("`evaluation` takes what `evaluate` gives. Give other figures as `metrics`.")
        self._report = to_html(self.model, evaluation=self.evaluation)

    def save_model(self, path: str | Path, mlflow_model: MlflowModel | None = None) -> None:
        folder, described = Path(path), mlflow_model or MlflowModel()
        folder.mkdir(exist_ok=True)
        save_model(self.model, folder / _MODEL_FILE)
        (folder / _REPORT_FILE).write_bytes(self._report.encode())
        environment.write_environment(folder, self.pip_requirements, self.extra_pip_requirements)
        described.signature, described.metadata = self.signature or None, self.metadata
        _save_example(described, self.input_example, str(folder))
        described.add_flavor(
            FLAVOR,
            format_version=FLAVOR_VERSION,
            disttree_version=__version__,
            fingerprint=self.model.fingerprint,
            output=self.output,
            features=feature_types(self.model),
        )
        files = {"conda_env": environment.CONDA_FILE, "python_env": environment.PYTHON_FILE}
        pyfunc.add_to_model(described, loader_module="disttree.mlflow", **files)
        described.save(str(folder / _DESCRIPTION_FILE))


def require_output(model: Fitted, output: object) -> None:
    known = ["prediction", *["probabilities"] * model.is_classifier]
    if output not in known:
        raise InputError(f"`output` is {output!r}, but this model gives {listed(known)}. Choose from those.")


def read_folder(folder: Path, label: str) -> tuple[Fitted, str]:
    """The model, and the output that it was saved to give. Nothing in the folder is run."""
    if not (folder / _DESCRIPTION_FILE).is_file():
        raise InputError(
            f"{label} is no MLflow model, since it has no MLmodel file. Give the model's folder or URI, "
            "or read a model file with `disttree.load`."
        )
    flavors = MlflowModel.load(str(folder / _DESCRIPTION_FILE)).flavors
    if not isinstance(own := flavors.get(FLAVOR), dict):
        raise InputError(
            f"{label} has no disttree flavor, only {listed(flavors)}. Load it with one of those."
        )
    if (version := own.get("format_version")) != FLAVOR_VERSION:
        raise InputError(
            f"{label} has version {version!r} of the disttree flavor, and this disttree reads version "
            f"{FLAVOR_VERSION}. Upgrade disttree."
        )
    model = load_model(folder / _MODEL_FILE)
    if model.fingerprint != own.get("fingerprint"):
        raise InputError(
            f"In {label}, {_MODEL_FILE} is not the model that was saved there. Restore it, or save it again."
        )
    return model, str(own.get("output"))


def check_new_folder(path: str | os.PathLike[str]) -> None:
    """As in MLflow's own flavors, saving replaces nothing. Call it before a long job, too."""
    if is_url(path):
        raise InputError(f"An MLflow model is saved to a local folder, not to {path}. Log it instead.")
    if (folder := expanded(path)).exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"Cannot save an MLflow model in {path}, which is no empty folder. Choose another.")
    check_place(path)
