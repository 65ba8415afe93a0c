"""A candidate that is read off a larger model scores as if it had been grown, on every engine."""

import json
import pickle
import shutil
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy.stats import randint
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.metrics import mean_poisson_deviance

import disttree
from disttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    DisttreeWarning,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    GridSearchCV,
    ID3Classifier,
    RandomForestClassifier,
    RandomizedSearchCV,
    cross_validate,
)
from disttree._native.tuning import tuned
from disttree.training.tuning import checkpoint
from tests import ROOT
from tests.helpers import clusters, tables

pytestmark = pytest.mark.filterwarnings("ignore:.*never cuts")

CLASSES, NUMBERS = tables.class_table(500), tables.number_table(500)
LIMITS = {"max_depth": [2, 5], "min_samples_split": [2, 40, 0.2], "min_impurity_decrease": [0, 0.01]}


def data_for(estimator):
    return (CLASSES, "label") if is_classifier(estimator) else (NUMBERS, "amount")


def fold_scores(search, label="score"):
    return np.transpose([search.cv_results_[f"split{at}_test_{label}"] for at in range(search.n_splits_)])


@pytest.mark.parametrize(
    ("estimator", "grid", "n_grown"),
    [
        (DecisionTreeClassifier(), LIMITS | {"max_leaf_nodes": [None, 6], "ccp_alpha": [0, 0.012]}, 1),
        (DecisionTreeRegressor(max_bins=None), LIMITS | {"ccp_alpha": [0, 0.02]}, 1),
        (DecisionTreeRegressor("mae"), {"max_depth": [2, 3], "max_leaf_nodes": [3, 7]}, 2),
        (
            DecisionTreeClassifier(),
            {"max_depth": [2, None], "min_samples_leaf": [1, 9], "max_bins": [4, 99]},
            4,
        ),
        (DecisionTreeClassifier(), [{"max_depth": [2, 3]}, {"min_samples_split": [90, 99]}], 2),
        (
            DecisionTreeRegressor(max_features=2, monotonic_cst={"size": -1}, min_weight_fraction_leaf=0.02),
            {
                "max_depth": [2, 5],
                "max_leaf_nodes": [None, 5],
                "ccp_alpha": [0, 0.02],
                "random_state": [1, 2],
            },
            2,
        ),
        (ID3Classifier(), {"max_depth": [1, 3], "min_samples_split": [2, 60]}, 1),
        (C45Classifier(), {"max_depth": [2, 4]}, 2),
        (RandomForestClassifier(max_depth=3), {"n_estimators": [4, 1, 2], "max_features": [1, 3]}, 2),
        (GradientBoostingClassifier(), {"n_estimators": [1, 3], "max_depth": [1, 2]}, 2),
        (GradientBoostingRegressor(learning_rate=0.9, n_iter_no_change=2), {"n_estimators": [2, 30]}, 1),
    ],
    ids=lambda each: type(each).__name__,
)
def test_nested_candidates_are_read_off_and_score_as_if_grown(estimator, grid, n_grown):
    data, scoring = data_for(estimator), "neg_brier_score" if is_classifier(estimator) else "r2"
    search = GridSearchCV(estimator, grid, cv=3, scoring=scoring).fit(*data)
    assert search.report_["candidates_grown"] == n_grown
    grown = [
        cross_validate(clone(estimator).set_params(**each), *data, cv=3, scoring=scoring)["test_score"]
        for each in search.cv_results_["params"]
    ]
    assert fold_scores(search).tolist() == np.array(grown).tolist()
    assert len({tuple(each) for each in grown}) > 1
    assert search.best_estimator_.fingerprint_ == clone(search.best_estimator_).fit(*data).fingerprint_


