"""`disttree errors` and `disttree diff`."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disttree._io import Location, check_file_output, note
from disttree.algorithms.parameters import Parameters
from disttree.cli import options
from disttree.cli.config import is_shared
from disttree.cli.display import print_table, progress_display
from disttree.cli.messages import say
from disttree.cli.options import option
from disttree.cli.parameters import parsed
from disttree.cli.reading import Reading
from disttree.cli.roles import ignoring, without
from disttree.errors import InputError, counted, printable, redacted

if TYPE_CHECKING:
    from disttree.inspection.segments.measure import RowMeasure

_LOSS = (
    "log_loss, brier or error; squared_error, absolute_error, pinball_loss, huber_loss, or a deviance: "
    "poisson, gamma or tweedie. [default: the model's own]"
)
_CHANGE = "signed, absolute or class. [default: signed, or absolute among more than two classes]"
_LEAST_ROWS = "The fewest rows in a segment, or their least share. [default: 0.01]"
_TREE_FLAGS = (
    *("max_depth", "min_samples_leaf", "max_leaf_nodes", "min_impurity_decrease", "ccp_alpha"),
    *("max_bins", "max_categories", "memory_limit"),
)
_NAMED_CATEGORIES = 20  # in a printed rule, as `show` has it
_PERCENTAGES = ("share", "share_of_total", "error_rate", "changed")


def _unless_shared(context: typer.Context, parameter: typer.CallbackParam, value: Any) -> Any:
    return parameter.default if is_shared(context, parameter.name or "") else value


def _own(metavar: str, meaning: str) -> Any:
    """An option that `train` has too. At the top of a config file it shapes the model, and not this tree."""
    return option(metavar, meaning, callback=_unless_shared)


@dataclass
class SegmentJob:
    """What the two commands share. Each field but the first is an option."""

    reading: Reading
    data: options.Data
    weight: options.Weight = None
    features: Annotated[list[str] | None, _own("A,B", "Let rules test only these columns.")] = None
    ignore: options.Ignore = None
    categorical: options.Categorical = None
    max_depth: Annotated[str, _own("N", "The most tests in a rule. [default: 3]")] = "3"
    min_samples_leaf: Annotated[str, _own("N", _LEAST_ROWS)] = "0.01"
    max_leaf_nodes: Annotated[str | None, _own("N", "The most segments.")] = None
    min_impurity_decrease: Annotated[str | None, _own("X", "The least gain of a split.")] = None
    ccp_alpha: Annotated[str | None, _own("X|cv|cv-1se", "Prune at this price, or by folds.")] = None
    max_bins: Annotated[str | None, option("N", "The bins of each number, or none. [default: 255]")] = None
    max_categories: Annotated[str | None, option("N", "Rarer categories count as one. [default: 1024]")] = (
        None
    )
    memory_limit: Annotated[str | None, option("SIZE", "The memory for each process, such as 2GB.")] = None
    out: Annotated[str | None, option("TREE.json", "Write the tree as a model file.")] = None
    workers: options.Workers = None
    scheduler: options.Scheduler = None
    spark: options.Spark = None
    scratch: options.Scratch = None
    threads: options.Threads = None
    as_json: options.Json = False
    quiet: options.Quiet = False

    def run(self, measure: "RowMeasure", y: object, model_paths: list[str]) -> None:
        from disttree.export.segments import segments_report
        from disttree.model.file import save_model
        from disttree.training.segments import grow_segments

        parameters, out = self._parameters(), self.out
        if out is not None:
            _require_own_place(out, model_paths)
        cluster = options.cluster(self.workers, self.scheduler, self.spark, self.scratch)
        with cluster, progress_display(self.quiet) as progress:
            source = ignoring(self.reading.open(self.data), self.ignore, None)
            if out is not None:
                source.require_elsewhere(out)
            found = grow_segments(measure, (source, y, self.weight), (), parameters, progress)
        report = segments_report(found)
        if out is not None:
            save_model(found.tree, out)
            say(f"Wrote the tree to {out}")
            report["tree"] = redacted(out)
        note(**report)
        if self.as_json:
            print(json.dumps(report))
        else:
            _print(segments_report(found, _NAMED_CATEGORIES))

    def _parameters(self) -> Parameters:
        texts = {name: getattr(self, name) for name in _TREE_FLAGS}
        given = {name: parsed(name, text) for name, text in texts.items() if text is not None}
        given |= {name: without(getattr(self, name), self.ignore) for name in ("features", "categorical")}
        return Parameters("cart", True, n_jobs=self.threads, **given)


@options.with_options_of(SegmentJob)
def errors(
    job: SegmentJob,
    model: options.ModelPath,
    target: Annotated[str | None, typer.Option(metavar="COL", help="[default: the model's target]")] = None,
    loss: Annotated[str | None, _own("NAME", _LOSS)] = None,
    quantile: Annotated[float | None, option("Q", "Use the pinball loss at this quantile.")] = None,
    tweedie_power: Annotated[float | None, _own("P", "Use the Tweedie deviance at this power.")] = None,
    huber_delta: Annotated[float | None, option("D", "Use Huber's loss, linear past this error.")] = None,
) -> None:
    """List the segments of the data in which a model does worst."""
    from disttree.export.evaluation.subject import EvaluationSubject
    from disttree.inspection.held_out import own_target
    from disttree.inspection.segments.losses import RowLoss
    from disttree.model.file import load_model

    loaded = load_model(model)
    EvaluationSubject.of(loaded, None, quantile, tweedie_power, huber_delta)  # checks their ranges
    measure = RowLoss.of(loaded, loss, quantile, tweedie_power, huber_delta)
    job.run(measure, own_target(loaded, target or None, "Name its column with --target."), [model])


@options.with_options_of(SegmentJob)
def diff(
    job: SegmentJob,
    old: Annotated[str, typer.Argument(metavar="OLD", help="The model to compare with.")],
    model: Annotated[str, typer.Argument(metavar="NEW", help="The model whose changes are listed.")],
    change: Annotated[str | None, option("KIND", _CHANGE)] = None,
    of_class: Annotated[str | None, option("CLASS", "Compare the probability of this class.")] = None,
) -> None:
    """List the segments of the data in which two models disagree most."""
    from disttree.export.evaluation.subject import class_index
    from disttree.inspection.segments.changes import PredictionChange, pair_of
    from disttree.model.file import load_model

    pair = pair_of(load_model(old), load_model(model))
    index = None if of_class is None else class_index(pair.target, of_class, "--of-class")
    job.run(PredictionChange.of(pair, change, index), None, [old, model])


def _require_own_place(out: str, model_paths: list[str]) -> None:
    if out.lower().endswith((".html", ".htm", ".svg", ".dot", ".sql", ".onnx", ".csv", ".txt")):
        raise InputError(
            f"--out is {out}, but it takes a model file. End it in .json, and give that to `disttree export`."
        )
    check_file_output(out)
    if any(Location.of(out).holds(Location.of(path)) for path in model_paths):
        raise InputError(f"Writing the tree to {out} would replace a model of this run. Choose another file.")


def _print(report: dict[str, Any]) -> None:
    measure, segments = report["measure"], report["segments"]
    names = [name for name in segments[0] if name not in ("node", "rule", "overall")]
    everything = {"rule": "(all rows)", "rows": report["rows"], "share": 1.0, **report["overall"]}
    rows = [[*(_cell(name, each) for name in names), each["rule"]] for each in (*segments, everything)]
    titles = [measure if name == "mean" else name.removeprefix("mean_").replace("_", " ") for name in names]
    print_table([*titles, "rule"], rows, right=range(len(names)))
    notes = [f"Probabilities are of the class {report['of_class']}."] if "of_class" in report else []
    if measure == "log_loss" and (n_rows := report["zero_probability_rows"]):
        notes.append(
            f"The model gives the true class no chance in {counted(n_rows, 'row')}, which counts as a loss "
            "of 36 there. --loss brier gives such rows less weight."
        )
    print("".join(f"\n{printable(each)}" for each in notes), end="\n" if notes else "")


def _cell(name: str, segment: dict[str, Any]) -> str:
    if (value := segment.get(name)) is None:
        return ""
    if name == "rows":
        return f"{value:,}"
    if name in _PERCENTAGES:
        return f"{value:.1%}"
    return (
        f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.3g}" if name == "ratio" else f"{value:.4g}"
    )
