"""The MLflow options of `train` and `tune`."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from disttree._io import reporting
from disttree.errors import DisttreeError, OutputError, needing_extra, reason

if TYPE_CHECKING:
    from disttree.export.evaluation.result import Evaluation
    from disttree.model import Fitted
    from disttree.training.fit import Labelled


@dataclass(frozen=True)
class Tracking:
    logs: bool
    registered_name: str | None
    folder: str | None

    @property
    def is_used(self) -> bool:
        return self.logs or self.folder is not None

    @contextmanager
    def running(self) -> Iterator[None]:
        """The run spans the job: a store that is out of reach stops it early, and a failure is on record."""
        if self.is_used:
            with needing_extra("mlflow", "Saving a model for MLflow"):
                import mlflow

                from disttree.export.mlflow.flavor import check_new_folder
            if self.folder is not None:
                check_new_folder(self.folder)
        if not self.logs:
            yield
            return
        with ExitStack() as stack:
            with _explained("Cannot start an MLflow run"):
                mlflow.start_run()
            stack.push(_end_run)
            yield

    def evaluation(self, model: "Fitted", held: "Labelled | None", n_jobs: int | None) -> "Evaluation | None":
        """On the validation rows, if there are any and MLflow is to have the result."""
        if held is None or not self.is_used:
            return None
        from disttree.estimators.loading import estimator_of

        with reporting(apart=True):
            return estimator_of(model, "The model").set_params(n_jobs=n_jobs).evaluate(*held)

    def record(
        self, model: "Fitted", evaluation: "Evaluation | None", scores: Mapping[str, Any]
    ) -> dict[str, Any]:
        """`scores` are those of folds. Returns what `--json` says of it."""
        if not self.is_used:
            return {}
        from disttree.estimators.loading import estimator_of
        from disttree.mlflow import log_model, save_model

        estimator, facts = estimator_of(model, "The model"), dict[str, Any]()
        if self.folder is not None:
            save_model(estimator, self.folder, evaluation=evaluation)
            facts["folder"] = self.folder
        if self.logs:
            metrics = {f"cv_{name}": each["mean"] for name, each in scores.items()}
            metrics |= {f"cv_{name}_std": each["std"] for name, each in scores.items()}
            with _explained("The model is saved, but MLflow did not take it"):
                info = log_model(
                    estimator,
                    evaluation=evaluation,
                    metrics=metrics,
                    registered_model_name=self.registered_name,
                )
            facts |= {"run_id": info.run_id, "model_uri": info.model_uri}
            if self.registered_name is not None:
                facts |= {"name": self.registered_name, "version": int(info.registered_model_version or 0)}
        return {"mlflow": facts}


def _end_run(kind: type[BaseException] | None, *_: object) -> None:
    import mlflow

    status = "FINISHED" if kind is None else "FAILED" if issubclass(kind, Exception) else "KILLED"
    try:
        with _explained("The model is saved, but its MLflow run did not end"):
            mlflow.end_run(status)
    except OutputError:
        if kind is None:  # otherwise the first error is the one to show
            raise


@contextmanager
def _explained(what: str) -> Iterator[None]:
    """MLflow prints links where our JSON goes, and the errors of its stores share no base class."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (DisttreeError, MemoryError):
        raise
    except Exception as error:
        cause = reason(DisttreeError(str(error)))  # passwords are hidden before the text is cut short
        raise OutputError(
            f"{what}: {cause}. Check MLFLOW_TRACKING_URI, and the names that you gave."
        ) from None
