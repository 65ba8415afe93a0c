"""Settle the columns and the task from the options that `train` and `rank` share."""

from typing import TYPE_CHECKING

from disttree.cli.messages import say
from disttree.cli.options import Task, split_list

if TYPE_CHECKING:
    from disttree.sources.files import Files, FileSource


def open_without(
    data: "Files", ignore: list[str] | None, target: str | None, weight: str | None
) -> "FileSource":
    from disttree.sources.files import FileSource

    source, ignored = FileSource(data), split_list(ignore)
    source.require([] if target is None else [target], "the target")
    source.require(ignored, "named in --ignore")
    source.columns = [name for name in source.columns if name not in ignored or name in (target, weight)]
    return source


def without(names: list[str] | None, ignore: list[str] | None) -> list[str] | None:
    ignored = split_list(ignore)
    return None if names is None else [name for name in split_list(names) if name not in ignored]


def choose_task(source: "FileSource", target: str, threads: int | None) -> Task:
    from disttree.jobs.task import guess_is_regression

    return announced(*guess_is_regression(source, target, threads))


def announced(is_regression: bool, why: str) -> Task:
    task = Task.REGRESSION if is_regression else Task.CLASSIFICATION
    say(f"task: {task}, because {why} (--task overrides this)")
    return task
