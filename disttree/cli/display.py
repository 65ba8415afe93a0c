"""Progress on standard error: bars on a terminal, and plain lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from disttree.progress import PlainLines, Progress, silent


@contextmanager
def progress_display(quiet: bool) -> Iterator[Progress]:
    if quiet or not sys.stderr.isatty():
        yield silent if quiet else PlainLines()
        return
    from rich import progress as rich_progress
    from rich.console import Console

    columns = (
        rich_progress.TextColumn("{task.description:<9}"),
        rich_progress.BarColumn(),
        rich_progress.TaskProgressColumn(),
        rich_progress.TimeElapsedColumn(),
    )
    with rich_progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:
        by_pass: dict[str, rich_progress.TaskID] = {}

        def show(stage: str, done: float) -> None:
            name = stage.partition(" ")[0]  # all the levels share one bar
            if name not in by_pass:
                by_pass[name] = bars.add_task(stage, total=1.0)
            bars.update(by_pass[name], description=stage, completed=done)
            if done < 1:
                bars.tasks[by_pass[name]].finished_time = None  # the clock runs on through the next level

        yield show
