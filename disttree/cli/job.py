"""What `train` and `tune` share: their options for the data and the model, and how they finish."""

import inspect
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disttree._io import check_file_output
from disttree._io.progress import EnsembleProgress
from disttree.algorithms import ALGORITHMS, ENSEMBLES
from disttree.algorithms.parameters import (
    DECLARED,
    HIST,
    Parameters,
    as_recorded,
    family_of,
    parameters_of,
    warn_of_unreachable_leaves,
)
from disttree.cli import options
from disttree.cli.display import progress_display
from disttree.cli.options import Task, option
from disttree.cli.parameters import DEPTH_OF, flag, parameter_flags, parsed
from disttree.cli.reading import Reading
from disttree.cli.roles import announced, choose_task, ignoring, without
from disttree.cli.tracking import Tracking
from disttree.errors import InputError, warn

if TYPE_CHECKING:
    from disttree.dataset.folds.cutting import FoldScheme
    from disttree.model import Ensemble, Fitted
    from disttree.sources import FileSource

_IDLE_ROUNDS = 10

AlgorithmName = StrEnum("AlgorithmName", [*ALGORITHMS, *ENSEMBLES])  # type: ignore[misc]


@dataclass
class Job:
    """Each field but the first and the last is an option."""

    reading: Reading
    data: options.Data
    target: options.Target
    out: Annotated[str, option("MODEL", "Where to write the model, as JSON.")]
    named_algorithm: Annotated[
        AlgorithmName | None, typer.Option("--algorithm", help="What to grow. [default: cart]")
    ] = None
    task: options.TaskChoice = None
    exact: Annotated[bool, typer.Option("--exact", help="Try every threshold, as ID3 and C4.5 do.")] = False
    features: options.Features = None
    ignore: options.Ignore = None
    categorical: options.Categorical = None
    weight: options.Weight = None
    offset: Annotated[str | None, option("COL", "Boosting: add this to each score, as log exposure.")] = None
    scoring: Annotated[list[str] | None, option("A,B", "The metrics to judge by. The first decides.")] = None
    groups: Annotated[str | None, option("COL", "Rows with one value here share a fold.")] = None
    order_by: Annotated[str | None, option("COL", "Test each fold on later rows than it trains on.")] = None
    tag: Annotated[list[str] | None, option("KEY=VALUE", "Record this in the model's metadata.")] = None
    mlflow: Annotated[bool, typer.Option("--mlflow", help="Log the model to MLFLOW_TRACKING_URI.")] = False
    mlflow_register: Annotated[str | None, option("NAME", "Log it, and register it under this name.")] = None
    mlflow_out: Annotated[str | None, option("DIR", "Also save it as an MLflow model's folder.")] = None
    workers: options.Workers = None
    scheduler: options.Scheduler = None
    spark: options.Spark = None
    scratch: options.Scratch = None
    threads: options.Threads = None
    as_json: options.Json = False
    quiet: options.Quiet = False
    flags: dict[str, Any] | None = None  # the text of each estimator parameter that was given

    def __post_init__(self) -> None:
        check_file_output(self.out)
        self.algorithm, self._inherited = self.named_algorithm or AlgorithmName["cart"], dict[str, Any]()
        self._tags, self._began = dict(map(_tag, self.tag or ())), time.perf_counter()
        self.metrics = options.split_list(self.scoring)
        logs = self.mlflow or self.mlflow_register is not None
        self.tracking = Tracking(logs, self.mlflow_register, self.mlflow_out)
        DECLARED["n_jobs"].checked("n_jobs", self.threads)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    def continue_from(self, path: str) -> "Ensemble":
        """Load a model, whose algorithm, task, offset, features and parameters become the defaults."""
        from disttree.model import Ensemble
        from disttree.model.file import load_model

        if not isinstance(model := load_model(path), Ensemble):
            raise InputError(
                f"{path} is one tree, and only a forest or boosting can gain more. Train it anew."
            )
        if self.named_algorithm not in (None, model.algorithm):
            raise InputError(
                f"{path} is {model.algorithm}, not {self.named_algorithm}. Leave out --algorithm."
            )
        self.algorithm = AlgorithmName[model.algorithm]
        self.task = self.task or (Task.CLASSIFICATION if model.is_classifier else Task.REGRESSION)
        self.offset, self._inherited = (
            self.offset or model.offset,
            as_recorded(model.algorithm, model.parameters),
        )
        if isinstance(pairs := self._inherited.get("class_weight"), list):
            with suppress(TypeError, ValueError):  # damaged ones are refused with the other parameters
                self._inherited["class_weight"] = dict(pairs)
        if not self.ignore and not any(feature.nesting for feature in model.features):
            self._inherited["features"] = model.feature_names
        if model.target.is_weighted and self.weight is None:
            warn(
                "The model was trained on weighted rows, and these are not. Give --weight to weigh them too."
            )
        return model

    def settings(self, stops_early: bool = False, varied: Collection[str] = ()) -> dict[str, Any]:
        """The checked parameters that were given, and the command's own defaults."""
        algorithm, ancestor = self.algorithm, family_of(self.algorithm)[-1]
        given = {name: parsed(name, text) for name, text in (self.flags or {}).items() if text is not None}
        if foreign := [name for name in (*given, *varied) if name not in parameters_of(algorithm)]:
            raise self.inapplicable(foreign[0])
        if twice := [name for name in varied if name in given]:
            raise InputError(
                f"`{twice[0]}` is in the grid, and {flag(twice[0])} fixes it. Give only one of them."
            )
        if self.exact and "max_bins" in (*given, *varied):
            raise InputError("--exact tries every threshold and --max-bins only some. Give only one of them.")
        given = {name: DECLARED[name].checked(name, value) for name, value in given.items()}
        if algorithm == "boosting" and (stops_early or "validation_fraction" in given):
            given.setdefault("n_iter_no_change", self._inherited.get("n_iter_no_change") or _IDLE_ROUNDS)
        if algorithm == HIST and (given.get("validation_fraction") or given.get("n_iter_no_change")):
            given.setdefault("early_stopping", True)
        given = self._inherited | given
        if ancestor in DEPTH_OF and "max_depth" not in (*given, *varied):
            given["max_depth"] = DEPTH_OF[ancestor]
            warn_of_unreachable_leaves(given.get("max_leaf_nodes"), given["max_depth"])
        columns = {name: without(getattr(self, name), self.ignore) for name in ("features", "categorical")}
        columns = {name: given.get(name) if own is None else own for name, own in columns.items()}
        return given | columns | ({"max_bins": None} if self.exact else {})

    def inapplicable(self, name: str) -> InputError:
        return InputError(f"{flag(name)} does not apply to --algorithm {self.algorithm}. Leave it out.")

    def folds(self, cv: str) -> "FoldScheme":
        from disttree.dataset.folds.cutting import FoldScheme

        return FoldScheme.of(int(cv) if cv.lstrip("-").isdecimal() else cv, self.groups, self.order_by)

    @contextmanager
    def started(self) -> Iterator[EnsembleProgress]:
        """Join the cluster, if there is one, and show progress."""
        cluster = options.cluster(self.workers, self.scheduler, self.spark, self.scratch)
        with cluster, progress_display(self.quiet) as progress:
            yield progress

    def source(self) -> "FileSource":
        return self._prepared(self.reading.open(self.data))

    def split(self, held: str) -> tuple["FileSource", "FileSource"]:
        """The rows to train on, and those that the filter `held` keeps for validation."""
        from disttree.dataset.holding_out import require_both_sides

        training, validation = self.reading.open_split(self.data, held)
        validation.require_elsewhere(self.out)
        require_both_sides(self._prepared(training), validation, held, self.target, self.threads)
        return training, validation

    def _prepared(self, source: "FileSource") -> "FileSource":
        source.require_elsewhere(self.out)
        return ignoring(source, self.ignore, self.target)

    def parameters(self, source: "FileSource", settings: dict[str, Any]) -> Parameters:
        """The first call settles the task."""
        self.task = (
            self.task or self._implied_task(settings) or choose_task(source, self.target, self.threads)
        )
        return Parameters(self.algorithm.value, self.task is Task.REGRESSION, n_jobs=self.threads, **settings)

    def _implied_task(self, settings: dict[str, Any]) -> Task | None:
        from disttree.algorithms.base import criteria_of
        from disttree.ensembles.losses import CLASS_LOSSES, REGRESSION_LOSSES

        if self.algorithm in ALGORITHMS and ALGORITHMS[self.algorithm].only_classifies:
            return announced(False, f"the algorithm is {self.algorithm}")
        if (loss := settings.get("loss")) in CLASS_LOSSES | REGRESSION_LOSSES:
            return announced(loss in REGRESSION_LOSSES, f"the loss is {loss}")
        for is_regression in (False, True):
            if (criterion := settings.get("criterion")) in criteria_of("cart", is_regression):
                return announced(is_regression, f"the criterion is {criterion}")
        return announced(False, "there are class weights") if settings.get("class_weight") else None

    def save(self, model: "Fitted") -> "Fitted":
        """Returns the model as it was saved, with its tags."""
        from disttree.model.file import save_model

        save_model(tagged := replace(model, metadata=model.metadata | self._tags), self.out)
        return tagged


def with_job_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's first parameter by the options of a `Job`, and a flag for each parameter."""
    *shared, _ = inspect.signature(Job).parameters.values()
    flags = parameter_flags({each.name for each in shared} | {"n_jobs", "warm_start"})

    def job(**given: Any) -> Job:
        texts = {each.name: given.pop(each.name) for each in flags}
        return Job(**given, flags=texts)

    return options.with_gathered_options(command, job, [*shared, *flags])


def _tag(text: str) -> tuple[str, str]:
    from disttree.model.lineage import OWN_KEYS

    key, equals, value = text.partition("=")
    if not (equals and key):
        raise InputError(f"--tag {text!r} is not KEY=VALUE. Write it as in --tag team=pricing.")
    if key in OWN_KEYS:
        raise InputError(f"--tag cannot set {key!r}, which disttree records itself. Choose another key.")
    return key, value
