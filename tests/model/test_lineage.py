"""`metadata_` says where a model came from."""

import datetime as dt
import pickle

import pyarrow.parquet as pq
import pytest

import disttree
from disttree import DisttreeError, Files, RandomForestClassifier
from tests import SAVED
from tests.helpers.command import output, refusal
from tests.helpers.layouts import TABLE, lay_out, tiny_tree


def test_files_are_recorded(tmp_path):
    lay_out(tmp_path, "k=1/a.parquet", "k=1/b.parquet", "k=2/a.parquet")
    metadata = tiny_tree(Files(tmp_path, where="k = 1 and x > 1")).metadata_
    age = dt.datetime.now(dt.UTC) - dt.datetime.fromisoformat(metadata.pop("trained_at"))
    assert dt.timedelta(0) <= age < dt.timedelta(minutes=10)
    size = {"files": 2, "bytes": 2 * (tmp_path / "k=1/a.parquet").stat().st_size}
    source = {"format": "parquet", "paths": [str(tmp_path)], "where": "k = 1 and x > 1"} | size
    assert metadata == {"disttree_version": disttree.__version__, "rows": 6, "source": source}
    assert tiny_tree(TABLE.to_pandas()).metadata_["source"] == {"format": "pandas.DataFrame"}


def test_own_keys_are_saved_outside_the_fingerprint(tmp_path):
    model = RandomForestClassifier(n_estimators=2).fit(TABLE, "label")
    before = model.fingerprint_
    model.metadata_["team"] = {"name": "pricing", "size": [3]}
    model.metadata_ |= {"from": "https://me:hunter2@example.org/a?signature=abc"}
    model.save(tmp_path / "model.json")
    for each in (disttree.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert each.metadata_ == model.metadata_ | {"from": "https://***@example.org/a?***"}
        assert each.fingerprint_ == before
    model.metadata_["day"] = dt.date(2024, 1, 1)
    with pytest.raises(DisttreeError, match="`metadata_` cannot be saved"):
        model.save(tmp_path / "model.json")
    assert disttree.load(tmp_path / "model.json").fingerprint_ == before


def test_tags_are_shown_as_text(tmp_path):
    pq.write_table(TABLE, tmp_path / "data.parquet")
    train = ("train", tmp_path / "data.parquet", "--target", "label", "--out", tmp_path / "model.json")
    output(*train, "--tag", "ticket=a=1,b", "--tag", "note=\x1b[2J")
    lines = output("show", tmp_path / "model.json").splitlines()
    assert {"rows: 4", "source.format: parquet", "ticket: a=1,b", r"note: \x1b[2J"} <= set(lines)
    assert "is not KEY=VALUE" in refusal(*train, "--tag", "ticket")
    assert "cannot set 'rows'" in refusal(*train, "--tag", "rows=9")


def test_a_released_model_has_none():
    assert disttree.load(SAVED / "v2-forest.model.json").metadata_ == {}
