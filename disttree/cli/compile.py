"""`disttree compile`."""

from typing import Annotated

import typer

from disttree.cli import options
from disttree.cli.display import progress_display
from disttree.errors import printable


def compile_(
    n_jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Processes that compile. [default: all cores, up to 4]")
    ] = None,
    quiet: options.Quiet = False,
) -> None:
    """Compile the kernels now, as when an image is built, so that no usual job has to."""
    from disttree.compiling.fill import compile_kernels

    with progress_display(quiet) as progress:
        folder = compile_kernels(n_jobs, progress)
    print(f"The kernels are in {printable(str(folder))}")
