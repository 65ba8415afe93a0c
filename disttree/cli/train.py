"""`disttree train`."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disttree.atomic import check_file_output
from disttree.cli import options
from disttree.cli.display import progress_display
from disttree.cli.options import Task, option
from disttree.cli.roles import announced, choose_task, open_without, without
from disttree.cli.shared import Reading
from disttree.errors import InputError, counted, printable
from disttree.journal import note, redacted, reporting

if TYPE_CHECKING:
    from disttree.jobs.subtree_choice import Choice
    from disttree.jobs.training import Fit

_DEPTH_OF = {"cart": "10", "forest": "12", "boosting": "3"}
_IDLE_ROUNDS = 10


class Algorithm(StrEnum):
    CART = "cart"
    ID3 = "id3"
    C45 = "c45"
    FOREST = "forest"
    BOOSTING = "boosting"


def train(
    reading: Reading,
    data: options.Data,
    target: options.Target,
    out: Annotated[str, option("MODEL", "Where to write the model, as JSON.")],
    algorithm: Annotated[Algorithm, typer.Option(help="What to grow.")] = Algorithm.CART,
    task: options.TaskChoice = None,
    criterion: Annotated[str | None, option("C", "CART: gini, entropy or error; variance or mae.")] = None,
    max_depth: Annotated[
        str | None, option("N", "Or `none`. [default: CART 10, forest 12, boosting 3]")
    ] = None,
    min_samples_split: Annotated[int | None, option("N", "The fewest rows to split. [default: 2]")] = None,
    min_samples_leaf: Annotated[
        int | None, option("N", "The fewest rows in a leaf. [default: 1; C4.5: 2]")
    ] = None,
    min_impurity_decrease: Annotated[float | None, option("X", "CART: the least gain of a split.")] = None,
    max_leaf_nodes: Annotated[int | None, option("N", "CART: grow best first, to N leaves.")] = None,
    ccp_alpha: Annotated[float | None, option("X", "CART: prune at this price of a leaf.")] = None,
    validate: Annotated[list[str] | None, option("DATA", "CART, boosting: keep what does best here.")] = None,
    confidence: Annotated[float | None, option("X", "C4.5: lower prunes more. [default: 0.25]")] = None,
    prune: Annotated[bool | None, typer.Option(help="C4.5: prune the tree. [default: yes]")] = None,
    subtree_raising: Annotated[bool | None, typer.Option(help="C4.5: raise subtrees. [default: yes]")] = None,
    min_gap: Annotated[float | None, option("X", "C4.5: the least gap to cut in. [default: 1e-5]")] = None,
    n_estimators: Annotated[int | None, option("N", "Ensembles: trees, or rounds. [default: 100]")] = None,
    max_features: Annotated[str | None, option("N", "Ensembles: a number, a fraction, sqrt or log2.")] = None,
    random_state: Annotated[int | None, option("N", "Ensembles: the seed. [default: 0]")] = None,
    bootstrap: Annotated[
        bool | None, typer.Option(help="Forest: draw each tree's rows. [default: yes]")
    ] = None,
    max_samples: Annotated[str | None, option("N", "Forest: rows to draw, or a fraction.")] = None,
    oob_score: Annotated[bool | None, typer.Option("--oob-score", help="Forest: score out of bag.")] = None,
    loss: Annotated[str | None, option("L", "Boosting: squared_error, absolute_error or quantile.")] = None,
    alpha: Annotated[float | None, option("X", "Boosting: the quantile. [default: 0.9]")] = None,
    learning_rate: Annotated[float | None, option("X", "Boosting: shrinks each step. [default: 0.1]")] = None,
    l2_regularization: Annotated[float | None, option("X", "Boosting: shrinks small leaves.")] = None,
    subsample: Annotated[float | None, option("X", "Boosting: the share of rows in a round.")] = None,
    n_iter_no_change: Annotated[int | None, option("N", "Boosting: stop after N idle rounds.")] = None,
    validation_fraction: Annotated[float | None, option("X", "Boosting: rows held out to stop by.")] = None,
    tol: Annotated[float | None, option("X", "Boosting: the least improvement. [default: 1e-4]")] = None,
    class_weight: Annotated[str | None, option("W", "`balanced`, or pairs such as yes=5,no=1.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Try every threshold, as ID3 and C4.5 do.")] = False,
    max_bins: Annotated[int | None, option("N", "Bins for each numeric feature. [CART: 255]")] = None,
    max_categories: options.MaxCategories = 1024,
    max_nodes: Annotated[int, typer.Option(metavar="N", help="A larger tree is an error.")] = 10_000_000,
    features: options.Features = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    weight: options.Weight = None,
    memory_limit: Annotated[str | None, option("SIZE", "Memory for each process, such as 2GB.")] = None,
    checkpoint: Annotated[str | None, option("DIR", "Save each level here, and resume from it.")] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Train a tree, a forest or boosted trees, and save the model."""
    arguments = dict(locals())
    check_file_output(out)
    from disttree.jobs import training
    from disttree.jobs.parameters import Parameters, Resources
    from disttree.jobs.subtree_choice import choose_subtree
    from disttree.model.file import save_model
    from disttree.model.model import Model
    from disttree.sources.files import FileSource

    began = time.perf_counter()
    settings, resources = _settings(algorithm, arguments), Resources(threads, memory_limit, checkpoint)
    source = open_without(reading(data), ignore, target, weight)
    source.require_elsewhere(out)
    validation = FileSource(replace(reading(validate), where=None)) if validate else None
    if validation:
        validation.require_elsewhere(out)
        validation.require([target], "the target, in the --validate data")

    with options.cluster(workers, scheduler), progress_display(quiet) as progress:
        task = task or _implied_task(algorithm, settings) or choose_task(source, target, threads)
        parameters = Parameters(algorithm.value, task is Task.REGRESSION, **settings)
        its_weight = weight if validation and weight in validation.columns else None
        held = (validation, target, its_weight) if validation and algorithm is Algorithm.BOOSTING else None
        fit, choice = training.train(source, target, weight, parameters, resources, progress, held), None
        if validation and isinstance(fit.model, Model):
            with reporting(apart=True):
                model, choice = choose_subtree(fit.model, validation, target, its_weight, threads, progress)
            fit = training.Fit(model, fit.rows, fit.left_out)
    save_model(fit.model, out)
    facts = (fit, choice, task, redacted(out), time.perf_counter() - began)
    note(**_result(*facts))
    print(json.dumps(_result(*facts)) if as_json else _lines(*facts))


