"""What `--require` takes, and which command a config file's test is for."""

import json
from pathlib import Path

import pytest

import disttree
from disttree.cli.requirements import Requirement, unmet
from disttree.errors import InputError
from tests.helpers import tables
from tests.helpers.command import output, refusal, run

VALUES = {
    "f1": 0.5,
    "against_f1": 0.625,
    "r2": 0.25,
    "against_r2": -2.0,
    "log_loss": 1.0,
    "against_auc": None,
}
EVALUATE = ("evaluate", "model.json", "data")


@pytest.mark.parametrize(
    ("text", "bound", "is_met"),
    [
        ("f1>=against_f1", 0.625, False),
        (" F1 >= against_f1 - 0.125 ", 0.5, True),
        ("f1>against_f1-1.25e-1", 0.5, False),
        ("r²<against_r²+2.5", 0.5, True),
        ("log-loss<=2*against_f1", 1.25, True),
        ("logloss <= against_f1 * 2 - .5", 0.75, False),
        ("f1>=against_roc_auc-1", None, False),
    ],
)
def test_a_bound_may_be_a_metric_with_a_margin(text, bound, is_met):
    result = Requirement.of(text, list(VALUES), "").checked(VALUES)
    assert (result["bound"], result["met"]) == (bound, is_met)
    assert ("and the bound is" in unmet([result])) != is_met


@pytest.mark.parametrize(
    "text", ["f1>=r2-f1", "f1>=2*r2*2", "f1>=r2-", "f1>=1-r2", "f1>=inf", "f1>=1%", "f1=1"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="--require"):
        Requirement.of(text, list(VALUES), "")


@pytest.fixture
def old(model):
    fitted = disttree.DecisionTreeClassifier(max_depth=1).fit(tables.class_table(), "label")
    fitted.save("old.json")
    return fitted


def test_the_challengers_gate(model, old):
    expected = model.evaluate("data", sample_weight="count", by="colour", against=old)
    command = (*EVALUATE, "--against", "old.json", "--weight", "count", "--by", "colour")
    tests = "f1>=against_f1,auc_difference_low>0,changed_share<0.9,auc<against_auc+0.5"
    report = json.loads(output(*command, "--require", tests, "--json"))
    assert [each["met"] for each in report["requirements"]] == [True] * 4
    assert report["against"]["fingerprint"] == old.fingerprint_
    for found, each in zip(
        [report, *report["by"]["groups"]], [expected, *expected.groups.values()], strict=True
    ):
        names = ("ks", "against_ks", "ks_difference", "ks_difference_low", "ks_difference_high")
        assert [found[name] for name in names] == list(each.comparison.loc["ks"])
        assert found["changed_share"] == each.changes["changed_share"]

    outcome = run(*command, "--require", "auc<=against_auc", "--out", "page.html")
    value, against, difference, low, high = expected.comparison.loc["auc"]
    assert outcome.code == 3
    assert f"auc<=against_auc (it is {value:.6g}, and the bound is {against:.6g})" in outcome.err
    line = f"auc {value:.4f} {against:.4f} {difference:+.4f} {low:+.4f} to {high:+.4f} better"
    assert line.split() in [each.split() for each in outcome.out.splitlines()]
    assert Path("page.html").read_text(encoding="utf-8") == expected.to_html()

    for arguments, words in [
        (("--require", "auc>=against_auc"), "'against_auc', which needs an old model. Add --against"),
        (("--require", "changed_share<0.1"), "Add --against"),
        (("--tolerance", "0.1"), "Add --against"),
        (("--against", "old.json", "--require", "auc>=agianst_auc"), "Did you mean 'against_auc'?"),
        (("--against", "old.json", "--require", "auc>=against_r2"), "names 'against_r2'"),
        (("--against", "absent.json"), "absent.json"),
    ]:
        assert words in refusal(*EVALUATE, *arguments)


@pytest.mark.usefixtures("old")
def test_each_command_takes_its_own_tests_from_a_config_file():
    commands = [
        EVALUATE,
        ("predict", "model.json", "data", "--out", "out.csv"),
        ("explain", "model.json", "data", "--out", "out.csv"),
        ("check", "data", "--model", "model.json"),
    ]
    for text, codes in [
        ('require = ["auc<against_auc-0.1", "psi<9"]', [3, 0, 0, 0]),
        ('require = "psi<0, auc>0"', [0, 0, 0, 3]),
        ('require = ["rows<9"]', [3, 0, 0, 0]),
        ('require = ["rows<9", "psi<9"]', [3, 0, 0, 0]),
        ('[explain]\nrequire = "rows<9"\n[check]\nrequire = "rows<9"', [0, 0, 3, 3]),
        ('require = ["pis<9"]', [2, 0, 0, 2]),
        ('require = ["auc>psi"]', [2, 0, 0, 2]),
        ('[evaluate]\nrequire = ["psi<9"]\n[check]\nrequire = ["auc>0"]', [2, 0, 0, 2]),
    ]:
        Path("job.toml").write_text(f'against = "old.json"\n{text}')
        assert [run(*command, "--config", "job.toml").code for command in commands] == codes, text
    assert "names 'psi'" in refusal(*EVALUATE, "--require", "psi<9")
