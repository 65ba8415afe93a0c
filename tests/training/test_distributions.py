"""What a model records of its training rows: true counts, and the same ones however it was fitted."""

import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone, is_regressor

import disttree
from disttree._native.tuning import tuned
from tests import SAVED
from tests.helpers.sales import in_cents, rows_in, sales

X, AMOUNT = sales(1500)
ESTIMATORS = {
    "tree": disttree.DecisionTreeClassifier(max_depth=5, class_weight="balanced"),
    "drawn features": disttree.DecisionTreeClassifier(max_depth=3, max_features=1),
    "exact": disttree.DecisionTreeRegressor(max_depth=4, max_bins=None),
    "wide codes": disttree.DecisionTreeRegressor(max_depth=3, max_bins=600),
    "id3": disttree.ID3Classifier(max_depth=3),
    "c45": disttree.C45Classifier(max_depth=4),
    "forest": disttree.RandomForestClassifier(5, max_depth=4),
    "unbagged": disttree.RandomForestRegressor(3, max_depth=4, bootstrap=False, max_features=2),
    "boosting": disttree.GradientBoostingRegressor(n_estimators=6),
    "stopped": disttree.GradientBoostingClassifier(n_estimators=30, learning_rate=0.9, n_iter_no_change=2),
}
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=list(ESTIMATORS))


def labelled(estimator, frame=X, amount=AMOUNT):
    return frame.assign(y=amount if is_regressor(estimator) else amount > 0)


def kept(estimator):
    return estimator.model_.distributions


@each_estimator
def test_the_counts_are_those_of_the_rows(estimator):
    model = clone(estimator).fit(labelled(estimator), "y")
    age, items, price, shop = kept(model).features
    for own, values in ((age, X["age"]), (items, X["items"]), (price, X["price"])):
        assert own.counts == rows_in(own.edges, values)
        assert (own.edges[0], own.edges[-1]) == (values.min(), values.max())
    assert np.divide(price.counts[1:], len(X)) == pytest.approx([0.1] * 10, abs=0.005)
    assert shop.counts == (0, *X["shop"].value_counts().sort_index())
    table = disttree.drift(model, X)
    assert table["psi"].max() == 0
    assert table.attrs["prediction_psi"] < 0.02  # some go by a sample
    assert disttree.drift(model, in_cents(X)).attrs["prediction_psi"] > 0.2


@each_estimator
def test_they_are_the_same_however_the_model_came_about(estimator, tmp_path):
    frame = pd.concat([labelled(estimator)] + [labelled(estimator)[:40]] * 3)  # with copies of rows
    model = clone(estimator).fit(frame, "y")
    shuffled = frame.sample(frac=1, random_state=0)[frame.columns[::-1]]
    with tuned(partition_rows=400, batch_rows=250, shard_bytes=6000, block_bytes=5000):
        others = [clone(estimator).set_params(checkpoint=tmp_path).fit(shuffled, "y")]
    others.append(clone(others[0]).fit(frame, "y"))
    assert others[-1].report_.keys() & {"resumed_after_level", "resumed_after_trees"}
    with disttree.Dataset(frame, "y", max_bins=estimator.max_bins) as data:
        others.append(clone(estimator).fit(data))
    model.save(tmp_path / "model.json")
    others += [disttree.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))]
    assert [kept(each) for each in others] == [kept(model)] * 5


@pytest.mark.parametrize("name", ["forest", "boosting"])
def test_a_cluster_records_the_same(name, client):
    frame = labelled(estimator := ESTIMATORS[name])
    with disttree.use_engine("threads"):
        expected = kept(clone(estimator).fit(frame, "y"))
    with tuned(partition_rows=400):
        assert kept(clone(estimator).fit(frame, "y")) == expected


def test_a_search_records_all_the_rows_in_its_refit():
    search = disttree.GridSearchCV(ESTIMATORS["boosting"], {"n_estimators": [2, 4]}, cv=2).fit(X, AMOUNT)
    assert kept(search.best_estimator_) == kept(clone(search.best_estimator_).fit(X, AMOUNT))
    assert disttree.drift(search, X).attrs["prediction_psi"] == 0


