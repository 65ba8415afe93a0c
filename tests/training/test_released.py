"""What each release saved still opens, predicts the same, and resumes."""

import io
import json
import pickle
import shutil
from pathlib import Path

import joblib
import pytest

import disttree
from disttree.estimators.base import PICKLE_VERSION
from disttree.model import document
from disttree.training import checkpoint
from tests import SAVED
from tests.helpers.golden import SAVED_CASES, answers, golden_table
from tests.helpers.nested import NESTED

TABLE = golden_table()
LOADERS = {
    "model.json": disttree.load,
    "fresh.pickle": lambda path: pickle.loads(path.read_bytes()),
    "used.pickle": lambda path: pickle.loads(path.read_bytes()),
    "joblib": joblib.load,
}
each_saved_fit = pytest.mark.parametrize(
    "stem",
    [path.with_name(path.name.partition(".")[0]) for path in sorted(SAVED.glob("*/*.expected.json"))],
    ids=lambda stem: f"{stem.parent.name}-{stem.name}",
)
pytestmark = [
    pytest.mark.every_stack,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
]


def expected_of(stem):
    return json.loads(Path(f"{stem}.expected.json").read_text())


def released_parameters(case):
    """Its trees were grown with no penalty on categories."""
    return {
        name: 0.0 if name == "category_penalty" else own for name, own in case.unfitted().get_params().items()
    }


def test_every_estimator_is_saved():
    saved = {SAVED_CASES[path.name.partition(".")[0]][0].estimator for path in SAVED.glob("0.2.0/*.joblib")}
    released = (name for name in disttree.__all__ if not name.startswith("Hist"))
    assert saved == {name for name in released if name.endswith(("Classifier", "Regressor"))}


@each_saved_fit
@pytest.mark.parametrize("form", LOADERS)
def test_a_saved_model_opens_whole(stem, form, tmp_path):
    case, _ = SAVED_CASES[stem.name]
    model = LOADERS[form](Path(f"{stem}.{form}"))
    model.save(tmp_path / "again.json")
    for each in (model, pickle.loads(pickle.dumps(model)), disttree.load(tmp_path / "again.json")):
        assert {"fingerprint": each.fingerprint_, "answers": answers(each, TABLE)} == expected_of(stem)
        assert type(each).__name__ == case.estimator
        assert each.get_params() == released_parameters(case)


@each_saved_fit
def test_a_saved_checkpoint_resumes(stem, tmp_path):
    shutil.copy(f"{stem}.checkpoint.npz", tmp_path / "checkpoint.npz")
    model = SAVED_CASES[stem.name][0].fit(TABLE, checkpoint=tmp_path)
    assert model.report_.keys() & {"resumed_after_level", "resumed_after_trees"}
    assert model.fingerprint_ == expected_of(stem)["fingerprint"]
    assert model.model_.parameters.get("category_penalty", 0) == 0


@pytest.mark.parametrize("name", ["tree", "forest"])
def test_it_resumes_without_the_penalty_that_is_now_the_default(name, tmp_path):
    stem, case = SAVED / "0.2.0" / name, SAVED_CASES[name][0]
    shutil.copy(f"{stem}.checkpoint.npz", tmp_path / "checkpoint.npz")
    resumed, afresh = (case.fit(TABLE, checkpoint=at, category_penalty="auto") for at in (tmp_path, None))
    assert resumed.fingerprint_ == expected_of(stem)["fingerprint"] != afresh.fingerprint_


def test_a_checkpoint_that_left_nested_columns_out_resumes_without_them(tmp_path):
    model = disttree.GradientBoostingClassifier(n_estimators=4, max_depth=2, checkpoint=tmp_path)
    shutil.copy(SAVED / "0.2.0/nested.checkpoint.npz", tmp_path / "checkpoint.npz")
    with pytest.warns(disttree.DisttreeWarning, match="was made without 'address', 'embedding', 'pair'"):
        model.fit(NESTED, "y")
    assert model.report_["resumed_after_trees"] == 1
    assert (
        model.fingerprint_ == "f079ac9218c4d86a8fb19c95159f0cf88a8879c09c49457b518d2dfb3298e76e"
    )  # of 0.2.0
    shutil.copy(SAVED / "0.2.0/nested.checkpoint.npz", tmp_path / "checkpoint.npz")
    with pytest.warns(disttree.DisttreeWarning, match="because the data changed"):
        assert "pair[0]" in model.fit(NESTED[1:], "y").feature_names_in_


class _ListingUnpickler(pickle.Unpickler):
    def __init__(self, content):
        super().__init__(io.BytesIO(content))
        self.found = set()

    def find_class(self, module, name):
        self.found.add(f"{module}.{name}")
        return super().find_class(module, name)


@pytest.mark.parametrize("name", list(SAVED_CASES)[:9])
def test_a_pickle_names_no_internal_class(name):
    case, _ = SAVED_CASES[name]
    model = case.fit(TABLE)
    for each in (model, *getattr(model, "estimators_", [])[:1]):
        unpickler = _ListingUnpickler(pickle.dumps(each))
        again = unpickler.load()
        assert unpickler.found == {f"disttree.{type(each).__name__}"}
        assert (answers(again, TABLE), again.to_html()) == (answers(each, TABLE), each.to_html())


@pytest.mark.parametrize("path", sorted(SAVED.glob("v*.pickle")), ids=lambda path: path.name)
def test_a_saved_pickle_of_each_format_opens_whole(path):
    stem = path.with_suffix("")
    case, _ = SAVED_CASES[stem.name.partition("-")[2]]
    model = pickle.loads(path.read_bytes())
    assert {"fingerprint": model.fingerprint_, "answers": answers(model, TABLE)} == expected_of(stem)
    assert (type(model).__name__, model.get_params()) == (case.estimator, released_parameters(case))


def test_each_current_format_has_a_saved_file():
    assert json.loads((SAVED / f"v{document.VERSION}-forest.json").read_text())["version"] == document.VERSION
    assert list(SAVED.glob(f"v{checkpoint.VERSION}-*.checkpoint.npz"))
    assert list(SAVED.glob(f"v{PICKLE_VERSION}-*.pickle"))


def test_a_later_pickle_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("disttree.estimators.base.PICKLE_VERSION", 99)
        content = pickle.dumps(disttree.ID3Classifier())
    with pytest.raises(disttree.DisttreeError, match=r"format version 99.*Upgrade"):
        pickle.loads(content)
