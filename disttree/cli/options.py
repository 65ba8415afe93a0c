"""Arguments and options that several commands share."""

import csv
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from functools import partial, wraps
from typing import Annotated, Any

import typer

from disttree.errors import InputError


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


def option(metavar: str, meaning: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=meaning, show_default=False, **more)


Target = Annotated[str, typer.Option(metavar="COL", help="The column to predict.")]
TaskChoice = Annotated[Task | None, typer.Option(help="[default: chosen from the target]")]
Features = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Use only these columns.")]
Ignore = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Leave these columns out.")]
Categorical = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Treat these as categories.")]
MaxCategories = Annotated[int, typer.Option(metavar="N", help="Rarer categories count as one.")]
Data = Annotated[
    list[str],
    typer.Argument(metavar="DATA...", help="Parquet or CSV files, folders, globs or URLs; or one table."),
]
ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help="A file that `disttree train` wrote.")]
Weight = Annotated[str | None, typer.Option(metavar="COL", help="The column of row weights.")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Start N Dask worker processes here.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Spark = Annotated[
    str | None, typer.Option(metavar="URL", help="Run on this Spark master, or sc://HOST:PORT.")
]
Scratch = Annotated[
    str | None, typer.Option(metavar="PATH", help="For a Spark that refuses persist: a folder.")
]
Threads = Annotated[
    int | None,
    typer.Option("--threads", "--n-jobs", metavar="N", help="Threads in this process. [default: all cores]"),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]


def split_list(texts: list[str] | None) -> list[str]:
    """Items between commas, from an option that may be repeated. Double quotes protect a comma."""
    rows = csv.reader([" ".join(text.splitlines()) for text in texts or ()], skipinitialspace=True)
    return list(dict.fromkeys(item for row in rows for item in row if item))


@contextmanager
def cluster(
    workers: int | None, scheduler: str | None, spark: str | None, scratch: str | None = None
) -> Iterator[None]:
    """Make the cluster that the options ask for, if any, the engine of the jobs inside."""
    if workers is not None and scheduler is not None:
        raise InputError("--workers starts a cluster and --scheduler joins one. Give only one of them.")
    is_dask = workers is not None or scheduler is not None
    if spark is not None and is_dask:
        raise InputError(
            "--spark runs on Spark, and --workers and --scheduler on Dask. Give only one of them."
        )
    if spark is None and scratch is not None:
        raise InputError("--scratch is only for Spark. Add --spark, or leave it out.")
    if spark is not None:
        from disttree.engines import use_engine
        from disttree.engines.spark.connect import spark_session

        with spark_session(spark) as session, use_engine(session, scratch=scratch):
            yield
    elif is_dask:
        from disttree.engines.dask.connect import connected

        with connected(workers, scheduler):
            yield
    else:
        yield


def with_gathered_options(
    command: Callable[..., None], gather: Callable[..., object], shared: Sequence[inspect.Parameter]
) -> Callable[..., None]:
    """Replace the command's first parameter by these options. It gets what `gather` makes of their values."""
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def wrapped(**arguments: Any) -> None:
        command(gather(**{each.name: arguments.pop(each.name) for each in shared}), **arguments)

    everything = sorted([*own, *shared], key=lambda each: each.default is not each.empty)
    wrapped.__signature__ = inspect.Signature(everything)  # type: ignore[attr-defined]
    return wrapped


def with_options_of(job: type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace a command's first parameter by the fields of this dataclass. Its own arguments come first."""
    shared = list(inspect.signature(job).parameters.values())
    return partial(with_gathered_options, gather=job, shared=shared)