def test_poisson_trees_with_a_penalty_are_read_off_as_if_grown_apart():
    random, fold = np.random.default_rng(0), np.arange(1500) % 2
    frame = pd.DataFrame({"shop": random.integers(0, 50, 1500), "age": random.integers(0, 30, 1500)})
    frame["y"] = random.poisson(np.exp(frame["shop"] % 3 / 2 + frame["age"] / 20))
    tree = DecisionTreeRegressor("poisson", categorical=["shop"], category_penalty=1.0, max_features=1)
    grid = {"max_depth": [2, 4], "min_impurity_decrease": [0, 0.02], "ccp_alpha": [0, 0.05]}
    search = GridSearchCV(tree, grid, cv="fold", scoring="poisson_deviance").fit(frame.assign(fold=fold), "y")
    alone = (
        clone(tree).set_params(**each).fit(frame[fold == 1], "y") for each in search.cv_results_["params"]
    )
    expected = [mean_poisson_deviance(frame["y"][::2], each.predict(frame[::2])) for each in alone]
    assert (search.report_["candidates_grown"], len(set(expected)) > 2) == (1, True)
    assert search.cv_results_["split0_test_score"].tolist() == pytest.approx(expected)


def test_the_results_are_those_of_scikit_learn_over_separate_fits():
    frame, folds = CLASSES.to_pandas(), np.arange(500) % 4
    X, y, tree = frame.drop(columns="label"), frame["label"], DecisionTreeClassifier(max_bins=None)
    grids = [
        {"max_depth": [1, 4], "max_leaf_nodes": [None, 5], "ccp_alpha": [0, 0.02]},
        {"min_samples_leaf": [30]},
    ]
    options = {"scoring": ["accuracy", "neg_log_loss"], "refit": "neg_log_loss"}
    theirs = model_selection.GridSearchCV(tree, grids, cv=model_selection.PredefinedSplit(folds), **options)
    theirs.fit(X, y)
    ours = GridSearchCV(tree, grids, cv="fold", **options).fit(X.assign(fold=folds), y)
    expected = pd.DataFrame(theirs.cv_results_).filter(regex="param|test_")
    pd.testing.assert_frame_equal(
        pd.DataFrame(ours.cv_results_).astype(expected.dtypes), expected, check_like=True
    )
    assert (ours.best_params_, ours.best_index_) == (theirs.best_params_, theirs.best_index_)
    assert ours.best_estimator_.fingerprint_ == theirs.best_estimator_.fingerprint_
    assert [ours.best_score_, ours.score(X, y)] == pytest.approx([theirs.best_score_, theirs.score(X, y)])
    assert ours.predict_proba(X).tolist() == theirs.predict_proba(X).tolist()
    assert (ours.predict(X).tolist(), ours.classes_.tolist()) == (
        theirs.predict(X).tolist(),
        ["high", "low", "mid"],
    )


def test_a_loss_under_our_name_is_positive_and_the_least_wins():
    ours, theirs = (
        GridSearchCV(DecisionTreeRegressor(), {"max_depth": [1, 3]}, scoring=name, refit=False).fit(
            NUMBERS, "amount"
        )
        for name in ("rmse", "neg_root_mean_squared_error")
    )
    assert ours.best_params_ == theirs.best_params_ == {"max_depth": 3}
    assert ours.best_score_ == -theirs.best_score_ > 0
    with pytest.raises(DisttreeError, match="refit=True"):
        ours.predict(NUMBERS)


def test_scikit_learns_tools_take_more_for_better():
    inner = GridSearchCV(DecisionTreeRegressor(), {"max_depth": [2]}, cv=2, scoring="rmse")
    frame, grid = NUMBERS.to_pandas(), {"estimator__min_impurity_decrease": [99, 0]}
    outer = model_selection.GridSearchCV(inner, grid, cv=2).fit(frame[["size", "count"]], frame["amount"])
    assert (outer.best_index_, outer.n_features_in_) == (1, 2)


def test_searches_that_cannot_rank_are_refused():
    booster = GradientBoostingRegressor(loss="quantile")
    with pytest.raises(DisttreeError, match="different quantiles"):
        GridSearchCV(booster, {"alpha": [0.1, 0.5]}, scoring="pinball_loss").fit(NUMBERS, "amount")
    with pytest.raises(DisttreeError, match="no parameters to draw"):
        RandomizedSearchCV(booster, []).fit(NUMBERS, "amount")


