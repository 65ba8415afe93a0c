"""Settle the columns and the task from the options that `train` and `rank` share."""

from typing import TYPE_CHECKING

from disttree.cli.messages import say
from disttree.cli.options import Task, split_list

if TYPE_CHECKING:
    from disttree.sources import FileSource


def ignoring(source: "FileSource", ignore: list[str] | None, target: str | None) -> "FileSource":
    source.ignored = split_list(ignore)
    source.require([] if target is None else [target], "the target")
    source.require(source.ignored, "named in --ignore")
    return source


def without(names: list[str] | None, ignore: list[str] | None) -> list[str] | None:
    ignored = split_list(ignore)
    return None if names is None else [name for name in split_list(names) if name not in ignored]


def choose_task(source: "FileSource", target: str, threads: int | None) -> Task:
    from disttree.dataset.task import guess_is_regression

    return announced(*guess_is_regression(source, target, threads))


def announced(is_regression: bool, why: str) -> Task:
    task = Task.REGRESSION if is_regression else Task.CLASSIFICATION
    say(f"task: {task}, because {why} (--task overrides this)")
    return task
