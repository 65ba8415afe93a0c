"""Progress on standard error (bars on a terminal, and plain lines in a log), and tables of results."""

import logging
import sys
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager

from disttree._io.progress import EnsembleProgress, PlainLines, Standing, Timed, silent
from disttree.cli.messages import is_logging
from disttree.errors import printable


@contextmanager
def progress_display(quiet: bool) -> Iterator[EnsembleProgress]:
    is_logged = is_logging(logging.INFO)
    if quiet or is_logged or not sys.stderr.isatty():
        yield Timed(silent if quiet or is_logged else PlainLines())
        return
    from rich import progress as rich_progress
    from rich.console import Console
    from rich.table import Column

    columns = (
        rich_progress.TextColumn("{task.description:<9}"),
        rich_progress.BarColumn(bar_width=20),
        rich_progress.TaskProgressColumn(),
        rich_progress.TimeElapsedColumn(),
        rich_progress.TextColumn("{task.fields[remark]}", table_column=Column(no_wrap=False)),
    )
    with rich_progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:
        by_pass: dict[str, rich_progress.TaskID] = {}

        def show(stage: str, done: float, standing: Standing | None = None) -> None:
            name = stage.partition(" ")[0]  # all the levels share one bar, as do an ensemble's rounds
            done, remark = standing or (done, "")
            if name not in by_pass:
                by_pass[name] = bars.add_task(stage, total=1.0, remark=remark)
            bars.update(by_pass[name], description=stage, completed=done, remark=remark)
            if done < 1:
                bars.tasks[by_pass[name]].finished_time = None  # the clock runs on through the next level

        yield Timed(show)


def print_table(titles: Sequence[str], rows: Sequence[Sequence[str]], right: Container[int] = ()) -> None:
    """On standard output, with the `right` columns set to that side."""
    from rich.cells import cell_len

    lines = [[printable(cell) for cell in row] for row in (titles, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [gaps[at] + cell if at in right else cell + gaps[at] for at, cell in enumerate(line)]
        print("  ".join(cells).rstrip())
