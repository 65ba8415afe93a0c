"""`disttree train`."""

import json
import time
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from disttree.atomic import check_file_output
from disttree.cli import options
from disttree.cli.display import progress_display
from disttree.cli.messages import say
from disttree.errors import InputError, counted, printable

if TYPE_CHECKING:
    from disttree.sources.parquet import ParquetSource

Columns = list[str] | None


class Algorithm(StrEnum):
    CART = "cart"


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


def train(
    data: options.Data,
    target: Annotated[str, typer.Option(metavar="COL", help="The column to predict.")],
    out: Annotated[str, typer.Option(metavar="MODEL", help="Where to write the model, as JSON.")],
    algorithm: Annotated[Algorithm, typer.Option(help="How to grow the tree.")] = Algorithm.CART,
    task: Annotated[Task | None, typer.Option(help="[default: chosen from the target]")] = None,
    criterion: Annotated[
        str | None,
        typer.Option(metavar="C", help="gini (the default), entropy or error; variance for regression."),
    ] = None,
    max_depth: Annotated[str, typer.Option(metavar="N", help="The deepest a leaf may be, or `none`.")] = "10",
    min_samples_split: Annotated[int, typer.Option(metavar="N", help="The fewest rows to split.")] = 2,
    min_samples_leaf: Annotated[int, typer.Option(metavar="N", help="The fewest rows in a leaf.")] = 1,
    min_impurity_decrease: Annotated[
        float, typer.Option(metavar="X", help="The least gain of a split.")
    ] = 0.0,
    max_leaf_nodes: Annotated[
        int | None, typer.Option(metavar="N", help="Grow best first, to N leaves.")
    ] = None,
    class_weight: Annotated[
        str | None, typer.Option(metavar="W", help="`balanced`, or pairs such as yes=5,no=1.")
    ] = None,
    max_bins: Annotated[int, typer.Option(metavar="N", help="Bins for each numeric feature.")] = 255,
    max_categories: Annotated[int, typer.Option(metavar="N", help="Rarer categories count as one.")] = 1024,
    max_nodes: Annotated[int, typer.Option(metavar="N", help="A larger tree is an error.")] = 10_000_000,
    features: Annotated[Columns, typer.Option(metavar="A,B", help="Use only these columns.")] = None,
    ignore: Annotated[Columns, typer.Option(metavar="A,B", help="Leave these columns out.")] = None,
    categorical: Annotated[Columns, typer.Option(metavar="A,B", help="Treat these as categories.")] = None,
    weight: options.Weight = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Train a tree and save it."""
    check_file_output(out)
    from disttree.jobs import training
    from disttree.jobs.parameters import Parameters
    from disttree.model.file import save_model
    from disttree.sources.parquet import ParquetSource

    began = time.perf_counter()
    depth, class_weights = _depth(max_depth), _class_weights(class_weight)
    source = ParquetSource(data)
    source.require([target], "the target")
    if Path(out).expanduser().resolve() in {Path(file.path).resolve() for file in source.files}:
        raise InputError(f"Writing to {out} would replace the input. Choose another place for --out.")
    ignored = options.split_list(ignore)
    source.require(ignored, "named in --ignore")
    source.columns = [name for name in source.columns if name not in ignored or name in (target, weight)]

    with options.cluster(workers, scheduler), progress_display(quiet) as progress:
        task = _choose_task(task, criterion, class_weight, source, target, threads)
        is_regression = task is Task.REGRESSION
        parameters = Parameters(
            is_regression,
            criterion or ("squared_error" if is_regression else "gini"),
            max_depth=depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            min_impurity_decrease=min_impurity_decrease,
            max_leaf_nodes=max_leaf_nodes,
            class_weight=class_weights,
            max_bins=max_bins,
            max_categories=max_categories,
            max_nodes=max_nodes,
            features=None
            if features is None
            else [n for n in options.split_list(features) if n not in ignored],
            categorical=[name for name in options.split_list(categorical) if name not in ignored] or None,
        )
        fit = training.train(source, target, weight, parameters, threads, progress)
    model = fit.model
    save_model(model, out)

    n_rows, seconds = int(model.tree.rows[0]), round(time.perf_counter() - began, 3)
    if as_json:
        sizes = {
            "rows": n_rows,
            "rows_left_out": fit.left_out,
            "leaves": model.n_leaves,
            "depth": model.depth,
        }
        run = {"fingerprint": model.fingerprint, "seconds": seconds, "model": out}
        print(json.dumps({"task": task, "algorithm": algorithm} | sizes | run))
    else:
        leaves = "1 leaf" if model.n_leaves == 1 else f"{model.n_leaves:,} leaves"
        shape = f"{leaves}, depth {model.depth}"
        print(f"Trained a {task} tree on {counted(n_rows, 'row')} in {seconds:.1f} s: {shape}")
        print(f"Saved {printable(out)}, fingerprint {model.fingerprint}")


def _depth(text: str) -> int | None:
    try:
        return None if text.lower() == "none" else int(text)
    except ValueError:
        raise InputError(f"--max-depth is {text!r}, but must be a whole number or `none`.") from None


def _class_weights(text: str | None) -> dict[str, float] | str | None:
    if text is None or text == "balanced":
        return text
    try:
        return {
            label: float(weight)
            for label, weight in (pair.rsplit("=", 1) for pair in options.split_list([text]))
        }
    except ValueError:
        raise InputError(
            f"--class-weight is {text!r}, but must be `balanced` or pairs such as yes=5,no=1."
        ) from None


def _choose_task(
    task: Task | None,
    criterion: str | None,
    class_weight: str | None,
    source: "ParquetSource",
    target: str,
    threads: int | None,
) -> Task:
    from disttree.jobs.parameters import CLASS_CRITERIA, REGRESSION_CRITERIA
    from disttree.jobs.task import guess_is_regression

    if task is None:
        if criterion in CLASS_CRITERIA | REGRESSION_CRITERIA:
            is_regression, why = criterion in REGRESSION_CRITERIA, f"the criterion is {criterion}"
        elif class_weight is not None:
            is_regression, why = False, "there are class weights"
        else:
            is_regression, why = guess_is_regression(source, target, threads)
        task = Task.REGRESSION if is_regression else Task.CLASSIFICATION
        say(f"task: {task}, because {why} (--task overrides this)")
    if task is Task.REGRESSION and class_weight is not None:
        raise InputError("Regression has no classes to weigh. Leave out --class-weight, or use --weight.")
    return task
