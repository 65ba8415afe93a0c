"""A killed fit resumes and gives the same tree; a checkpoint of other data or parameters is never used."""

import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sklearn.base import clone

from disttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    DisttreeWarning,
    ID3Classifier,
)
from disttree._native.tuning import tuned
from disttree.algorithms.parameters import DECLARED
from disttree.ensembles import state as grove
from disttree.training import checkpoint
from tests import SAVED
from tests.helpers import tables
from tests.helpers.command import output
from tests.helpers.faults import interrupt
from tests.helpers.golden import SAVED_CASES, golden_table

TABLE = tables.class_table()


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(min_impurity_decrease=2e-4, class_weight="balanced"),
        DecisionTreeClassifier(max_leaf_nodes=12, max_bins=None),
        DecisionTreeRegressor(max_depth=7, ccp_alpha=1e-3),
        DecisionTreeRegressor("mae", max_depth=4),
        DecisionTreeRegressor(
            max_depth=6, max_features=2, monotonic_cst={"size": 1}, min_weight_fraction_leaf=0.02
        ),
        ID3Classifier(max_depth=5),
        C45Classifier(max_depth=5),
    ],
    ids=repr,
)
def test_every_saved_state_resumes_to_the_same_tree(model, tmp_path):
    table, target = (
        (tables.number_table(600), "amount")
        if isinstance(model, DecisionTreeRegressor)
        else (TABLE[:600], "label")
    )
    expected, n_saves, levels = clone(model).fit(table, target).fingerprint_, 0, []
    while True:
        model.set_params(checkpoint=tmp_path / str(n_saves := n_saves + 1))
        with tuned(hand_off_rows=60, exchange_values=240):
            if not interrupt(model, table, target, n_saves):
                break
        with tuned(hand_off_rows=(0, 25, 4096)[n_saves % 3]):  # as on another cluster
            assert model.fit(tables.shuffled(table, n_saves), target).fingerprint_ == expected
        levels.append(model.report_["resumed_after_level"])
        assert not {f"level {n + 1}" for n in range(levels[-1])} & {
            each["name"] for each in model.report_["passes"]
        }
    assert levels[:3] == [1, 2, 3]


def test_sigkill_at_any_moment(tmp_path, cluster):
    data = tables.write_parts(tables.class_table(60_000), tmp_path / "data", 4)
    flags = ["--target", "label", "--exact", "--max-depth", "14", "--out", tmp_path / "model.json", "--json"]
    expected = json.loads(output("train", data, *flags))["fingerprint"]
    flags += ["--checkpoint", tmp_path / "state"]
    for stage in ("encode", "level 3", "level 6"):
        with subprocess.Popen(
            [sys.executable, "-m", "disttree", "train", data, *flags], stderr=subprocess.PIPE, text=True
        ) as job:
            assert any(line.startswith((stage, "subtrees")) for line in job.stderr)
            job.kill()
    (tmp_path / "state/.checkpoint.npz.0123abcd.tmp").write_bytes(b"half a file")
    output("train", data, *flags, "--scheduler", cluster.scheduler_address, "--report", tmp_path / "run.json")
    report = json.loads((tmp_path / "run.json").read_text())
    assert (report["fingerprint"], report["resumed_after_level"] >= 5) == (expected, True)
    assert [path.name for path in (tmp_path / "state").iterdir()] == ["checkpoint.npz"]


def replaced(name, values):
    return TABLE.set_column(TABLE.column_names.index(name), name, pa.array(values))


@pytest.mark.parametrize(
    ("table", "parameters", "weight", "changed"),
    [
        (TABLE, {"max_depth": 5}, None, "parameters"),
        (TABLE[1:], {}, None, "data"),
        (TABLE, {}, np.arange(3000) % 2 + 1, "data"),
        (replaced("label", np.roll(TABLE["label"], 1)), {}, None, "data"),
        (replaced("size", pc.add(TABLE["size"], 1e-12).to_numpy()), {}, None, "data"),
        (
            replaced("colour", pc.replace_substring(TABLE["colour"], "red", "rose").to_pylist()),
            {},
            None,
            "data",
        ),
    ],
)
def test_a_change_is_noticed(tmp_path, table, parameters, weight, changed):
    model = DecisionTreeClassifier(max_depth=4, checkpoint=tmp_path)
    assert interrupt(model, TABLE, "label", 2)
    with pytest.warns(DisttreeWarning, match=f"not resumed, because the {changed} changed"):
        model.set_params(**parameters).fit(table, "label", weight)
    assert "resumed_after_level" not in model.report_
    assert (
        model.fingerprint_
        == clone(model).set_params(checkpoint=None).fit(table, "label", weight).fingerprint_
    )


