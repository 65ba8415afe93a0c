"""`disttree importance` and `disttree dependence`."""

import csv
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from disttree._io import check_file_output, note
from disttree.cli import options
from disttree.cli.display import print_table, progress_display
from disttree.cli.messages import say
from disttree.cli.options import option
from disttree.cli.reading import Reading
from disttree.errors import InputError, printable, redacted

if TYPE_CHECKING:
    from disttree.export.effects.plotted import PlottedResult

_VALUES = "Use these values of a feature, as in age=20,40,60. An empty one is missing. May be repeated."
_RESOLUTION = "The most values of each feature. [default: 50, or 20 for two]"


def _only_plots(path: str | None) -> str | None:
    if path is None or Path(path).suffix.lower() in (".html", ".htm", ".svg"):
        return path
    raise InputError(
        f"--out is {path}, but it takes a plot. End it in .html or .svg, or use --json for JSON."
    )


Out = Annotated[str | None, option("FILE", "Write the plot: .html or .svg.", callback=_only_plots)]


def importance(
    reading: Reading,
    model: options.ModelPath,
    data: options.Data,
    target: Annotated[str | None, typer.Option(metavar="COL", help="[default: the model's target]")] = None,
    weight: options.Weight = None,
    of: Annotated[list[str] | None, option("A,B", "Measure only these features.")] = None,
    scoring: Annotated[list[str] | None, option("A,B", "The metrics. [default: accuracy, or r2]")] = None,
    n_repeats: Annotated[int, typer.Option(metavar="N", help="Draw each feature this many times.")] = 5,
    random_state: Annotated[int, typer.Option(metavar="N", help="The seed of the draws.")] = 0,
    out: Out = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    spark: options.Spark = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Measure how much worse a model scores when each feature is shuffled."""
    from disttree.export.effects.importance import PermutationImportance
    from disttree.inspection.effects.permutation import permuted_scores
    from disttree.inspection.held_out import own_target
    from disttree.inspection.scoring import scorers_for
    from disttree.model.file import load_model

    loaded, features = load_model(model), None if of is None else options.split_list(of)
    y = own_target(loaded, target or None, "Name its column with --target.")
    scorers = scorers_for(options.split_list(scoring) or None, loaded.is_classifier)
    if out is not None:
        check_file_output(out)
    with options.cluster(workers, scheduler, spark), progress_display(quiet) as progress:
        labelled = (reading.open(data), y, weight)
        found = permuted_scores(
            loaded, labelled, scorers, features, n_repeats, random_state, threads, progress
        )
    results = [PermutationImportance(loaded.fingerprint, each) for each in found.values()]
    note(**(report := {"rows": results[0].rows, "importances": [each._as_json() for each in results]}))
    _write(results[0], out)
    if as_json:
        print(json.dumps(report))
        return
    for index, result in enumerate(results):
        rows = [[name, f"{mean:.4g}", f"{std:.2g}"] for name, mean, std in result.table.itertuples()]
        print(end="\n" if index else "")
        print_table(["feature", result._measure, "std"], rows, right=[1, 2])
        print(f"\n{'; '.join(result._facts())}")


def dependence(
    reading: Reading,
    model: options.ModelPath,
    data: options.Data,
    on: Annotated[list[str], option("A,B", "One feature, or two.")],
    weight: options.Weight = None,
    grid_resolution: Annotated[int | None, option("N", _RESOLUTION)] = None,
    values: Annotated[list[str] | None, option("NAME=A,B", _VALUES)] = None,
    raw_score: Annotated[bool, typer.Option("--raw-score", help="Average boosting's raw score.")] = False,
    of_class: Annotated[str | None, option("CLASS", "Keep one class. [default: the second of two]")] = None,
    out: Out = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    spark: options.Spark = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Average a model's predictions with a feature, or two, set to each of its values."""
    from disttree.export.effects.dependence import PartialDependence
    from disttree.export.evaluation.subject import class_index
    from disttree.inspection.effects.dependence import mean_answers
    from disttree.model.file import load_model

    loaded, features = load_model(model), options.split_list(on)
    index = None if of_class is None else class_index(loaded.target, of_class, "--of-class")
    given = dict(_named_values(text, features) for text in values or ())
    asked = (weight, grid_resolution, given, "decision_function" if raw_score else "auto")
    if out is not None:
        check_file_output(out)
    with options.cluster(workers, scheduler, spark), progress_display(quiet) as progress:
        found = mean_answers(loaded, reading.open(data), features, *asked, threads, progress)
    result = PartialDependence(loaded.target, loaded.fingerprint, found, index)
    note(**(report := result._as_json()))
    _write(result, out)
    if as_json:
        print(json.dumps(report))
        return
    table = result.table
    numbers = ([f"{each:.6g}" for each in row] for row in table.to_numpy().tolist())
    rows = [[*words, *own] for words, own in zip(result._row_words, numbers, strict=True)]
    print_table([*features, *table.columns], rows, right=range(len(features), len(rows[0])))
    print(f"\n{printable('; '.join(result._facts()))}")


def _named_values(text: str, features: list[str]) -> tuple[str, list[str | None]]:
    """A name may hold `=` too, so it is told by the features' own."""
    if not (names := [name for name in features if text.startswith(f"{name}=")]):
        raise InputError(f"--values is {text!r}. Start it with a feature of --on, as in NAME=1,2,3.")
    name = max(names, key=len)
    (items,) = csv.reader([" ".join(text[len(name) + 1 :].splitlines())], skipinitialspace=True)
    return name, [item or None for item in items]


def _write(result: "PlottedResult", out: str | None) -> None:
    if out is not None:
        (result.to_svg if out.lower().endswith(".svg") else result.to_html)(out)
        say(f"Wrote the plot to {redacted(out)}")
