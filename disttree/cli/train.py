"""`disttree train`."""

import json
import time
from dataclasses import asdict, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disttree._io import check_file_output, note, reporting
from disttree.algorithms import ALGORITHMS, ENSEMBLES
from disttree.algorithms.parameters import (
    DECLARED,
    Parameters,
    family_of,
    parameters_of,
    warn_of_unreachable_leaves,
)
from disttree.cli import options
from disttree.cli.display import progress_display
from disttree.cli.options import Task, option
from disttree.cli.parameters import DEPTH_OF, flag, parsed, with_parameter_flags
from disttree.cli.reading import Reading
from disttree.cli.roles import announced, choose_task, ignoring, without
from disttree.errors import InputError, counted, printable, redacted

if TYPE_CHECKING:
    from disttree.training.fit import Fit
    from disttree.training.subtree_choice import Choice

_IDLE_ROUNDS = 10


AlgorithmName = StrEnum("AlgorithmName", [*ALGORITHMS, *ENSEMBLES])  # type: ignore[misc]


@with_parameter_flags
def train(
    reading: Reading,
    data: options.Data,
    target: options.Target,
    out: Annotated[str, option("MODEL", "Where to write the model, as JSON.")],
    algorithm: Annotated[AlgorithmName, typer.Option(help="What to grow.")] = AlgorithmName["cart"],
    task: options.TaskChoice = None,
    validate: Annotated[list[str] | None, option("DATA", "CART, boosting: keep what does best here.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Try every threshold, as ID3 and C4.5 do.")] = False,
    features: options.Features = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    weight: options.Weight = None,
    tag: Annotated[list[str] | None, option("KEY=VALUE", "Record this in the model's metadata.")] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    spark: options.Spark = None,
    scratch: options.Scratch = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    **flags: str | bool | None,
) -> None:
    """Train a tree, a forest or boosted trees, and save the model."""
    check_file_output(out)
    from disttree.model import Model
    from disttree.model.file import save_model
    from disttree.training.fit import train as train_model
    from disttree.training.subtree_choice import choose_subtree

    tags = dict(map(_tag, tag or ()))
    began = time.perf_counter()
    settings = _settings(algorithm, flags, exact, bool(validate))
    settings |= {"features": without(features, ignore), "categorical": without(categorical, ignore)}
    DECLARED["n_jobs"].checked("n_jobs", threads)
    with options.cluster(workers, scheduler, spark, scratch), progress_display(quiet) as progress:
        source = ignoring(reading.open(data), ignore, target)
        source.require_elsewhere(out)
        validation = reading.of_other_data().open(validate) if validate else None
        if validation:
            validation.require_elsewhere(out)
            validation.require([target], "the target, in the --validate data")

        task = task or _implied_task(algorithm, settings) or choose_task(source, target, threads)
        parameters = Parameters(algorithm.value, task is Task.REGRESSION, n_jobs=threads, **settings)
        its_weight = weight if validation and weight and validation.holders([weight]) else None
        held = (validation, target, its_weight) if validation and algorithm == "boosting" else None
        fit, choice = train_model(source, target, weight, parameters, progress, held), None
        if validation and isinstance(fit.model, Model):
            with reporting(apart=True):
                model, choice = choose_subtree(fit.model, validation, target, its_weight, threads, progress)
            fit = replace(fit, model=model)
    save_model(replace(fit.model, metadata=fit.model.metadata | tags), out)
    facts = (fit, choice, task, redacted(out), time.perf_counter() - began)
    note(**_result(*facts))
    print(json.dumps(_result(*facts)) if as_json else _lines(*facts))


def _tag(text: str) -> tuple[str, str]:
    from disttree.model.lineage import OWN_KEYS

    key, equals, value = text.partition("=")
    if not (equals and key):
        raise InputError(f"--tag {text!r} is not KEY=VALUE. Write it as in --tag team=pricing.")
    if key in OWN_KEYS:
        raise InputError(f"--tag cannot set {key!r}, which disttree records itself. Choose another key.")
    return key, value


