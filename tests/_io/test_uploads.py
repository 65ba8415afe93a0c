"""A store whose renames do not overwrite, or do nothing, loses no output."""

from itertools import count
from pathlib import Path

import pytest

import disttree
from disttree import DisttreeError
from tests.helpers.layouts import contents, tiny_tree
from tests.helpers.stores import on_cue


@pytest.mark.parametrize("raises", [False, True])
def test_a_rename_that_does_not_overwrite(tmp_path, monkeypatch, raises):
    def cue(operation, *names):
        if raises and operation == "mv" and Path(names[1]).exists():
            raise FileExistsError(names[1])

    on_cue(monkeypatch, cue)
    for model in (tiny_tree(min_samples_leaf=3), tiny_tree()):
        model.save(f"folders://{tmp_path}/model.json")
        assert disttree.load(tmp_path / "model.json").fingerprint_ == model.fingerprint_
    assert [each.name for each in tmp_path.iterdir()] == ["model.json"]


@pytest.mark.parametrize("ignored", [{1}, {2}, {0, 1, 2, 3}])
def test_a_rename_that_is_ignored_keeps_the_old_file(tmp_path, monkeypatch, ignored):
    tiny_tree(min_samples_leaf=3).save(tmp_path / "model.json")
    before, renames = contents(tmp_path), count()
    on_cue(monkeypatch, lambda operation, *_: operation == "mv" and next(renames) in ignored)
    with pytest.raises(DisttreeError, match="did not rename"):
        tiny_tree().save(f"folders://{tmp_path}/model.json")
    assert contents(tmp_path) == before
