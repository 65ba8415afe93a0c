"""Every estimator follows the one declaration of each parameter."""

import inspect
import json
import pickle
import warnings
from copy import copy

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import disttree
from disttree import DecisionTreeClassifier, DisttreeError, GradientBoostingClassifier, RandomForestClassifier
from disttree.algorithms.parameters import DECLARED, parameters_of
from disttree.estimators.public import public
from disttree.estimators.refusals import UNSUPPORTED
from tests.helpers import tables
from tests.helpers.command import refusal
from tests.helpers.golden import SAVED_CASES, golden_table
from tests.helpers.trained import ESTIMATORS

TABLE = tables.class_table(200)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_constructor_has_the_declared_names_and_defaults(estimator):
    algorithm, task = estimator._algorithm, estimator()._task
    declared = {name: DECLARED[name].default_for(algorithm, task) for name in parameters_of(algorithm, task)}
    assert repr(estimator()._settings()) == repr(declared)
    others = set(inspect.signature(estimator).parameters) - set(estimator._arguments_for(declared))
    assert others == {"verbose"} | {each.name for each in UNSUPPORTED if algorithm in each.of} - set(
        parameters_of(algorithm)
    )


@pytest.mark.parametrize("name", list(SAVED_CASES)[:9])
def test_any_numpy_scalar_serves_for_any_parameter(name, tmp_path):
    case, table = SAVED_CASES[name][0], golden_table(300)
    model = case.unfitted(random_state=3, n_jobs=2, memory_limit=10**9, max_nodes=127)
    narrow = {bool: np.bool_, int: np.min_scalar_type, float: np.float64, str: np.str_}
    scalars = {
        key: narrow[int](value).type(value) if type(value) is int else narrow[type(value)](value)
        for key, value in model.get_params().items()
        if type(value) in narrow
    }
    other = clone(model).set_params(**scalars | {"random_state": np.int64(3)})
    with warnings.catch_warnings(action="ignore", category=disttree.DisttreeWarning):
        for each, file in ((model, "plain.json"), (other, "numpy.json")):
            del each.fit(table, case.target, case.weight).metadata_["trained_at"]
            each.save(tmp_path / file)
    assert (tmp_path / "numpy.json").read_bytes() == (tmp_path / "plain.json").read_bytes()


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_gives_the_seed(generator):
    found = [
        RandomForestClassifier(2, random_state=generator(seed)).fit(TABLE, "label") for seed in (1, 1, 2)
    ]
    assert found[0].fingerprint_ == found[1].fingerprint_ != found[2].fingerprint_


def test_a_single_tree_draws_nothing_unless_asked():
    found = [DecisionTreeClassifier(random_state=seed).fit(TABLE, "label") for seed in (None, 7)]
    assert found[0].fingerprint_ == found[1].fingerprint_


@pytest.mark.parametrize("model", [DecisionTreeClassifier(max_depth=1), RandomForestClassifier(1)], ids=repr)
def test_a_model_from_before_a_parameter_has_its_former_value(model, tmp_path):
    def as_if_older(estimator):
        vars(older := copy(estimator)).pop("category_penalty")
        return pickle.loads(pickle.dumps(older))

    assert as_if_older(model).category_penalty == "auto"  # it has grown nothing yet
    (fitted := clone(model).fit(TABLE, "label")).save(path := tmp_path / "model.json")
    assert disttree.load(path).category_penalty == "auto"
    del (document := json.loads(path.read_text()))["parameters"]["category_penalty"]
    path.write_text(json.dumps(document))
    assert disttree.load(path).category_penalty == as_if_older(fitted).category_penalty == 0.0


class Annotated(DecisionTreeClassifier):
    def __init__(self, note="", max_depth=None):
        super().__init__("entropy", max_depth=max_depth)
        self.note = note


def test_a_subclass_may_add_parameters_and_fix_others():
    model = clone(Annotated("nightly")).set_params(max_depth=2).fit(TABLE, "label")
    assert model.get_params() == {"note": "nightly", "max_depth": 2}
    assert (
        model.fingerprint_ == DecisionTreeClassifier("entropy", max_depth=2).fit(TABLE, "label").fingerprint_
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("num_leaves", "called `max_leaf_nodes`"),
        ("eta", "called `learning_rate`"),
        ("reg_lambda", "called `l2_regularization`"),
        ("maxDepth", "called `max_depth`"),
        ("max_dept", "Did you mean `max_depth`"),
        ("category_penalty", r"Only other estimators \(cart, forest\)"),
        ("zzz", "The parameters are .*max_depth"),
    ],
)
def test_an_unknown_name_is_answered_with_ours(name, words):
    with pytest.raises(ValueError, match=words):
        GradientBoostingClassifier().set_params(**{name: 3})
    with pytest.raises(TypeError, match=words) as caught:
        GradientBoostingClassifier(**{name: 3})
    assert isinstance(caught.value, DisttreeError)


@pytest.mark.parametrize(
    ("flags", "ours"),
    [
        ("--eta 0.1", "--learning-rate"),
        ("--min-child-samples=5", "--min-samples-leaf"),
        ("--max_depth 3", "--max-depth"),
        ("--warm-start", "--continue-from"),
    ],
)
def test_an_unknown_flag_is_answered_with_ours(flags, ours):
    assert refusal("train", "data", "--target", "y", "--out", "m.json", *flags.split()).endswith(f"{ours}.")


@pytest.mark.parametrize("wrap", [clone, make_pipeline])
def test_a_warning_points_at_the_callers_line(wrap):
    with pytest.warns(disttree.DisttreeWarning) as caught:
        wrap(DecisionTreeClassifier(max_categories=2)).fit(TABLE.drop_columns("label"), ["a"] * 199 + [None])
    assert len(caught) >= 3
    assert {each.filename for each in caught} == {__file__}


def test_a_public_estimator_needs_its_own_algorithm_and_every_declared_parameter():
    with pytest.raises(TypeError, match="DecisionTreeClassifier loads these models"):
        public(type("Twin", (DecisionTreeClassifier,), {}))
    with pytest.raises(TypeError, match="`criterion` is declared for Short"):
        public(type("Short", (Annotated,), {}))