def _settings(algorithm: str, flags: dict[str, Any], is_exact: bool, validates: bool) -> dict[str, Any]:
    """The checked parameters that were given, and the command's own defaults."""
    given = {name: parsed(name, text) for name, text in flags.items() if text is not None}
    foreign = [name for name in given if name not in parameters_of(algorithm)]
    ancestor = family_of(algorithm)[-1]
    if foreign or (validates and ancestor not in ("cart", "boosting")):
        name = foreign[0] if foreign else "validate"
        raise InputError(f"{flag(name)} does not apply to --algorithm {algorithm}. Leave it out.")
    if is_exact and "max_bins" in given:
        raise InputError("--exact tries every threshold and --max-bins only some. Give only one of them.")
    given = {name: DECLARED[name].checked(name, value) for name, value in given.items()}
    if algorithm == "boosting" and (validates or "validation_fraction" in given):
        given.setdefault("n_iter_no_change", _IDLE_ROUNDS)
    if ancestor in DEPTH_OF and "max_depth" not in given:
        given["max_depth"] = DEPTH_OF[ancestor]
        warn_of_unreachable_leaves(given.get("max_leaf_nodes"), given["max_depth"])
    return given | ({"max_bins": None} if is_exact else {})


def _implied_task(algorithm: str, settings: dict[str, Any]) -> Task | None:
    from disttree.algorithms.base import criteria_of
    from disttree.ensembles.losses import CLASS_LOSSES, REGRESSION_LOSSES

    if algorithm in ALGORITHMS and ALGORITHMS[algorithm].only_classifies:
        return announced(False, f"the algorithm is {algorithm}")
    if (loss := settings.get("loss")) in CLASS_LOSSES | REGRESSION_LOSSES:
        return announced(loss in REGRESSION_LOSSES, f"the loss is {loss}")
    for is_regression in (False, True):
        if (criterion := settings.get("criterion")) in criteria_of("cart", is_regression):
            return announced(is_regression, f"the criterion is {criterion}")
    return announced(False, "there are class weights") if settings.get("class_weight") else None


def _result(fit: "Fit", choice: "Choice | None", task: Task, out: str, seconds: float) -> dict[str, Any]:
    model = fit.model
    report = {"task": task, "algorithm": model.algorithm, "rows": fit.rows, "rows_left_out": fit.left_out}
    report |= {"leaves": model.n_leaves, "depth": model.depth, "fingerprint": model.fingerprint}
    report |= {"seconds": round(seconds, 3), "model": out}
    report |= {"trees": len(model.trees), **model.history} if hasattr(model, "history") else {}
    return report | ({} if choice is None else {"validation": asdict(choice)})


def _lines(fit: "Fit", choice: "Choice | None", task: Task, out: str, seconds: float) -> str:
    model = fit.model
    shape = f"{'1 leaf' if model.n_leaves == 1 else f'{model.n_leaves:,} leaves'}, depth {model.depth}"
    history = getattr(model, "history", None)
    trees = f"a {task} tree" if history is None else counted(len(model.trees), f"{task} tree")
    lines = [f"Trained {trees} on {counted(fit.rows, 'row')} in {seconds:.1f} s: {shape}"]
    if history and history.get("oob_score") is not None:
        lines.append(f"Out-of-bag {'accuracy' if model.is_classifier else 'R²'}: {history['oob_score']:.4f}")
    if history and (losses := history.get("validation_loss")):
        lines.append(f"Least validation loss: {min(losses):.6g}, in {counted(len(losses), 'round')}")
    if choice is not None:
        lines.append(
            f"Validation on {counted(choice.rows, 'row')} kept {model.n_leaves:,} of "
            f"{choice.unpruned_leaves:,} leaves (--ccp-alpha {choice.ccp_alpha!r}): "
            f"{choice.metric} {choice.score:.4g}, against {choice.unpruned_score:.4g} unpruned"
        )
    return "\n".join([*lines, f"Saved {printable(out)}, fingerprint {model.fingerprint}"])
