"""The one declaration of each parameter.

Its check, its flag, its entry in a model file and a checkpoint's digest all follow from it, and a test holds
the estimators' constructors and docstrings to it. `disttree --help` imports this, so it imports no library.
"""

import difflib
import math
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

from disttree.algorithms import ALGORITHMS, BOOSTERS, ENSEMBLES
from disttree.algorithms import domains as d
from disttree.errors import InputError, warn

CART, ID3, C45, FOREST, BOOSTING = ("cart",), ("id3",), ("c45",), ("forest",), BOOSTERS
HIST = "hist-boosting"
MOST_BINS, MOST_CATEGORIES = 65_535, 65_000  # codes take at most two bytes
MOST_FOLDS = 1000


@dataclass(frozen=True)
class Parameter:
    default: Any
    domain: d.Domain
    help: str
    of: tuple[str, ...] | None = None  # the algorithms that take it; None for all
    task: str | None = None  # the one task in which it means anything
    defaults: Mapping[str, Any] = field(default_factory=dict)  # by "ALGORITHM TASK", algorithm or task
    aliases: str = ""  # what LightGBM, XGBoost, CatBoost and MLlib call it
    changes_model: bool = True
    formerly: Any = None  # its value in the models that were saved before it existed, if not its default

    def default_for(self, algorithm: str, task: str) -> Any:
        keys = (f"{algorithm} {task}", *family_of(algorithm), task)
        return next((self.defaults[key] for key in keys if key in self.defaults), self.default)

    def checked(self, name: str, given: Any) -> Any:
        value = self.domain.convert(d.plain(given))
        if not self.domain.holds(value):
            raise refusal(name, d.plain(given), self.domain.words)
        return value


declare: Any = Parameter  # so that each attribute below has the type of its value


