"""What `help()` and an editor show of the public API is whole, and true."""

import ast
import doctest
import inspect
import re
import warnings
from importlib.util import find_spec
from pkgutil import resolve_name

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import disttree
from disttree import impurity
from disttree.algorithms.parameters import DECLARED, parameters_of
from tests.helpers.trained import ESTIMATORS, with_few_trees

pytestmark = pytest.mark.quick

NO_EXTENDED_SUMMARY, NO_SEE_ALSO, NO_EXAMPLE = "ES01", "SA01", "EX01"
# The sets of older libraries leave these extras out.
UNRUNNABLE = [] if find_spec("pyiceberg") else ["disttree.Delta", "disttree.Iceberg"]


def public_api():
    """Each object by a dotted name. A member that estimators share comes once, and scikit-learn's never."""
    names = [f"disttree.{name}" for name in disttree.__all__]
    names += [f"disttree.impurity.{name}" for name in impurity.__all__]
    members = {}
    results = [disttree.Evaluation, disttree.PartialDependence, disttree.PermutationImportance]
    for estimator in [*ESTIMATORS, *results, disttree.Dataset, disttree.GridSearchCV]:
        for name, member in inspect.getmembers(estimator):
            function = getattr(member, "fget", member)
            if not name.startswith("_") and function.__module__.startswith("disttree"):
                members.setdefault(function, f"disttree.{estimator.__name__}.{name}")
    return {name: resolve_name(name) for name in [*names, *members.values()]}


API = public_api()


def section(documented, title):
    return {each.name: each.type for each in NumpyDocString(inspect.getdoc(documented))[title]}


def documented_defaults(documented):
    """Each as its `repr`, so that 1, 1.0 and True differ."""
    types = section(documented, "Parameters")
    texts = {name: words.partition(", default=")[2] for name, words in types.items()}
    return {name: repr(ast.literal_eval(text)) for name, text in texts.items() if text}


@pytest.mark.parametrize("name", API)
def test_numpydoc_finds_no_fault(name):
    allowed = {NO_EXTENDED_SUMMARY, NO_SEE_ALSO} | (
        {NO_EXAMPLE} if isinstance(API[name], property) else set()
    )
    assert API[name].__doc__, "numpydoc would accept an inherited docstring"
    assert [error for error in validate(name)["errors"] if error[0] not in allowed] == []


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_an_estimator_documents_the_declared_parameters(estimator):
    defaults = estimator().get_params()
    assert documented_defaults(estimator) == {name: repr(value) for name, value in defaults.items()}
    types = section(estimator, "Parameters")
    for name in set(parameters_of(estimator._algorithm, estimator()._task)) - set(estimator._renamed):
        words = types[name].partition(", default=")[0]
        assert ("None" in words) == DECLARED[name].domain.holds(None), name
        for choice in re.findall(r'"(\w+)"', words):
            DECLARED[name].checked(name, choice)


@pytest.mark.parametrize(
    "name",
    [name for name, each in API.items() if inspect.isfunction(each)]
    + ["disttree.Files", "disttree.Delta", "disttree.Iceberg"],
)
def test_a_function_documents_its_own_defaults(name):
    defaults = {key: each.default for key, each in inspect.signature(API[name]).parameters.items()}
    # The mark for no default is callable, and so is a default callback.
    assert documented_defaults(API[name]) == {
        key: repr(value) for key, value in defaults.items() if not callable(value)
    }


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_an_estimator_documents_its_fitted_attributes(estimator):
    options = {"forest": {"oob_score": True}, "cart": {"ccp_alpha": "cv", "ccp_folds": 2}}.get(
        estimator._algorithm, {}
    )
    model = with_few_trees(estimator(max_depth=1, **options), 20).fit(
        [[1], [2], [3], [4]] * 5, [0, 0, 1, 1] * 5
    )
    fitted = {name for name in dir(model) if name.endswith("_") and not name.startswith("_")}
    assert set(section(estimator, "Attributes")) == fitted - {"model_"}  # whose classes are not public


@pytest.mark.parametrize(
    "name", [name for name, each in API.items() if not isinstance(each, property) and name not in UNRUNNABLE]
)
def test_the_example_runs_as_it_is_shown(name, tmp_path, monkeypatch):
    if name.endswith("to_onnx") and not find_spec("onnx"):
        pytest.skip("onnx is not installed")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(API[name]), {}, name, None, 0)
    report = []
    with warnings.catch_warnings():  # an example may change the filters
        result = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE).run(
            example, out=report.append
        )
    assert result.attempted
    assert not result.failed, "".join(report)