def test_a_randomized_search_draws_what_scikit_learn_draws():
    space = {"max_depth": randint(1, 9), "min_samples_leaf": [1, 20]}
    search = RandomizedSearchCV(DecisionTreeClassifier(), space, n_iter=6, random_state=3).fit(
        CLASSES, "label"
    )
    assert search.cv_results_["params"] == list(model_selection.ParameterSampler(space, 6, random_state=3))
    assert search.report_["candidates_grown"] == 2
    search.set_params(param_distributions={"max_depth": [1, 2]})
    assert len(search.fit(CLASSES, "label").cv_results_["params"]) == 2


def test_early_stopping_settles_the_rounds_of_the_refit():
    booster = GradientBoostingRegressor(50, n_iter_no_change=2)
    search = GridSearchCV(booster, {"learning_rate": [0.5, 1.0]}, cv=3).fit(NUMBERS, "amount")
    rounds = search.cv_results_["n_estimators"]
    assert 1 < rounds[1] < rounds[0] < 50
    assert (
        search.best_estimator_.n_estimators_
        == search.best_estimator_.n_estimators
        == rounds[search.best_index_]
    )


def test_a_fold_without_a_score_is_left_out_of_the_mean():
    frame = pd.DataFrame(
        {"x": np.arange(30) % 10, "y": np.isin(range(30), [0, 10]), "fold": np.arange(30) // 10}
    )
    with pytest.warns(DisttreeWarning, match="test rows of fold 3"):
        search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1]}, cv="fold", scoring="auc").fit(
            frame, "y"
        )
    assert search.best_score_ == 1
    assert search.best_estimator_.feature_names_in_.tolist() == ["x"]


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"depth": [1]}, {}, "Here it is called `max_depth`"),
        ({"max_depth": 3}, {}, "malformed"),
        ({"max_depth": []}, {}, "malformed"),
        ({"max_depth": [1, 0]}, {}, "`max_depth` is 0"),
        ({"criterion": ["gini", "mae"]}, {}, "`criterion` is 'mae'"),
        (
            dict.fromkeys(["max_depth", "max_bins", "max_nodes"], range(2, 1002)),
            {},
            "1,000,000,000 candidates",
        ),
        ({"class_weight": [None, {"low": 0}]}, {}, "cannot be compared"),
        ({"max_depth": [1]}, {"refit": "auc"}, "`refit` is 'auc'"),
    ],
)
def test_a_bad_search_is_refused_before_any_row_is_read(grid, options, message):
    with patch("disttree.training.kept.open_dataset", None), pytest.raises(DisttreeError, match=message):
        GridSearchCV(DecisionTreeClassifier(), grid, **options).fit(CLASSES, "label")


def checkpointed(folder, leaves=(1, 5, 25), **options):
    grid = {"min_samples_leaf": list(leaves), "max_depth": [2, 4]}
    return GridSearchCV(DecisionTreeClassifier(), grid, cv=3, checkpoint=folder, **options)


def test_a_killed_search_resumes_and_a_wider_one_tries_only_what_is_new(tmp_path):
    whole, save = checkpointed(None).fit(CLASSES, "label"), checkpoint.SearchCheckpoint.save

    def dying(self, trials, is_finished):
        save(self, trials, is_finished)
        if len(trials) == 4:
            raise KeyboardInterrupt

    with patch.object(checkpoint.SearchCheckpoint, "save", dying), pytest.raises(KeyboardInterrupt):
        checkpointed(tmp_path).fit(CLASSES, "label")
    resumed = checkpointed(tmp_path).fit(tables.shuffled(CLASSES), "label")
    assert (resumed.report_["resumed_after_candidates"], resumed.report_["candidates_grown"]) == (4, 1)
    assert fold_scores(resumed).tolist() == fold_scores(whole).tolist()
    assert resumed.best_estimator_.fingerprint_ == whole.best_estimator_.fingerprint_
    assert checkpointed(tmp_path, [1, 5, 25, 9]).fit(CLASSES, "label").report_["candidates_grown"] == 1


@pytest.mark.parametrize(
    ("options", "table"), [({"scoring": "auc"}, CLASSES), ({"groups": "count"}, CLASSES), ({}, CLASSES[1:])]
)
def test_scores_of_another_metric_folds_or_data_are_not_resumed(tmp_path, options, table):
    checkpointed(tmp_path).fit(CLASSES, "label")
    assert checkpointed(tmp_path, **options).fit(table, "label").report_["candidates_grown"] == 3