class Parameters:
    """The checked value of every parameter, for one fit. Those that are not given take their defaults."""

    # fmt: off
    criterion: str = declare(
        "gini", d.NAME, "The impurity: gini, entropy or error; squared_error, absolute_error or poisson.",
        CART + FOREST, defaults={"regression": "squared_error"}, aliases="impurity")
    max_depth: int | None = declare(
        None, d.whole(1) | d.NONE, "The deepest a leaf may be.", defaults={"boosting": 3}, aliases="depth")
    min_samples_split: float = declare(
        2, d.amount(2), "The fewest rows in a node that is split.", CART + ID3 + ENSEMBLES)
    min_samples_leaf: float = declare(
        1, d.amount(1), "The fewest rows in a leaf.", CART + C45 + ENSEMBLES,
        defaults={"c45": 2, HIST: 20},
        aliases="min_child_samples min_data_in_leaf min_data minInstancesPerNode")
    min_weight_fraction_leaf: float = declare(
        0.0, d.real("from 0 to 0.5", lambda x: 0 <= x <= 0.5), "The least share of the weight in a leaf.",
        CART + FOREST, aliases="minWeightFractionPerNode")
    min_impurity_decrease: float = declare(
        0.0, d.NOT_NEGATIVE, "The least gain of a split.", CART + ENSEMBLES,
        aliases="gamma min_split_gain min_gain_to_split min_split_loss minInfoGain")
    max_leaf_nodes: int | None = declare(
        None, d.whole(2) | d.NONE, "Grow best first, up to this many leaves.", CART + ENSEMBLES,
        defaults={HIST: 31}, aliases="num_leaves max_leaves")
    monotonic_cst: dict[str, int] | list[int] | None = declare(
        None, d.DIRECTIONS | d.NONE, "Features with which predictions only rise (1) or fall (-1).",
        CART + ENSEMBLES, aliases="monotone_constraints monotone_constraint mc")
    interaction_cst: list[list[str | int]] | str | None = declare(
        None, d.one_of("pairwise", "no_interactions") | d.NONE | d.GROUPS,
        "The groups of features that may share a branch.", BOOSTING, aliases="interaction_constraints")
    category_penalty: float | str = declare(
        "auto", d.NOT_NEGATIVE | d.one_of("auto"),
        "How much of its gain by chance a feature of many categories loses.", CART + FOREST, formerly=0.0)
    ccp_alpha: float | str = declare(
        0.0, d.NOT_NEGATIVE | d.one_of("cv", "cv-1se"),
        "Prune at this price of a leaf; or one tree by folds: cv or cv-1se.", CART + FOREST, aliases="cp")
    ccp_folds: int | str = declare(
        10, d.whole(2, MOST_FOLDS) | d.COLUMN, "The folds to prune by: their number, or their column.", CART,
        aliases="xval")
    class_weight: Mapping[Any, float] | str | None = declare(
        None, d.one_of("balanced", "balanced_subsample") | d.WEIGHTS | d.NONE, "The weight of each class.",
        task="classification", aliases="scale_pos_weight is_unbalance class_weights")

    confidence: float = declare(
        0.25, d.real("above 0 and at most 0.5", lambda x: 1e-15 < x <= 0.5), "Lower prunes more.", C45)
    prune: bool = declare(True, d.SWITCH, "Whether to prune the tree.", C45)
    subtree_raising: bool = declare(True, d.SWITCH, "Whether pruning may raise a subtree.", C45)
    min_gap: float = declare(1e-5, d.NOT_NEGATIVE, "The least gap between numbers to cut in.", C45)

    n_estimators: int = declare(
        100, d.whole(1), "The number of trees, or the most rounds.", ENSEMBLES,
        aliases="num_boost_round num_iterations num_round num_trees iterations max_iter")
    warm_start: bool = declare(
        False, d.SWITCH, "Whether a fit adds to the trees that the estimator has.", ENSEMBLES,
        aliases="init_model xgb_model", changes_model=False)
    max_features: float | str | None = declare(
        None, d.amount(1) | d.one_of("sqrt", "log2") | d.NONE, "The features that each node draws.",
        CART + ENSEMBLES, defaults={"forest classification": "sqrt", "forest regression": 1.0, HIST: 1.0},
        aliases="colsample_bynode colsample_bytree colsample_bylevel feature_fraction featureSubsetStrategy")
    random_state: Any = declare(
        None, d.SEED | d.NONE, "The seed of all draws. None is 0.", aliases="seed random_seed")
    bootstrap: bool = declare(True, d.SWITCH, "Whether each tree draws its own sample of the rows.", FOREST)
    max_samples: float | None = declare(
        None, d.amount(1) | d.NONE, "The rows that each tree draws, on average.", FOREST,
        aliases="subsample subsamplingRate")
    oob_score: bool = declare(False, d.SWITCH, "Whether to score the forest out of bag.", FOREST)

    loss: str = declare(
        "log_loss", d.NAME,
        "The loss: log_loss; squared_error, absolute_error, quantile, huber, poisson, gamma or tweedie.",
        BOOSTING, defaults={"regression": "squared_error"}, aliases="objective loss_function lossType")
    alpha: float = declare(
        0.9, d.PROPER_FRACTION, "The quantile to predict, or past which Huber's loss is linear.", BOOSTING,
        "regression", aliases="quantile_alpha quantile")
    tweedie_power: float = declare(
        1.5, d.real("from 1 to 2", lambda x: 1 <= x <= 2), "From 1, which is Poisson, to 2, which is gamma.",
        BOOSTING, "regression", aliases="tweedie_variance_power variance_power")
    init: str | None = declare(
        None, d.one_of("zero") | d.NONE, "Start the scores at zero, not at the best constant.", ("boosting",))
    learning_rate: float = declare(
        0.1, d.real("above 0 and at most 100", lambda x: 0 < x <= 100), "What each step is multiplied by.",
        BOOSTING, aliases="eta shrinkage_rate stepSize")
    l2_regularization: float = declare(
        0.0, d.HESSIAN, "Added to each leaf's Hessian.", BOOSTING,
        aliases="reg_lambda lambda lambda_l2 l2_leaf_reg")
    min_child_weight: float = declare(
        1e-3, d.HESSIAN, "The least Hessian in a leaf.", BOOSTING, aliases="min_sum_hessian_in_leaf")
    max_delta_step: float | str | None = declare(
        "auto", d.NOT_NEGATIVE | d.one_of("auto") | d.NONE, "The largest step of a leaf, before shrinking.",
        BOOSTING, aliases="max_leaf_output")
    subsample: float = declare(
        1.0, d.FRACTION, "The share of the rows that each round uses.", BOOSTING,
        aliases="bagging_fraction subsamplingRate")
    gradient_subsample: float = declare(
        1.0, d.FRACTION, "The share of the rows that each tree uses, drawn by the sizes of their gradients.",
        BOOSTING, aliases="data_sample_strategy sampling_method top_rate")
    gradient_bits: int | None = declare(
        None, d.whole(2, 8) | d.NONE, "Round the gradients to this many bits, up or down at random.",
        BOOSTING, aliases="use_quantized_grad num_grad_quant_bins")
    n_iter_no_change: int | None = declare(
        None, d.whole(1) | d.NONE, "Stop after this many rounds that do not improve.", BOOSTING,
        defaults={HIST: 10}, aliases="early_stopping_rounds early_stopping_round early_stopping")
    early_stopping: bool | str = declare(
        "auto", d.SWITCH | d.one_of("auto"), "Whether to stop early. auto does, on many rows.", (HIST,))
    validation_fraction: float = declare(
        0.1, d.PROPER_FRACTION, "The share of the rows that is held out to stop by.", BOOSTING)
    tol: float = declare(
        1e-4, d.NOT_NEGATIVE, "The least fall in the held-out loss that counts.", BOOSTING,
        defaults={HIST: 1e-7}, aliases="min_delta validationTol")

    max_bins: int | None = declare(
        255, d.whole(2, MOST_BINS) | d.NONE, "The bins of each numeric feature. None tries every threshold.",
        defaults={"id3": None, "c45": None}, aliases="max_bin border_count")
    max_categories: int = declare(
        1024, d.whole(1, MOST_CATEGORIES), "A feature's rarer categories are treated as one.")
    max_nodes: int = declare(10_000_000, d.whole(1, 2**30), "A tree with more nodes is an error.")
    features: list[str | int] | None = declare(
        None, d.COLUMNS | d.NONE, "Use only these columns.", aliases="featuresCol")
    categorical: list[str | int] | None = declare(
        None, d.COLUMNS | d.NONE, "Treat these columns as categories.",
        aliases="categorical_feature categorical_features cat_features")

    memory_limit: int | str | None = declare(
        None, d.SIZE | d.NONE, "The memory for each process, such as 2GB.", changes_model=False)
    checkpoint: str | PathLike[str] | None = declare(
        None, d.FOLDER | d.NONE, "Save progress here, and resume from it.", changes_model=False)
    n_jobs: int | None = declare(
        None, d.THREADS | d.NONE, "The threads in this process. None uses every core.",
        aliases="nthread num_threads thread_count", changes_model=False)
    # fmt: on

    def __init__(self, algorithm: str, is_regression: bool, **given: Any) -> None:
        self.algorithm, self.is_regression = algorithm, is_regression
        self.is_boosting = algorithm in BOOSTERS
        self.task = "regression" if is_regression else "classification"
        for name, parameter in DECLARED.items():
            value = given.pop(name, parameter.default_for(algorithm, self.task))
            setattr(self, name, parameter.checked(name, value))
        if given:
            raise InputError(unknown_parameter(next(iter(given)), DECLARED))
        self.memory_bytes = d.n_bytes(self.memory_limit)
        if is_regression and self.class_weight is not None:
            raise InputError(
                "Regression has no classes to weigh. Leave out the class weights, or weigh the rows."
            )
        if algorithm in ENSEMBLES and isinstance(self.ccp_alpha, str):
            raise refusal("ccp_alpha", self.ccp_alpha, "a number for a forest, whose trees have no folds")
        if not self.bootstrap and self.max_samples is not None:
            raise refusal("max_samples", self.max_samples, "None without `bootstrap`")
        if not self.bootstrap and self.oob_score:
            raise refusal("oob_score", self.oob_score, "False without `bootstrap`")

    def but(self, **values: Any) -> "Parameters":
        """A copy with some other values, which are taken as checked."""
        vars(other := copy(self)).update(values)
        other.memory_bytes = d.n_bytes(other.memory_limit)
        return other

    def as_json(self) -> dict[str, Any]:
        """Those that shape the model. Class weights become pairs, since JSON's keys can only be strings."""
        names = parameters_of(self.algorithm, self.task)
        values = {name: getattr(self, name) for name in names if DECLARED[name].changes_model}
        if isinstance(self.class_weight, Mapping):
            pairs = self.class_weight.items()
            values["class_weight"] = [[_json_label(label), float(weight)] for label, weight in pairs]
        return {name: _json_number(value) for name, value in values.items()}

    def changed(self) -> dict[str, Any]:
        """Those of `as_json` that differ from their defaults, so that a new parameter changes no digest."""
        usual = Parameters(self.algorithm, self.is_regression).as_json()
        return {name: value for name, value in self.as_json().items() if repr(value) != repr(usual[name])}

    @property
    def weightless_classes(self) -> frozenset[Any]:
        """Their rows are left out."""
        weights = self.class_weight if isinstance(self.class_weight, Mapping) else {}
        return frozenset(label for label, weight in weights.items() if not weight)

    @property
    def draws_gradients(self) -> bool:
        return self.gradient_subsample < 1 or self.gradient_bits is not None

    def min_leaf_rows(self, n_rows: int) -> int:
        return row_count(self.min_samples_leaf, n_rows)

    def n_drawn(self, n_features: int) -> int:
        """`max_features` as a number."""
        wanted = self.max_features
        if isinstance(wanted, str):
            wanted = math.isqrt(n_features) if wanted == "sqrt" else n_features.bit_length() - 1
        count = n_features if wanted is None else wanted if d.is_whole(wanted) else wanted * n_features
        rounded = math.ceil(count) if self.algorithm == HIST else int(count)  # both as in scikit-learn
        return min(max(1, rounded), n_features)


