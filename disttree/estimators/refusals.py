"""What scikit-learn's estimators take and ours do not: each with the reason, and the nearest alternative."""

from collections.abc import Callable
from typing import Any, NamedTuple

from disttree.algorithms.domains import is_whole, one_of, plain
from disttree.algorithms.parameters import BOOSTING, CART, FOREST, HIST
from disttree.errors import DisttreeError, InputError


class AbsentAttributeError(DisttreeError, AttributeError):
    """This model cannot have that fitted attribute. `hasattr` answers False."""


class Unsupported(NamedTuple):
    name: str
    of: tuple[str, ...]  # algorithms
    matches: Callable[[Any], bool]
    why: str  # it completes "`name` is VALUE, but ..."


def _other_than(*words: str) -> Callable[[Any], bool]:
    return lambda value: not one_of(*words).holds(value)


def _is_not_zero(value: Any) -> bool:
    return not isinstance(value, int | float) or value != 0


_CLASSIC = ("boosting",)
# fmt: off
UNSUPPORTED = (
    Unsupported(
        "splitter", CART, _other_than("best"),
        "only 'best' is supported, since thresholds are never drawn at random. For a random tree, set "
        "`max_features` and `random_state`."),
    Unsupported(
        "class_weight", CART + FOREST, lambda value: isinstance(value, list),
        "a list is for several targets, and a model here predicts one. Give one dict, and fit a model for "
        "each target."),
    Unsupported(
        "criterion", _CLASSIC, _other_than("squared_error", "friedman_mse", "deprecated"),
        "boosted trees always split by the gain of a Newton step. Leave it out, and choose the `loss`."),
    Unsupported(
        "ccp_alpha", _CLASSIC, _is_not_zero,
        "boosted trees are not pruned. Keep them small with `min_impurity_decrease` or `max_leaf_nodes`."),
    Unsupported(
        "min_weight_fraction_leaf", _CLASSIC, _is_not_zero,
        "a boosted tree weighs its rows by their Hessians. Use `min_child_weight`, or give "
        "`min_samples_leaf` a fraction of the rows."),
    Unsupported(
        "loss", _CLASSIC, one_of("exponential").holds,
        "that loss is not built in. Use 'log_loss', or scikit-learn's AdaBoostClassifier around a "
        "DecisionTreeClassifier."),
    Unsupported(
        "loss", BOOSTING, lambda value: callable(value) or hasattr(value, "gradient_hessian"),
        "a model file holds no code. Give the name of a built-in loss."),
    Unsupported(
        "init", _CLASSIC, lambda value: hasattr(value, "fit"),
        "a model file cannot hold another estimator. Put its raw scores in a column, and name that as "
        "`offset` in `fit`."),
    Unsupported(
        "scoring", (HIST,), _other_than("loss"),
        "early stopping goes by the loss alone, which the workers sum. Use 'loss', or search over "
        "`max_iter` with `disttree.GridSearchCV` and its `scoring`."),
    Unsupported(
        "validation_fraction", (HIST,), lambda value: value is None or is_whole(value),
        "each row is held out by a draw of its own, so it must be a share between 0 and 1. To stop by "
        "chosen rows, or by the training rows, give them to `fit` as `X_val`."),
)
# fmt: on


def refuse_unsupported(estimator: object, algorithm: str) -> None:
    for name, algorithms, matches, why in UNSUPPORTED:
        if algorithm in algorithms and matches(value := plain(getattr(estimator, name, None))):
            raise InputError(f"`{name}` is {' '.join(repr(value).split())}, but {why}")


def refuse_monitor(monitor: object) -> None:
    if monitor is not None:
        raise InputError(
            "`monitor` is not supported, since there is no estimator to show it until the last round. Stop "
            "early with `n_iter_no_change`, watch with `verbose`, or add rounds in steps with `warm_start`."
        )


def refuse_several_targets(y: object) -> None:
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        raise InputError(
            f"y has the shape {shape}, but a model predicts one target. Give one value for each row, or use "
            "scikit-learn's MultiOutputRegressor or MultiOutputClassifier around this estimator."
        )


def absent(estimator: object, name: str, why: str) -> AbsentAttributeError:
    return AbsentAttributeError(f"This {type(estimator).__name__} has no `{name}`. {why}")