def test_scores_of_other_pruning_folds_are_not_resumed(tmp_path):
    tree = DecisionTreeClassifier(max_depth=2, ccp_folds="k")
    search = GridSearchCV(tree, {"ccp_alpha": ["cv"]}, cv=2, refit=False, checkpoint=tmp_path)
    columns = [np.arange(500) // run % 2 for run in (1, 1, 2)]
    reports = [search.fit(CLASSES.append_column("k", [each]), "label").report_ for each in columns]
    assert [each["candidates_grown"] for each in reports] == [1, 0, 1]


def test_the_saved_checkpoint_resumes_and_the_saved_pickle_opens(tmp_path):
    saved, name = ROOT / "tests/saved", f"search-v{checkpoint.VERSION}"
    expected = json.loads((saved / name / "case.json").read_text())
    shutil.copy(saved / name / "search.npz", tmp_path)
    resumed = checkpointed(tmp_path).fit(CLASSES, "label")
    assert resumed.report_["resumed_after_candidates"] == 4
    for search in (resumed, pickle.loads((saved / name / "search.pickle").read_bytes())):
        assert fold_scores(search).tolist() == expected["scores"]
        assert search.best_estimator_.fingerprint_ == expected["fingerprint"]
    assert b"disttree.estimators" not in pickle.dumps(resumed)


def test_progress_tells_the_candidates_that_are_done(capsys):
    checkpointed(None, verbose=True).fit(CLASSES, "label")
    assert "(4 of 6 candidates, about" in capsys.readouterr().err


def searches(data, n_searches=None, **options):
    jobs = [
        (GradientBoostingClassifier(2, max_depth=1, n_iter_no_change=1), {}, {"refit": False}),
        (DecisionTreeClassifier(), {"max_depth": [1, 2]}, {"groups": "colour"}),
        (DecisionTreeClassifier(ccp_folds=2), {"max_depth": [2], "ccp_alpha": [0, "cv"]}, {}),
        (RandomForestClassifier(max_depth=2), {"n_estimators": [1, 2]}, {"groups": "count"}),
        (GradientBoostingClassifier(max_depth=1), {"n_estimators": [1, 2]}, {"order_by": "when"}),
    ]
    found = [
        GridSearchCV(*job, cv=2, scoring="log_loss", **own | options).fit(data, "label")
        for *job, own in jobs[:n_searches]
    ]
    return [(fold_scores(each).tolist(), each.refit and each.best_estimator_.fingerprint_) for each in found]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return tables.write_parts(tables.shuffled(CLASSES), tmp_path_factory.mktemp("data"), 4)


@pytest.fixture(scope="module")
def on_threads():
    with disttree.use_engine("threads"):
        return searches(CLASSES)


def test_spilled_data_in_small_pieces_gives_the_same_results(files, on_threads):
    with tables.tiny_pieces(60), tuned(position_bytes=1):
        assert searches(files, memory_limit=9000) == on_threads


def test_dask_gives_the_same_results(client, files, on_threads):
    assert searches(files) == on_threads
    with tuned(replica_bytes=0):
        assert searches(files, 2) == on_threads[:2]


def test_spark_gives_the_same_results(spark, files, on_threads):
    with disttree.use_engine(spark), disttree.Dataset(files, "label", task="classification") as data:
        assert searches(data, 2) == on_threads[:2]


@pytest.mark.parametrize(
    "estimator", [DecisionTreeClassifier(max_depth=4), GradientBoostingClassifier(2)], ids=repr
)
def test_three_times_the_folds_take_hardly_more_tasks(estimator, files):
    n_tasks = []
    with (
        clusters.in_process(2) as client,
        disttree.use_engine(client),
        tuned(hand_off_rows=0, replica_bytes=0, short_passes=1 << 30),
    ):
        for n_folds in (2, 6):
            with clusters.logged(client) as log:
                cross_validate(estimator, files, "label", cv=n_folds)
            n_tasks.append(len(log.tasks))
    assert 0 < n_tasks[1] < 1.2 * n_tasks[0]  # a fold's long step takes a pass of its own to check
