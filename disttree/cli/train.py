"""`disttree train`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from disttree._io import note
from disttree._io.progress import EnsembleProgress
from disttree.algorithms import BOOSTERS
from disttree.algorithms.parameters import Parameters, family_of
from disttree.cli.display import print_table
from disttree.cli.job import Job, with_job_options
from disttree.cli.options import option
from disttree.cli.trained import facts_of, figure, lines_of, scores_of
from disttree.errors import InputError, counted

if TYPE_CHECKING:
    from disttree.dataset.folds.cutting import FoldScheme
    from disttree.sources import FileSource
    from disttree.training.fit import Fit


@with_job_options
def train(
    job: Job,
    validate: Annotated[list[str] | None, option("DATA", "CART, boosting: keep what does best here.")] = None,
    cv: Annotated[str | None, option("N|COL", "First score N folds, or those in a column.")] = None,
    continue_from: Annotated[
        str | None, option("MODEL", "Add trees to this ensemble, until it has --n-estimators in all.")
    ] = None,
) -> None:
    """Train a tree, a forest or boosted trees, and save the model."""
    from disttree.training.fit import train as train_model

    if continue_from is not None and cv is not None:
        raise InputError("The model of --continue-from may have seen the rows of any fold. Leave out --cv.")
    earlier = None if continue_from is None else job.continue_from(continue_from)
    settings = job.settings(stops_early=bool(validate))
    _require_a_use(job, bool(validate), cv is not None)
    scheme, folds = None if cv is None else job.folds(cv), None
    with job.opened() as (source, progress):
        held = None
        if validate:
            validation = job.reading.of_other_data().open(validate)
            validation.require_elsewhere(job.out)
            validation.require([job.target], "the target, in the --validate data")
            held = (
                validation,
                job.target,
                job.weight if job.weight and validation.holders([job.weight]) else None,
            )
        parameters = job.parameters(source, settings)
        if scheme is None:
            fit = train_model(
                source,
                job.target,
                job.weight,
                parameters,
                progress,
                held,
                scoring=job.metrics or None,
                offset=job.offset,
                earlier=earlier,
            )
        else:
            fit, folds = _after_folds(job, source, parameters, scheme, progress)
    job.save(fit.model)
    note(**(facts := facts_of(fit, job) | ({"cross_validation": folds} if folds else {})))
    if folds and not job.as_json:
        _print_folds(folds)
    print(json.dumps(facts) if job.as_json else lines_of(fit, job))


def _require_a_use(job: Job, validates: bool, has_folds: bool) -> None:
    ancestor = family_of(job.algorithm)[-1]
    if validates and ancestor not in ("cart", *BOOSTERS):
        raise job.inapplicable("validate")
    if validates and has_folds:
        raise InputError("--validate and --cv are two ways to hold rows out. Give only one of them.")
    if (job.groups or job.order_by) and not has_folds:
        raise InputError("--groups and --order-by say how to make folds. Add --cv, or leave them out.")
    if job.metrics and not has_folds and not (validates and ancestor == "cart"):
        raise InputError("--scoring is for --cv, or for a tree with --validate. Add one, or leave it out.")


def _after_folds(
    job: Job, source: "FileSource", parameters: Parameters, scheme: "FoldScheme", progress: EnsembleProgress
) -> tuple["Fit", dict[str, Any]]:
    from disttree.inspection.scoring import scorers_for
    from disttree.training.dataset import kept_data
    from disttree.training.tuning.search import CrossValidation

    usual = ["rmse", "r2"] if parameters.is_regression else ["accuracy", "auc", "log_loss"]
    scorers = scorers_for(job.metrics or usual, not parameters.is_regression)
    with kept_data(source, job.target, job.weight, job.offset) as data:
        folds = CrossValidation(data, [parameters], scheme, scorers, progress)
        scores = {name: scores_of(ranking, 0) for name, ranking in folds.run().items()}
        fit, settled = folds.refit(0)
    training_rows, test_rows = map(list, zip(*folds.parts, strict=True))
    stopped = {"n_estimators": settled["n_estimators"]} if settled else {}
    return fit, {"training_rows": training_rows, "test_rows": test_rows, "scores": scores, **stopped}


def _print_folds(folds: dict[str, Any]) -> None:
    scores = folds["scores"].values()
    rows = [
        [str(at + 1), f"{n_trained:,}", f"{n_tested:,}", *(figure(each["folds"][at]) for each in scores)]
        for at, (n_trained, n_tested) in enumerate(
            zip(folds["training_rows"], folds["test_rows"], strict=True)
        )
    ]
    rows += [[name, "", "", *(figure(each[name]) for each in scores)] for name in ("mean", "std")]
    print_table(["fold", "trained on", "tested on", *folds["scores"]], rows, right=range(1, len(rows[0])))
    if "n_estimators" in folds:
        print(f"The folds' mean loss stopped falling after {counted(folds['n_estimators'], 'round')}.")
