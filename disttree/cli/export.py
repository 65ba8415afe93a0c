"""`disttree export`."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disttree._io import Location, check_file_output, replacing_file
from disttree.cli import options
from disttree.cli.display import progress_display
from disttree.cli.messages import say
from disttree.cli.options import option
from disttree.cli.reading import Reading
from disttree.errors import InputError, printable

if TYPE_CHECKING:
    from disttree.export.evaluation.result import Evaluation
    from disttree.model import Fitted, Model


class Format(StrEnum):
    TEXT = "text"
    DOT = "dot"
    SVG = "svg"
    HTML = "html"
    RULES = "rules"
    SQL = "sql"
    ONNX = "onnx"


SqlName = StrEnum("SqlName", ["duckdb", "postgresql", "sqlite", "spark"])
Output = StrEnum("Output", ["prediction", "probabilities", "leaf"])


_BY_SUFFIX = {
    ".txt": Format.TEXT,
    ".dot": Format.DOT,
    ".gv": Format.DOT,
    ".svg": Format.SVG,
    ".html": Format.HTML,
    ".htm": Format.HTML,
    ".csv": Format.RULES,
    ".sql": Format.SQL,
    ".onnx": Format.ONNX,
}
_APPLIES_TO = {
    "max_depth": (Format.TEXT, Format.DOT, Format.SVG, Format.HTML),
    "max_nodes": (Format.DOT, Format.SVG, Format.HTML),
    "tree": (Format.TEXT, Format.DOT, Format.SVG, Format.RULES),
    "max_categories": (Format.TEXT, Format.DOT, Format.SVG, Format.HTML, Format.RULES),
    "held_out": (Format.RULES, Format.HTML),
    "positive": (Format.HTML,),
    "by": (Format.HTML,),
    "dialect": (Format.SQL, Format.HTML),
    "output": (Format.SQL,),
}


def export(
    reading: Reading,
    model: options.ModelPath,
    form: Annotated[Format | None, typer.Option("--format", help="[default: by the suffix of --out]")] = None,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="[default: standard output]")] = None,
    max_depth: Annotated[int | None, typer.Option(min=0, metavar="N", help="Stop at this depth.")] = None,
    max_nodes: Annotated[int | None, typer.Option(min=1, metavar="N", help="Draw at most N nodes.")] = None,
    max_categories: Annotated[int | None, option("N", "Name this many in a test.", min=1)] = None,
    tree: Annotated[int | None, typer.Option(min=0, metavar="N", help="This tree of an ensemble.")] = None,
    dialect: Annotated[SqlName | None, typer.Option(help="The engine of the SQL. [default: duckdb]")] = None,
    output: Annotated[Output | None, typer.Option(help="SQL: what it gives. [default: prediction]")] = None,
    held_out: Annotated[
        list[str] | None, option("DATA", "Test the rules, or a report's model, on this.")
    ] = None,
    target: Annotated[str | None, option("COL", "Of --held-out. [default: the model's target]")] = None,
    weight: Annotated[str | None, option("COL", "The column of row weights in --held-out.")] = None,
    positive: Annotated[str | None, option("CLASS", "HTML: the positive class of --held-out.")] = None,
    by: Annotated[str | None, option("COL", "HTML: also score --held-out by this column.")] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    spark: options.Spark = None,
    threads: options.Threads = None,
    quiet: options.Quiet = False,
) -> None:
    """Write a model as text, a picture, a report, rules, SQL or ONNX."""
    from disttree.model.file import load_model

    form = form or _format_of(out)
    limits = {"max_depth": max_depth, "max_nodes": max_nodes, "max_categories": max_categories, "tree": tree}
    given = {**limits, "dialect": dialect and dialect.value, "output": output and output.value}
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    of_rows = {"held_out": held_out or None, "positive": positive, "by": by}
    _check_settings(form, settings | {name: value for name, value in of_rows.items() if value is not None})
    if not held_out and (positive, by) != (None, None):
        raise InputError("--positive and --by are for the data to evaluate on. Add --held-out DATA.")
    _check_destination(model, form, out, held_out or [])

    loaded = load_model(model)
    if held_out:
        from disttree.export.summary import picked_tree
        from disttree.inspection.held_out import own_target
        from disttree.inspection.rule_support import support_of_rules

        picked = picked_tree(loaded, tree) if form is Format.RULES else None
        y = own_target(loaded, target, "Name its column with --target.")
        with options.cluster(workers, scheduler, spark), progress_display(quiet) as progress:
            rows = (reading.open(held_out), y, weight, threads, progress)
            if picked is None:
                settings["evaluation"] = _evaluation(loaded, rows, positive, by)
            else:
                settings["held_out"] = support_of_rules(picked, *rows)
    content = _render(loaded, form, settings)
    if out is None:
        _print(content)
        return
    with replacing_file(out) as staging:
        staging.write_bytes(content)
    say(f"Wrote {form} to {out}")


def _evaluation(model: "Fitted", rows: tuple[Any, ...], positive: str | None, by: str | None) -> "Evaluation":
    from disttree.export.evaluation.result import Evaluation
    from disttree.export.evaluation.subject import EvaluationSubject
    from disttree.inspection.evaluation import evaluate

    subject = EvaluationSubject.of(model, positive, None)
    return Evaluation(subject, evaluate(model, *rows, by=by, positive=subject.positive))


def _format_of(out: str | None) -> Format:
    if form := _BY_SUFFIX.get(Path(out or "").suffix.lower()):
        return form
    raise InputError(
        f"No format is given. Add --format {'|'.join(Format)}, or an --out that ends in one of "
        f"{', '.join(_BY_SUFFIX)}."
    )


def _check_settings(form: Format, settings: dict[str, Any]) -> None:
    for name in settings:
        if form not in _APPLIES_TO[name]:
            raise InputError(
                f"--{name.replace('_', '-')} does not apply to {form}, only to "
                f"{', '.join(_APPLIES_TO[name])}. Leave it out."
            )


def _check_destination(model: str, form: Format, out: str | None, held_out: list[str]) -> None:
    if out is None:
        if form is Format.ONNX:
            raise InputError("ONNX is binary, so it does not go to standard output. Add --out FILE.")
        return
    check_file_output(out)
    for what, path in [("the model", model), *(("the held-out data", each) for each in held_out)]:
        if Location.of(out).holds(Location.of(path)):
            raise InputError(f"Writing to {out} would replace {what}. Choose another place for --out.")


def _render(model: "Fitted", form: Format, settings: dict[str, Any]) -> bytes:
    from disttree.export.summary import picked_tree

    number = settings.pop("tree", None)
    match form:
        case Format.TEXT:
            from disttree.export.text import text_lines

            tree = picked_tree(model, number)
            lines = text_lines(tree, settings.get("max_depth"), settings.get("max_categories", 20))
            return "".join(f"{line}\n" for line in lines).encode()
        case Format.DOT:
            from disttree.export.pictures.dot import to_dot

            return to_dot(picked_tree(model, number), **settings).encode()
        case Format.SVG:
            from disttree.export.pictures.svg import to_svg

            return to_svg(picked_tree(model, number), **settings).encode()
        case Format.HTML:
            from disttree.export.report.document import to_html

            return to_html(model, **settings).encode()
        case Format.RULES:
            return _rules_csv(picked_tree(model, number), settings).encode()
        case Format.SQL:
            from disttree.export.sql import to_sql

            return f"{to_sql(model, **settings)}\n".encode()
        case Format.ONNX:
            from disttree.export.onnx import to_onnx

            return bytes(to_onnx(model).SerializeToString())


def _rules_csv(model: "Model", settings: dict[str, Any]) -> str:
    """Text that a terminal or a spreadsheet would act on is made harmless."""
    import pyarrow as pa

    from disttree.export.rules import to_rules
    from disttree.inference.writing import without_formulas

    table = to_rules(model, **settings)
    for name in ("rule", "prediction") if model.target.kind == "string" else ("rule",):
        table[name] = without_formulas(pa.array(map(printable, table[name]), pa.string())).to_pylist()
    return str(table.to_csv(index=False, lineterminator="\n"))


def _print(content: bytes) -> None:
    """In UTF-8 whatever the locale, since that is what the readers of these formats assume."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    text = content.decode()
    if sys.stdout.isatty():  # SQL must spell a name as it is, even one that holds an escape sequence
        text = "\n".join(map(printable, text.split("\n")))
    sys.stdout.write(text)
