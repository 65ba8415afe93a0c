"""`disttree evaluate`."""

import json
import operator
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from disttree.cli import options
from disttree.cli.display import print_table, progress_display
from disttree.cli.messages import NotMetError
from disttree.cli.shared import Reading
from disttree.errors import InputError, listed
from disttree.journal import note

if TYPE_CHECKING:
    from disttree.jit import Array
    from disttree.model.schema import Target

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_REQUIREMENT = re.compile(r"\s*(\w[\w -]*?)\s*(>=|<=|>|<)\s*(-?(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?|[a-z_]+)\s*")
_ALIASES = {"logloss": "log_loss", "roc_auc": "auc", "r²": "r2"}
_MOST_PRINTED_CLASSES = 20


class _Requirement(NamedTuple):
    metric: str
    comparison: str
    bound: str  # a number, or another metric

    @staticmethod
    def of(text: str, known: Sequence[str]) -> "_Requirement":
        if not (match := _REQUIREMENT.fullmatch(text.lower())):
            raise InputError(f"--require is {text!r}. Write it like 'accuracy>=0.8', with the quotes.")
        metric = _ALIASES.get(match[1], re.sub("[ -]", "_", match[1]))
        for name in (metric, *re.findall("^[a-z_]+", match[3])):
            if name not in known:
                raise InputError(f"--require names {name!r}. For this model, choose from {listed(known)}.")
        return _Requirement(metric, match[2], match[3])

    def judged(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        value, bound = (
            metrics[self.metric],
            metrics[self.bound] if self.bound in metrics else float(self.bound),
        )
        is_met = None not in (value, bound) and _COMPARISONS[self.comparison](value, bound)
        return {"require": "".join(self), "value": value, "met": is_met}


def evaluate(
    reading: Reading,
    model: options.ModelPath,
    data: options.Data,
    target: Annotated[str | None, typer.Option(metavar="COL", help="[default: the model's target]")] = None,
    weight: options.Weight = None,
    require: Annotated[
        list[str] | None, typer.Option(metavar="TEST", help="Exit with 3 unless, say, 'accuracy>=0.8'.")
    ] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Score a model on data that has the target."""
    from disttree.jobs import evaluation
    from disttree.jobs.metrics import CLASS_METRICS, NUMBER_METRICS
    from disttree.model.file import load_model

    loaded = load_model(model)
    known = (*(CLASS_METRICS if loaded.is_classifier else NUMBER_METRICS), "rows")
    requirements = [_Requirement.of(text, known) for text in options.split_list(require)]
    if require and not requirements:
        raise InputError("--require is empty, so it would pass any model. Write it like 'accuracy>=0.8'.")
    target = target or loaded.target.name
    if target is None:
        raise InputError("The model was trained on a target without a name. Name its column with --target.")
    with options.cluster(workers, scheduler), progress_display(quiet) as progress:
        result = evaluation.evaluate(loaded, reading(data), target, weight, threads, progress)
    report: dict[str, Any] = {"rows": result.rows, **result.metrics}
    verdicts = [each.judged(report) for each in requirements]
    report |= {"rows_left_out": result.left_out, "unseen_categories": result.unseen}
    report |= (
        {} if result.confusion is None else {"confusion_matrix": _matrix(result.confusion, loaded.target)}
    )
    note(**(report := report | ({"requirements": verdicts} if verdicts else {})))
    if as_json:
        print(json.dumps(report))
    else:
        _print(report, known[:-1], ".4f" if loaded.is_classifier else ".6g")
    if failed := [
        f"{each['require']} (it is {_shown(each['value'], '.6g')})" for each in verdicts if not each["met"]
    ]:
        raise NotMetError(f"The model does not meet {', '.join(failed)}.")


def _matrix(confusion: "Array", target: "Target") -> dict[str, Any]:
    """A row for each true class, and one more if the data has classes that the model lacks."""
    classes = [name.removeprefix("probability_") for name in target.probability_names]
    counts = confusion if confusion[-1].any() else confusion[:-1]
    is_whole = (counts % 1 == 0).all() and counts.max() < 2**53
    return {"classes": classes, "counts": (counts.astype(int) if is_whole else counts).tolist()}


def _shown(value: float | None, form: str) -> str:
    return "undefined" if value is None else format(value, form)


def _print(report: Mapping[str, Any], metrics: Sequence[str], form: str) -> None:
    print(f"{'rows':<19}{report['rows']:,}")
    for name in metrics:
        print(f"{name.replace('_', ' '):<19}{_shown(report[name], form)}")
    if (matrix := report.get("confusion_matrix")) and len(matrix["classes"]) <= _MOST_PRINTED_CLASSES:
        rows = zip([*matrix["classes"], "(other)"], matrix["counts"], strict=False)
        print()
        print_table(
            ["true \\ predicted", *matrix["classes"]],
            [[name, *(f"{count:,.12g}" for count in counts)] for name, counts in rows],
            right=range(1, len(matrix["classes"]) + 1),
        )
