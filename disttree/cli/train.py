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
from disttree.cli.parameters import flag
from disttree.cli.trained import facts_of, figure, lines_of, scores_of
from disttree.errors import InputError, counted

if TYPE_CHECKING:
    from disttree.dataset.folds.cutting import FoldScheme
    from disttree.sources import FileSource
    from disttree.training.fit import Fit, Labelled


@with_job_options
def train(
    job: Job,
    validate: Annotated[list[str] | None, option("DATA", "CART, boosting: keep what does best here.")] = None,
    validate_where: Annotated[
        str | None, option("EXPR", 'Validate on these rows, such as "month = 12", and train on the rest.')
    ] = None,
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
    validating = _validating_option(validate, validate_where)
    settings = job.settings(stops_early=validating is not None)
    _require_a_use(job, validating, cv is not None)
    scheme, folds = None if cv is None else job.folds(cv), None
    with job.tracking.running():
        with job.started() as progress:
            source, held = _opened(job, validate, validate_where)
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
            evaluation = job.tracking.evaluation(fit.model, held, job.threads)
        tracked = job.tracking.record(job.save(fit.model), evaluation, folds["scores"] if folds else {})
    note(**(facts := facts_of(fit, job) | ({"cross_validation": folds} if folds else {}) | tracked))
    if folds and not job.as_json:
        _print_folds(folds)
    print(json.dumps(facts) if job.as_json else lines_of(fit, job, tracked))


def _validating_option(validate: list[str] | None, validate_where: str | None) -> str | None:
    if validate and validate_where is not None:
        raise InputError(
            "--validate reads other data, and --validate-where holds out some of this. Give only one of them."
        )
    return "validate" if validate else None if validate_where is None else "validate_where"


def _opened(
    job: Job, validate: list[str] | None, validate_where: str | None
) -> tuple["FileSource", "Labelled | None"]:
    """The training rows, and any validation rows."""
    if validate_where is not None:
        source, validation = job.split(validate_where)
        return source, (validation, job.target, job.weight)
    source = job.source()
    if not validate:
        return source, None
    validation = job.reading.of_other_data().open(validate)
    validation.require_elsewhere(job.out)
    validation.require([job.target], "the target, in the --validate data")
    weight = job.weight if job.weight and validation.holders([job.weight]) else None
    return source, (validation, job.target, weight)


def _require_a_use(job: Job, validating: str | None, has_folds: bool) -> None:
    ancestor = family_of(job.algorithm)[-1]
    if validating and ancestor not in ("cart", *BOOSTERS):
        raise job.inapplicable(validating)
    if validating and has_folds:
        raise InputError(f"{flag(validating)} and --cv are two ways to hold rows out. Give only one of them.")
    if validating == "validate_where" and (job.flags or {}).get("validation_fraction") is not None:
        raise InputError(
            "--validate-where and --validation-fraction are two ways to hold rows out. Give only one of them."
        )
    if (job.groups or job.order_by) and not has_folds:
        raise InputError("--groups and --order-by say how to make folds. Add --cv, or leave them out.")
    if job.metrics and not has_folds and not (validating and ancestor == "cart"):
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
