"""The `disttree` command. Each command imports what it needs when it runs, so `--help` is quick."""

import atexit
import gc
from typing import Annotated

import typer

from disttree import __version__
from disttree.cli import check, effects, evaluate, explain, export, predict, rank, segments, show, train, tune
from disttree.cli.compile import compile_
from disttree.cli.messages import run
from disttree.cli.parameters import TrainCommand
from disttree.cli.shared import with_shared_options

app = typer.Typer(
    help="Train decision trees on Parquet or CSV data, on all cores or on a Dask cluster.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (train.train, tune.tune):
    app.command(no_args_is_help=True, cls=TrainCommand)(with_shared_options(command))
for command in (
    *(predict.predict, explain.explain, evaluate.evaluate, segments.errors, segments.diff),
    *(effects.importance, effects.dependence),
    *(check.check, rank.rank, show.show, export.export),
):
    app.command(no_args_is_help=True)(with_shared_options(command))
app.command("compile")(with_shared_options(compile_))


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"disttree {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Only declares --version."""


def main() -> None:
    # Importing the libraries makes many objects and no garbage, and there is no point in collecting at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    run(lambda: app(prog_name="disttree"))