def test_new_data_after_a_finished_fit_is_no_cause_for_warning(tmp_path):
    model = DecisionTreeClassifier(max_depth=3, checkpoint=tmp_path).fit(TABLE, "label")
    assert "resumed_after_level" not in model.fit(TABLE[:99], "label").report_


@pytest.mark.filterwarnings("ignore:.*is damaged")
def test_damage_anywhere_costs_only_time(tmp_path):
    model, table, path = (
        DecisionTreeClassifier(max_depth=3, checkpoint=tmp_path),
        TABLE[:99],
        tmp_path / "checkpoint.npz",
    )
    expected = model.fit(table, "label").fingerprint_
    whole, n_warned = path.read_bytes(), 0
    for at in range(0, len(whole), 97):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            path.write_bytes(content)
            assert model.fit(table, "label").fingerprint_ == expected
            n_warned += len(model.report_["warnings"])
    assert n_warned > len(whole) // 97


def test_a_released_checkpoint_that_an_older_numpy_wrote_resumes(tmp_path):
    """Before 2.2, `savez` took the keyword `allow_pickle` for one more array."""
    path = shutil.copy(SAVED / "0.2.0/tree.checkpoint.npz", tmp_path / "checkpoint.npz")
    with zipfile.ZipFile(path, "a") as archive, archive.open("allow_pickle.npy", "w") as entry:
        np.save(entry, False)
    model = SAVED_CASES["tree"][0].fit(golden_table(), checkpoint=tmp_path)
    assert model.report_["resumed_after_level"] == 3


def test_a_released_checkpoint_keeps_its_rules_through_another_kill(tmp_path, monkeypatch):
    monkeypatch.setattr(grove, "_WORK_FOR_A_SAVE", 0)
    shutil.copy(SAVED / "0.2.0/rare-classes.checkpoint.npz", tmp_path / "checkpoint.npz")
    case, table = SAVED_CASES["rare-classes"][0], golden_table()
    assert interrupt(case.unfitted(checkpoint=tmp_path), table, case.target, 3)
    released = json.loads((SAVED / "0.2.0/rare-classes.expected.json").read_text())["fingerprint"]
    assert case.fit(table, checkpoint=tmp_path).fingerprint_ == released != case.fit(table).fingerprint_
    assert case.fit(table, max_delta_step=None).fingerprint_ == released


def test_a_new_parameter_leaves_checkpoints_valid(tmp_path, monkeypatch):
    model = DecisionTreeClassifier(max_depth=4, checkpoint=tmp_path)
    assert interrupt(model, TABLE, "label", 2)
    monkeypatch.setitem(DECLARED, "novelty", DECLARED["max_nodes"])
    model.novelty = DECLARED["max_nodes"].default
    assert model.fit(TABLE, "label").report_["resumed_after_level"] == 2
    assert "novelty" in model.model_.parameters


def test_a_later_format_is_left_alone(tmp_path, monkeypatch):
    model = DecisionTreeClassifier(max_depth=2, checkpoint=tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "VERSION", 99)
        model.fit(TABLE, "label")
    with pytest.raises(DisttreeError, match=r"format version 99.*Upgrade"):
        model.fit(TABLE, "label")


@pytest.mark.parametrize("path", sorted(SAVED.glob("v*.checkpoint.npz")), ids=lambda path: path.name)
def test_a_saved_checkpoint_of_each_format_resumes(path, tmp_path):
    case = json.loads(path.with_suffix(".json").read_text())
    shutil.copy(path, tmp_path / "checkpoint.npz")
    model = getattr(sys.modules["disttree"], case["estimator"])(**case["parameters"], checkpoint=tmp_path)
    model.fit(tables.from_json(case["rows"]), "label")
    assert (model.fingerprint_, model.report_[case["resumed"][0]]) == (
        case["fingerprint"],
        case["resumed"][1],
    )