DECLARED = {name: value for name, value in vars(Parameters).items() if isinstance(value, Parameter)}


def parameters_of(algorithm: str, task: str | None = None) -> list[str]:
    """The names that an algorithm takes: for one task, or for either."""
    return [
        name
        for name, each in DECLARED.items()
        if (each.of is None or set(family_of(algorithm)) & set(each.of))
        and (task is None or each.task in (None, task))
    ]


def as_recorded(algorithm: str, recorded: Mapping[str, Any]) -> dict[str, Any]:
    """A fitted model's parameters, with the former value of each that is newer than the model."""
    formerly = {name: DECLARED[name].formerly for name in parameters_of(algorithm)}
    return {name: value for name, value in formerly.items() if value is not None} | dict(recorded)


def family_of(algorithm: str) -> list[str]:
    """The algorithm, and any that it was registered as `like`."""
    like = algorithm in ALGORITHMS and ALGORITHMS[algorithm].like
    return [algorithm, *family_of(like)] if like else [algorithm]


def row_count(limit: float, n_rows: int) -> int:
    """A `min_samples_*` parameter in rows."""
    return min(int(limit), n_rows + 1) if d.is_whole(limit) else math.ceil(limit * n_rows)


def warn_of_unreachable_leaves(max_leaf_nodes: int | None, max_depth: int | None) -> None:
    if max_leaf_nodes and max_depth and (max_leaf_nodes - 1).bit_length() > max_depth:
        warn(
            f"`max_leaf_nodes` is {max_leaf_nodes:,}, but a `max_depth` of {max_depth} allows only "
            f"{2**max_depth:,} leaves. Raise `max_depth`, or set it to None."
        )