def test_the_predictions_are_those_of_the_pruned_tree():
    other, amount = sales(500, 1)
    for model in (
        disttree.DecisionTreeRegressor(max_depth=6).fit(X, AMOUNT, X_val=other, y_val=amount),
        disttree.DecisionTreeRegressor(max_depth=6, ccp_alpha="cv", ccp_folds=2).fit(X, AMOUNT),
    ):
        assert 1 < model.get_n_leaves() < 40
        assert disttree.drift(model, X).attrs["prediction_psi"] == 0


@pytest.mark.parametrize(("name", "method"), [("boosting", "predict"), ("stopped", "decision_function")])
def test_boosting_counts_the_scores_of_the_rounds_that_it_keeps(name, method):
    frame = labelled(ESTIMATORS[name])[:1000].assign(shift=X["items"] / 4)  # so few that all are sampled
    model = clone(ESTIMATORS[name]).fit(frame, "y", offset="shift")
    assert (len(model.model_.trees) < len(model.model_.history["train_loss"])) == (name == "stopped")
    own = kept(model).predictions
    assert own.counts == rows_in(own.edges, getattr(model, method)(frame))


def test_a_forest_counts_its_predictions_in_and_out_of_bag():
    model = disttree.RandomForestRegressor(20, max_depth=5, oob_score=True).fit(X[:900], AMOUNT[:900])
    inside, outside = kept(model).predictions, kept(model).out_of_bag
    assert inside.counts == rows_in(inside.edges, model.predict(X[:900]))
    assert outside.counts == rows_in(outside.edges, model.oob_prediction_)


@pytest.mark.parametrize("name", ["forest", "boosting"])
def test_after_a_warm_start_they_describe_the_latest_data(name, tmp_path):
    model = clone(ESTIMATORS[name]).set_params(warm_start=True)
    model.fit(labelled(model), "y")
    later, amount = sales(1000, 1)
    later = later.assign(price=3 * later["price"], shop=later["shop"].replace("north", "west"))
    model.set_params(n_estimators=9).fit(labelled(model, later, amount), "y").save(tmp_path / "model.json")
    table = disttree.drift(tmp_path / "model.json", later)
    assert (table["psi"].max(), table.attrs["prediction_psi"]) == (0, pytest.approx(0, abs=0.01))
    before = disttree.drift(model, X)
    assert (before["psi"] > 0.2).to_dict() == {"shop": True, "price": True, "age": False, "items": False}
    assert before["unseen_share"].max() == 0  # the earlier trees know the north


@pytest.mark.parametrize("copied", [0.0, -5.0])
def test_many_copies_of_a_row_that_the_sample_lacks_are_counted(copied):
    values = np.append(np.random.default_rng(0).lognormal(size=150_000), np.full(50_000, copied))
    model = disttree.DecisionTreeClassifier(max_depth=1).fit(table := pa.table({"x": values}), values > 1)
    (own,) = kept(model).features
    assert own.counts == rows_in(own.edges, values)
    assert disttree.drift(model, table).loc["x", "psi"] < 0.001


def test_wide_data_adds_little_to_the_file(tmp_path):
    x = np.random.default_rng(0).normal(size=(600, 200))
    disttree.DecisionTreeClassifier(max_depth=1).fit(x, x[:, 0] > 0).save(path := tmp_path / "model.json")
    assert len(json.dumps(json.loads(path.read_text())["distributions"], separators=",:")) < 300 * 200


def test_a_saved_file_of_version_4_opens_whole(tmp_path):
    model = disttree.load(SAVED / "v4-forest.json")
    model.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (SAVED / "v4-forest.json").read_text()
    assert kept(model).out_of_bag
    assert kept(model).features[-1].bin_of_code
    assert disttree.drift(model, in_cents(X)).index[0] == "price"


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: entry["features"].pop(),
        lambda entry: entry["features"][0]["edges"].reverse(),
        lambda entry: entry["features"][0]["counts"].pop(),
        lambda entry: entry["features"][-1].update(bin_of_code=[0, 1, 2, 3, 4, 99]),
        lambda entry: entry["features"][-1].update(counts=[0] * 5),
        lambda entry: entry["predictions"].update(edges=[]),
    ],
)
def test_damage_is_named(damage, tmp_path):
    document = json.loads((SAVED / "v4-forest.json").read_text())
    damage(document["distributions"])
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(disttree.DisttreeError, match=r"damaged.*distribution"):
        disttree.load(tmp_path / "model.json")
