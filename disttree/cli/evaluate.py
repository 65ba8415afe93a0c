"""`disttree evaluate`."""

import json
from typing import Annotated

import typer

from disttree.cli import options
from disttree.cli.display import progress_display
from disttree.errors import InputError


def evaluate(
    model: options.ModelPath,
    data: options.Data,
    target: Annotated[str | None, typer.Option(metavar="COL", help="[default: the model's target]")] = None,
    weight: options.Weight = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Score a model on data that has the target."""
    from disttree.jobs import evaluation
    from disttree.model.file import load_model

    loaded = load_model(model)
    target = target or loaded.target.name
    if target is None:
        raise InputError("The model was trained on a target without a name. Name its column with --target.")
    with options.cluster(workers, scheduler), progress_display(quiet) as progress:
        result = evaluation.evaluate(loaded, data, target, weight, threads, progress)
    if as_json:
        notes = {"rows_left_out": result.left_out, "unseen_categories": result.unseen}
        print(json.dumps({"rows": result.rows} | result.metrics | notes))
        return
    print(f"{'rows':<19}{result.rows:,}")
    for name, value in result.metrics.items():
        print(f"{name.replace('_', ' '):<19}{value:{'.4f' if loaded.is_classifier else '.6g'}}")
