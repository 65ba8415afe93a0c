"""The report's metrics, against scikit-learn's on the model's own predictions."""

import numpy as np
import pytest
from sklearn import metrics

from disttree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    GradientBoostingRegressor,
    RandomForestRegressor,
)
from disttree.export.report.scores import score_groups
from disttree.export.summary import final_scores
from tests.helpers import tables, trees
from tests.helpers.trained import trained

CLASSES, NUMBERS = tables.class_table(600), tables.number_table(600)


def groups_of(estimator):
    return {group.name: group for group in score_groups(estimator.model_, None)}


@pytest.mark.parametrize("kind", ["cart", "id3", "weighted"])
def test_a_classifiers_leaves_give_its_training_metrics(kind):
    weight = np.arange(600) % 7 + 0.5 if kind == "weighted" else None
    model = (
        trees.fitted(kind)
        if weight is None
        else DecisionTreeClassifier(max_depth=4).fit(CLASSES, "label", weight)
    )
    y, shares = CLASSES["label"].to_numpy(), model.predict_proba(CLASSES)
    areas = [
        metrics.roc_auc_score(y == c, own, sample_weight=weight)
        for c, own in zip(model.classes_, shares.T, strict=True)
    ]
    training = groups_of(model)["Training"]
    assert training.metrics == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, model.predict(CLASSES), sample_weight=weight),
            "log_loss": metrics.log_loss(y, shares, sample_weight=weight),
            "auc": np.mean(areas),
        }
    )
    assert ("by weight" in training.note) == (weight is not None)


def test_a_regressors_leaves_give_its_training_metrics():
    y, mean, median = NUMBERS["amount"].to_numpy(), trees.fitted("variance"), trees.fitted("mae")
    error = metrics.mean_squared_error(y, mean.predict(NUMBERS))
    assert groups_of(mean)["Training"].metrics == pytest.approx(
        {"rmse": error**0.5, "r2": 1 - error / y.var()}
    )
    error = metrics.mean_absolute_error(y, median.predict(NUMBERS))
    assert groups_of(median)["Training"].metrics == pytest.approx({"mae": error})
    X = NUMBERS.drop_columns("amount")
    counts = DecisionTreeRegressor("poisson", max_depth=3).fit(X, abs(y))
    error = metrics.mean_poisson_deviance(abs(y), counts.predict(X))
    assert groups_of(counts)["Training"].metrics == pytest.approx({"poisson_deviance": error})


def test_what_the_leaves_cannot_tell_is_not_claimed():
    assert "counts in parts" in groups_of(trees.fitted("c45"))["Training"].note
    assert groups_of(trees.fitted("cart"))["Held out"].metrics == {}
    bound = DecisionTreeRegressor(max_depth=4, monotonic_cst={"count": 1}).fit(NUMBERS, "amount")
    assert groups_of(bound)["Training"].metrics == {}


def test_cross_validated_pruning_gives_a_held_out_error():
    model = DecisionTreeRegressor(max_depth=4, ccp_alpha="cv").fit(NUMBERS, "amount")
    least = min(model.model_.pruning.cv_error)
    assert groups_of(model)["Cross-validation"].metrics == pytest.approx({"rmse": least**0.5})


def test_a_forest_gives_its_trees_mean_and_its_out_of_bag_score():
    forest = trained("forest")
    assert groups_of(forest)["Out of bag"].metrics == {"accuracy": forest.oob_score_}
    assert set(groups_of(forest)["Training"].metrics) == {"accuracy", "log_loss"}
    forest = RandomForestRegressor(3, max_depth=3, max_features=2, bootstrap=False).fit(NUMBERS, "amount")
    each = [metrics.r2_score(NUMBERS["amount"], tree.predict(NUMBERS)) for tree in forest.estimators_]
    assert groups_of(forest)["Training"].metrics["r2"] == pytest.approx(np.mean(each))


def test_boosting_gives_the_losses_of_the_rounds_that_it_kept():
    other = tables.number_table(200, seed=1)
    model = GradientBoostingRegressor(50, learning_rate=0.9, n_iter_no_change=4)
    model.fit(NUMBERS, "amount", X_val=other, y_val="amount")
    assert len(model.estimators_) < len(model.validation_score_)
    for name, rows in (("Training", NUMBERS), ("Validation", other)):
        error = metrics.mean_squared_error(rows["amount"], model.predict(rows))
        assert groups_of(model)[name].metrics == pytest.approx({"mse": error, "rmse": error**0.5})
        assert f"{name.lower()} loss {error:.4g}" in final_scores(model.model_)  # as `show` prints it


def test_only_the_models_own_evaluation_is_taken():
    with pytest.raises(DisttreeError, match=f"is of the model {trees.fitted('id3').fingerprint_[:12]}"):
        trees.fitted("cart").to_html(evaluation=trees.fitted("id3").evaluate(CLASSES))
    with pytest.raises(DisttreeError, match="`evaluation` is a str"):
        trained("forest").to_html(evaluation="december/")
