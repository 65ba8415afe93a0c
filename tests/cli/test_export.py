"""`disttree export`."""

import csv
import io
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from disttree import ID3Classifier
from tests.helpers import tables, trees
from tests.helpers.command import output, refusal


@pytest.fixture
def path(tmp_path):
    trees.fitted("cart").save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize(
    ("form", "suffix"), [("text", "txt"), ("dot", "gv"), ("svg", "SVG"), ("html", "html")]
)
def test_a_format_is_named_or_follows_the_suffix(path, form, suffix):
    method, out = getattr(trees.fitted("cart"), f"to_{form}"), path.with_name(f"tree.{suffix}")
    assert output("export", path, "--format", form).strip() == method().strip()
    assert output("export", path, "--out", out, "--max-depth", 1, "--max-categories", 1) == ""
    assert out.read_text("utf-8").strip() == method(max_depth=1, max_categories=1).strip()


def test_rules_are_csv(path):
    read = pd.read_csv(io.StringIO(output("export", path, "--format", "rules")))
    read["rule"] = read["rule"].str.removeprefix("'")  # which guards a leading minus from spreadsheets
    pd.testing.assert_frame_equal(read, trees.fitted("cart").to_rules(), check_dtype=False)


def test_rules_hold_no_formulas_or_escapes(path):
    ID3Classifier().fit(pa.table({"=x": ["a", "b"], "y": ["@sum", "\x1b[2J"]}), "y").save(path)
    rows = list(csv.reader(io.StringIO(output("export", path, "--format", "rules"))))
    assert [row[1:3] for row in rows[1:]] == [["'=x is a", "'@sum"], ["'=x is b", "\\x1b[2J"]]


def test_standard_output_is_utf8_in_any_locale(path, monkeypatch):
    trees.fitted("variance").save(path)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [sys.executable, "-m", "disttree", "export", path, "--format", "svg", "--max-nodes", "3"]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.decode()
    assert "±" in printed
    assert printed == trees.fitted("variance").to_svg(max_nodes=3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "No format is given"),
        (("--out", "tree.png"), "No format is given"),
        (("--format", "onnx"), "Add --out FILE"),
        (("--format", "svg", "--dialect", "sqlite"), "--dialect does not apply to svg, only to sql"),
        (("--format", "rules", "--output", "leaf"), "--output does not apply"),
        (("--format", "sql", "--max-depth", 0), "--max-depth does not apply"),
        (("--format", "text", "--max-nodes", 5), "--max-nodes does not apply"),
        (("--format", "html", "--by", "colour"), "Add --held-out DATA"),
        (("--format", "svg", "--out", "."), "it is a folder"),
        (("--format", "svg", "--out", "model.json"), "would replace the model"),
        (("--out", "link.svg"), "would replace the model"),
    ],
)
def test_refusals(path, monkeypatch, arguments, message):
    monkeypatch.chdir(path.parent)
    path.with_name("link.svg").symlink_to(path)
    before = path.read_bytes()
    assert message in refusal("export", path, *arguments)
    assert path.read_bytes() == before


def test_a_failed_export_leaves_the_old_file(path):
    out = path.with_name("tree.svg")
    out.write_text("old")
    path.write_text("{")
    assert "damaged" in refusal("export", path, "--out", out)
    assert out.read_text() == "old"


def test_a_report_is_evaluated_on_held_out_data(path):
    model, data = trees.fitted("cart"), path.with_name("rows.parquet")
    pq.write_table(
        tables.class_table(200, seed=1).rename_columns(["size", "count", "colour", "when", "y"]), data
    )
    flags = ("--held-out", data, "--target", "y", "--weight", "count", "--dialect", "sqlite")
    flags += ("--positive", "mid", "--by", "colour")
    expected = model.to_html(
        evaluation=model.evaluate(data, "y", "count", "colour", pos_label="mid"), dialect="sqlite"
    )
    assert output("export", path, "--format", "html", *flags) == expected != model.to_html(dialect="sqlite")