def _settings(algorithm: Algorithm, arguments: dict[str, Any]) -> dict[str, Any]:
    """The parameters that were given, over the algorithm's defaults."""
    from disttree.jobs.parameters import DEFAULTS_OF, PARAMETERS_OF

    every_name = {name for names in PARAMETERS_OF.values() for name in names} | {"validate"}
    given = {name: value for name, value in arguments.items() if name in every_name and value is not None}
    for name in given:
        if name not in (*PARAMETERS_OF[algorithm], *["validate"] * (algorithm in ("cart", "boosting"))):
            raise InputError(
                f"--{name.replace('_', '-')} does not apply to --algorithm {algorithm}. Leave it out."
            )
    if arguments["exact"] and "max_bins" in given:
        raise InputError("--exact tries every threshold and --max-bins only some. Give only one of them.")
    if algorithm is Algorithm.BOOSTING and given.keys() & {"validate", "validation_fraction"}:
        given.setdefault("n_iter_no_change", _IDLE_ROUNDS)
    given.pop("validate", None)
    given |= {name: _amount(given[name]) for name in given.keys() & {"max_features", "max_samples"}}
    given["max_depth"] = _depth(given.get("max_depth", _DEPTH_OF.get(algorithm, "none")))
    given["class_weight"] = _class_weights(given.get("class_weight"))
    given |= {name: without(given.get(name), arguments["ignore"]) for name in ("features", "categorical")}
    return DEFAULTS_OF[algorithm] | given | ({"max_bins": None} if arguments["exact"] else {})


def _depth(text: str) -> int | None:
    try:
        return None if text.lower() == "none" else int(text)
    except ValueError:
        raise InputError(f"--max-depth is {text!r}, but must be a whole number or `none`.") from None


def _amount(text: str) -> float | str | None:
    """1 is one of them and 1.0 all, as in scikit-learn."""
    for read in (int, float):
        with suppress(ValueError):
            return read(text)
    return None if text.lower() == "none" else text


def _class_weights(text: str | None) -> dict[str, float] | str | None:
    if text is None or text == "balanced":
        return text
    try:
        pairs = (pair.rsplit("=", 1) for pair in options.split_list([text]))
        return {label: float(weight) for label, weight in pairs}
    except ValueError:
        raise InputError(
            f"--class-weight is {text!r}, but must be `balanced` or pairs such as yes=5,no=1."
        ) from None


def _implied_task(algorithm: Algorithm, settings: dict[str, Any]) -> Task | None:
    from disttree.jobs.parameters import CLASS_CRITERIA, REGRESSION_CRITERIA, REGRESSION_LOSSES

    if algorithm in (Algorithm.ID3, Algorithm.C45):
        return announced(False, f"the algorithm is {algorithm}")
    if (loss := settings.get("loss")) in (*REGRESSION_LOSSES, "log_loss"):
        return announced(loss in REGRESSION_LOSSES, f"the loss is {loss}")
    if (criterion := settings.get("criterion")) in CLASS_CRITERIA | REGRESSION_CRITERIA:
        return announced(criterion in REGRESSION_CRITERIA, f"the criterion is {criterion}")
    return announced(False, "there are class weights") if settings["class_weight"] else None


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
