"""A config file gives constraints and an offset in TOML's own forms."""

import json

import pyarrow.parquet as pq

from disttree import GradientBoostingRegressor
from tests.helpers.claims import claims
from tests.helpers.command import output

CONFIG = """
target = "cost"
offset = "log_years"
algorithm = "boosting"
loss = "tweedie"
n-estimators = 3
monotonic-cst = {age = 1, w = -1}
interaction-cst = [["age", "w"], ["region"]]
[tune.grid]
tweedie_power = [1.5]
"""


def test_train_its_folds_and_tune_give_the_estimators_model(tmp_path):
    pq.write_table(table := claims(400), data := tmp_path / "claims.parquet")
    (config := tmp_path / "job.toml").write_text(CONFIG)
    constraints = {"monotonic_cst": {"age": 1, "w": -1}, "interaction_cst": [["age", "w"], ["region"]]}
    model = GradientBoostingRegressor(3, loss="tweedie", **constraints).fit(table, "cost", offset="log_years")
    shared = (data, "--config", config, "--out", tmp_path / "m.json", "--json")
    for command in (["train"], ["train", "--cv", 2], ["tune", "--cv", 2]):
        assert json.loads(output(*command, *shared))["fingerprint"] == model.fingerprint_