def refusal(name: str, value: object, wanted: str) -> InputError:
    return InputError(f"`{name}` is {value!r}, but must be {wanted}.")


def our_name(name: str, among: Iterable[str]) -> str | None:
    """The parameter that another library calls `name`, whatever its case, hyphens and underscores."""

    def folded(word: str) -> str:
        return word.casefold().replace("_", "").replace("-", "")

    names = {ours: [ours, *DECLARED[ours].aliases.split()] for ours in among if ours in DECLARED}
    return next((ours for ours, each in names.items() if folded(name) in map(folded, each)), None)


def unknown_parameter(name: str, known: Iterable[str], renamed: Mapping[str, str] = {}) -> str:
    """The message for a name that is not among the `known` ones, some of which are declared ones renamed."""
    known = list(known)
    if ours := our_name(name, [*known, *renamed]):
        return f"There is no parameter `{name}`. Here it is called `{renamed.get(ours, ours)}`."
    if others := our_name(name, DECLARED):
        owners = ", ".join(DECLARED[others].of or ())
        return f"There is no parameter `{name}` here. Only other estimators ({owners}) take `{others}`."
    nearest = difflib.get_close_matches(name, known, n=1)
    fix = f"Did you mean `{nearest[0]}`?" if nearest else f"The parameters are {', '.join(sorted(known))}."
    return f"There is no parameter `{name}`. {fix}"


def _json_label(label: Any) -> Any:
    label = d.plain(label)
    return label if label is None or isinstance(label, str | int | float) else str(label)


def _json_number(value: Any) -> Any:
    """A `Fraction` becomes a float."""
    return value if value is None or isinstance(value, str | int | float | list | dict) else float(value)
