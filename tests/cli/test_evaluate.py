"""`evaluate` and `export --held-out` print what the estimators' methods give."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers.command import output, refusal, run

EVALUATE = ("evaluate", "model.json", "data")


def test_groups_thresholds_curves_and_the_page(model):
    expected = model.evaluate("data", sample_weight="count", by="colour", pos_label="high")
    command = (*EVALUATE, "--weight", "count", "--by", "colour", "--positive", "high", "--curves")
    report = json.loads(output(*command, "--costs", "1,5", "--json"))
    assert {name: report[name] for name in expected.metrics} == expected.metrics
    assert report["lift"] == expected.lift().to_dict("records")
    for group, (value, each) in zip(report["by"]["groups"], expected.groups.items(), strict=True):
        assert (group["value"], group["f1_macro"]) == (value, each.metrics["f1_macro"])
        assert group["best_threshold"] == each.best_threshold(costs=(1, 5))
    outcome = run(*command, "--threshold-for", "f1", "--out", "page.html", "--require", "brier<0,ks>0")
    assert outcome.code == 3
    for words in ("balanced accuracy", "(missing)", "decile", repr(expected.best_threshold()["threshold"])):
        assert words in outcome.out
    assert Path("page.html").read_text(encoding="utf-8") == expected.to_html()


@pytest.mark.parametrize("out", ["model.json", "tree.html"])
def test_a_config_files_out_is_not_written_over(model, out):
    Path("tree.html").write_text("exported")
    before = Path(out).read_bytes()
    Path("job.toml").write_text(f'out = "{out}"')
    assert len(json.loads(output(*EVALUATE, "--config", "job.toml", "--curves", "--json"))["lift"]) == 30
    assert Path(out).read_bytes() == before


def test_rules_on_held_out_data(model):
    text = output("export", "model.json", "--format", "rules", "--held-out", "data", "--where", "count > 5")
    rules, frame = pd.read_csv(io.StringIO(text)), pd.read_parquet("data").query("count > 5")
    pd.testing.assert_frame_equal(rules.iloc[:, 3:], model.to_rules(frame).iloc[:, 3:])


@pytest.mark.usefixtures("model")
def test_refusals():
    for arguments, words in [
        ((*EVALUATE, "--out", "model.json"), ".html"),
        ((*EVALUATE, "--threshold-for", "f1"), "--positive"),
        ((*EVALUATE, "--positive", "low", "--costs", "1"), "such as 1,5"),
        ((*EVALUATE, "--quantile", "0.9"), "predicts classes"),
        ((*EVALUATE, "--by", "when"), "distinct values"),
        (("export", "model.json", "--format", "svg", "--held-out", "data"), "only to rules"),
        (("export", "model.json", "--out", "new.csv", "--held-out", "new.csv"), "replace the held-out data"),
    ]:
        assert words in refusal(*arguments)
