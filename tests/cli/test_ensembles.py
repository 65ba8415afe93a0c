"""The commands, on forests and boosting."""

import json

import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import disttree
from disttree import (
    GradientBoostingRegressor,
    RandomForestRegressor,
)
from tests.helpers import hard_cases, tables
from tests.helpers.command import output, refusal
from tests.helpers.trained import KINDS, every_kind, trained

ROWS = hard_cases.mixed_rows(100)


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        (
            "forest --n-estimators 20 --max-features 0.5 --oob-score",
            RandomForestRegressor(20, max_depth=12, max_features=0.5),
        ),
        (
            "forest --n-estimators 3 --no-bootstrap --max-features 1",
            RandomForestRegressor(3, max_depth=12, max_features=1, bootstrap=False),
        ),
        (
            "boosting --n-estimators 3 --loss quantile --alpha 0.2",
            GradientBoostingRegressor(3, loss="quantile", alpha=0.2),
        ),
        ("boosting --n-estimators 3 --validate data", GradientBoostingRegressor(3)),
    ],
)
def test_the_command_trains_them(flags, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = tables.number_table(300)
    command = (
        "train",
        tables.write_parts(table, "data", 2),
        "--target",
        "amount",
        "--out",
        "m.json",
        "--algorithm",
    )
    report = json.loads(output(*command, *flags.split(), "--json"))
    assert (
        report["fingerprint"]
        == model.fit(table, "amount").fingerprint_
        == disttree.load("m.json").fingerprint_
    )
    assert report["trees"] == model.n_estimators
    assert "does not apply" in refusal(*command, "forest", "--learning-rate", 1)


@every_kind
@pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")  # of new categories
def test_files_and_commands(kind, tmp_path):
    model, path, data, out = trained(kind), *(tmp_path / n for n in ("m.json", "d.parquet", "o.parquet"))
    model.save(path)
    loaded = disttree.load(path)
    assert (type(loaded), loaded.fingerprint_) == (type(model), model.fingerprint_)
    assert loaded.model_.history == model.model_.history
    pq.write_table(ROWS, data)
    output("predict", path, data, "--out", out)
    assert_array_equal(pq.read_table(out)["prediction"], model.predict(ROWS))
    output("check", data, "--model", path)
    assert "Importance" in output("show", path)
    assert model.estimators_[2].to_text() in output("show", path, "--tree", 2)
    assert ("±" in output("export", path, "--format", "svg", "--tree", 0)) == (kind == KINDS[1])
    assert "Add --tree" in refusal("export", path, "--format", "rules")
    assert "Choose from 0" in refusal("show", path, "--tree", 99)
