"""`disttree tune`."""

import json
from typing import Annotated, Any

import typer

from disttree._io import note
from disttree.algorithms.parameters import DECLARED, unknown_parameter
from disttree.cli.display import print_table
from disttree.cli.job import Job, with_job_options
from disttree.cli.options import option, split_list
from disttree.cli.parameters import flag, parsed
from disttree.cli.trained import facts_of, figure, lines_of, scores_of
from disttree.errors import InputError

_MOST_PRINTED = 30
_NOT_IN_A_GRID = ("features", "categorical")


@with_job_options
def tune(
    job: Job,
    grid: Annotated[list[str] | None, option("NAME=A,B", "Values to try for one parameter.")] = None,
    samples: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Try only N of the grid's candidates, at random.")
    ] = None,
    cv: Annotated[str, typer.Option(metavar="N|COL", help="The number of folds, or their column.")] = "5",
) -> None:
    """Cross-validate a grid of parameters, rank the candidates, and save the best model."""
    from disttree.inspection.scoring import scorers_for
    from disttree.training.dataset import kept_data
    from disttree.training.tuning.candidates import drawn_candidates, grid_candidates
    from disttree.training.tuning.search import CrossValidation

    values = _grid(grid or [])
    settings, scheme = job.settings(varied=values), job.folds(cv)
    seed = settings.get("random_state")
    candidates = grid_candidates(values) if samples is None else drawn_candidates(values, samples, seed)
    with job.tracking.running():
        with (
            job.started() as progress,
            kept_data(source := job.source(), job.target, job.weight, job.offset) as data,
        ):
            parameters = [job.parameters(source, settings | each) for each in candidates]
            is_regression = parameters[0].is_regression
            scorers = scorers_for(job.metrics or ["r2" if is_regression else "accuracy"], not is_regression)
            folds = CrossValidation(data, parameters, scheme, scorers, progress)
            rankings = folds.run()
            deciding = next(iter(rankings.values()))
            fit, _ = folds.refit(best := folds.best(deciding))
        best_scores = {name: scores_of(ranking, best) for name, ranking in rankings.items()}
        tracked = job.tracking.record(job.save(fit.model), None, best_scores)
    rounds = folds.stopped_rounds
    ranked = [
        {"rank": int(deciding.rank[at]), "parameters": candidates[at]}
        | ({} if rounds is None else {"n_estimators": int(rounds[at])})
        | {"scores": {name: scores_of(ranking, at) for name, ranking in rankings.items()}}
        for at in deciding.rank.argsort(kind="stable").tolist()
    ]
    facts = facts_of(fit, job) | {"best_parameters": candidates[best], "candidates": ranked} | tracked
    note(**facts)
    if not job.as_json:
        _print_ranking(ranked, list(values))
    print(json.dumps(facts) if job.as_json else lines_of(fit, job, tracked))


def _grid(texts: list[str]) -> dict[str, list[Any]]:
    """A parameter that is named twice gets the values of both."""
    grid: dict[str, list[Any]] = {}
    for text in texts:
        key, equals, listing = text.partition("=")
        name = key.strip().lstrip("-").replace("-", "_").lower()
        if not (equals and (items := split_list([listing]))):
            raise InputError(f"--grid {text!r} is not NAME=A,B. Write it as in --grid max_depth=4,6,8.")
        if name not in DECLARED:
            raise InputError(unknown_parameter(key.strip(), DECLARED))
        if name == "warm_start":
            raise InputError("`warm_start` cannot be in the grid, since every fold begins afresh. Remove it.")
        if name in _NOT_IN_A_GRID or not DECLARED[name].changes_model:
            raise InputError(f"`{name}` cannot be in the grid. Give it once, as {flag(name)}.")
        grid.setdefault(name, []).extend(
            DECLARED[name].checked(name, parsed(name, each.strip())) for each in items
        )
    if not grid:
        raise InputError("There is no grid. Give --grid max_depth=4,6,8, or a [tune.grid] table in --config.")
    return grid


def _print_ranking(ranked: list[dict[str, Any]], varied: list[str]) -> None:
    stopped = ["n_estimators"] * ("n_estimators" in ranked[0])
    rows = [
        [str(each["rank"]), *(str(each["parameters"][name]) for name in varied)]
        + [str(each[name]) for name in stopped]
        + [figure(own[name]) for own in each["scores"].values() for name in ("mean", "std")]
        for each in ranked[:_MOST_PRINTED]
    ]
    metrics = [title for name in ranked[0]["scores"] for title in (name, "std")]
    print_table(["rank", *varied, *["rounds"] * len(stopped), *metrics], rows, right=range(len(rows[0])))
    if len(ranked) > _MOST_PRINTED:
        print(f"... and {len(ranked) - _MOST_PRINTED:,} more, which --json lists")
