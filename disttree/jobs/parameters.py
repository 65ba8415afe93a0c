"""The parameters of a fit, checked before any data is read."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from disttree import impurity
from disttree.binning.plan import MOST_BINS
from disttree.errors import InputError, listed
from disttree.jobs.memory import parse_size

CLASS_CRITERIA = {
    "gini": impurity.GINI,
    "entropy": impurity.ENTROPY,
    "log_loss": impurity.ENTROPY,
    "error": impurity.ERROR,
}
REGRESSION_CRITERIA = {
    "squared_error": impurity.VARIANCE,
    "variance": impurity.VARIANCE,
    "absolute_error": impurity.ABSOLUTE_ERROR,
    "mae": impurity.ABSOLUTE_ERROR,
}
REGRESSION_LOSSES = ("squared_error", "absolute_error", "quantile")
MOST_CATEGORIES = 65_000

_SHARED = ("max_depth", "class_weight", "max_bins", "max_categories", "max_nodes", "features", "categorical")
_CART_ONLY = ("criterion", "min_impurity_decrease", "max_leaf_nodes", "ccp_alpha")
_ENSEMBLE = ("n_estimators", "max_features", "random_state", "min_samples_split", "min_samples_leaf")
_EARLY_STOPPING = ("validation_fraction", "n_iter_no_change", "tol")
_BOOSTING = ("loss", "alpha", "learning_rate", "l2_regularization", "subsample", *_EARLY_STOPPING)
PARAMETERS_OF = {
    "cart": (*_CART_ONLY, "min_samples_split", "min_samples_leaf", *_SHARED),
    "id3": ("min_samples_split", *_SHARED),
    "c45": ("confidence", "min_samples_leaf", "prune", "subtree_raising", "min_gap", *_SHARED),
    "forest": (*_ENSEMBLE, *_CART_ONLY, "bootstrap", "max_samples", "oob_score", *_SHARED),
    "boosting": (
        *_ENSEMBLE,
        *_BOOSTING,
        "max_leaf_nodes",
        *(name for name in _SHARED if name != "class_weight"),
    ),
}
DEFAULTS_OF: dict[str, dict[str, Any]] = {  # where they differ from those below
    "cart": {},
    "id3": {"max_bins": None},
    "c45": {"max_bins": None, "min_samples_leaf": 2},
    "forest": {"max_features": "default"},
    "boosting": {"max_depth": 3},
}


@dataclass(frozen=True)
class Resources:
    """What a run may use. Nothing here changes the model."""

    n_jobs: int | None = None
    memory_limit: int | str | None = None
    checkpoint: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        check_n_jobs(self.n_jobs)
        parse_size(self.memory_limit)
        if self.checkpoint is not None and not (
            isinstance(self.checkpoint, str | os.PathLike) and self.checkpoint
        ):
            raise InputError(
                f"`checkpoint` is {self.checkpoint!r}, but must be a folder's path or URL, or None."
            )

    @property
    def memory_bytes(self) -> int | None:
        return parse_size(self.memory_limit)


@dataclass(frozen=True)
class Parameters:
    """Everything that can change the model. docs/api.md gives the meanings."""

    algorithm: str
    is_regression: bool
    criterion: str = "default"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_impurity_decrease: float = 0.0
    max_leaf_nodes: int | None = None
    class_weight: Mapping[Any, float] | str | None = None
    ccp_alpha: float = 0.0
    confidence: float = 0.25
    prune: bool = True
    subtree_raising: bool = True
    min_gap: float = 1e-5
    max_bins: int | None = 255
    max_categories: int = 1024
    max_nodes: int = 10_000_000
    features: Iterable[str | int] | None = None
    categorical: Iterable[str | int] | None = None
    n_estimators: int = 100
    max_features: float | str | None = None
    random_state: int | None = None
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool = False
    loss: str = "default"
    alpha: float = 0.9
    learning_rate: float = 0.1
    l2_regularization: float = 0.0
    subsample: float = 1.0
    validation_fraction: float = 0.1
    n_iter_no_change: int | None = None
    tol: float = 1e-4

    def __post_init__(self) -> None:
        if self.is_regression and self.algorithm in ("id3", "c45"):
            raise InputError(f"{self.algorithm} only classifies. Use cart for regression.")
        if self.is_regression and self.class_weight is not None:
            raise InputError(
                "Regression has no classes to weigh. Leave out the class weights, or weigh the rows."
            )
        if isinstance(self.criterion, str) and self.criterion == "default":
            usual = (
                "squared_error"
                if self.is_regression
                else "entropy"
                if self.algorithm in ("id3", "c45")
                else "gini"
            )
            object.__setattr__(self, "criterion", usual)
        task = "regression" if self.is_regression else "classification"
        is_known = isinstance(self.criterion, str) and self.criterion in self._criteria
        self._require("criterion", is_known, f"one of {listed(self._criteria)} for {task}")
        self._whole("max_depth", 1, optional=True)
        self._whole("max_leaf_nodes", 2, optional=True)
        self._whole("max_bins", 2, MOST_BINS, optional=True)
        self._whole("max_categories", 1, MOST_CATEGORIES)
        self._whole("max_nodes", 1, 2**30)
        for name, least in (("min_samples_split", 2), ("min_samples_leaf", 1)):
            value = getattr(self, name)
            is_valid = value >= least if is_whole(value) else _is_real(value) and 0 < value <= 1
            self._require(name, is_valid, f"a whole number of at least {least}, or a fraction of the rows")
        for name in ("min_impurity_decrease", "ccp_alpha", "min_gap"):
            self._require(name, _is_real(getattr(self, name)) and getattr(self, name) >= 0, "0 or more")
        is_valid = _is_real(self.confidence) and 1e-15 < self.confidence <= 0.5
        self._require("confidence", is_valid, "above 0 and at most 0.5")
        for name in ("prune", "subtree_raising"):
            self._require(name, isinstance(getattr(self, name), bool | np.bool_), "True or False")
        weights = self.class_weight
        if isinstance(weights, Mapping):
            is_valid = all(_is_real(each) and (each == 0 or 1e-50 < each < 1e50) for each in weights.values())
            self._require("class_weight", is_valid, "made of weights that are 0, or between 1e-50 and 1e50")
        else:
            is_valid = weights is None or (isinstance(weights, str) and weights == "balanced")
            self._require("class_weight", is_valid, "None, 'balanced' or a dict from class to weight")
        for name in ("features", "categorical"):
            object.__setattr__(self, name, self._column_list(name))
        self._check_ensemble()

    def _check_ensemble(self) -> None:
        losses = REGRESSION_LOSSES if self.is_regression else ("log_loss",)
        for name, usual in (("loss", losses[0]), ("max_features", 1.0 if self.is_regression else "sqrt")):
            if isinstance(getattr(self, name), str) and getattr(self, name) == "default":
                object.__setattr__(self, name, usual)
        if isinstance(self.random_state, np.random.RandomState):
            object.__setattr__(self, "random_state", int(self.random_state.randint(2**31)))
        self._require("loss", isinstance(self.loss, str) and self.loss in losses, f"one of {listed(losses)}")
        self._whole("n_estimators", 1)
        self._whole("random_state", 0, optional=True)
        self._whole("n_iter_no_change", 1, optional=True)
        for name, words in (("max_features", ("sqrt", "log2")), ("max_samples", ())):
            value = getattr(self, name)
            is_amount = value >= 1 if is_whole(value) else _is_real(value) and 0 < value <= 1
            wanted = f"a whole number, a fraction, {''.join(f'{word!r}, ' for word in words)}or None"
            self._require(
                name, is_amount or value is None or (isinstance(value, str) and value in words), wanted
            )
        for name in ("bootstrap", "oob_score"):
            self._require(name, isinstance(getattr(self, name), bool | np.bool_), "True or False")
        self._require("max_samples", self.bootstrap or self.max_samples is None, "None without `bootstrap`")
        self._require("oob_score", self.bootstrap or not self.oob_score, "False without `bootstrap`")
        for name in ("alpha", "validation_fraction"):
            self._require(
                name, _is_real(getattr(self, name)) and 0 < getattr(self, name) < 1, "between 0 and 1"
            )
        for name in ("l2_regularization", "tol"):
            self._require(
                name, _is_real(getattr(self, name)) and 0 <= getattr(self, name) < 1e100, "0 or more"
            )
        self._require(
            "subsample", _is_real(self.subsample) and 0 < self.subsample <= 1, "above 0 and at most 1"
        )
        is_valid = _is_real(self.learning_rate) and 0 < self.learning_rate <= 100
        self._require("learning_rate", is_valid, "above 0 and at most 100")

    @property
    def draws_rows(self) -> bool:
        if self.algorithm == "boosting":
            return bool(self.subsample < 1 or self.n_iter_no_change)
        return self.algorithm == "forest" and bool(self.bootstrap)

    def n_drawn(self, n_features: int) -> int:
        """`max_features` as a number."""
        wanted = self.max_features
        if isinstance(wanted, str):
            wanted = math.isqrt(n_features) if wanted == "sqrt" else n_features.bit_length() - 1
        count = n_features if wanted is None else wanted if is_whole(wanted) else wanted * n_features
        return min(max(1, int(count)), n_features)

    @property
    def _criteria(self) -> dict[str, int]:
        return REGRESSION_CRITERIA if self.is_regression else CLASS_CRITERIA

    @property
    def criterion_code(self) -> int:
        return self._criteria[self.criterion]

    def _require(self, name: str, is_valid: object, wanted: str) -> None:
        if not is_valid:
            raise InputError(f"`{name}` is {getattr(self, name)!r}, but must be {wanted}.")

    def _whole(self, name: str, least: int, most: float = math.inf, optional: bool = False) -> None:
        value = getattr(self, name)
        wanted = f"a whole number of at least {least}" + (f" and at most {most:,}" if most < math.inf else "")
        is_valid = optional if value is None else is_whole(value) and least <= value <= most
        self._require(name, is_valid, wanted + (", or None" if optional else ""))

    def _column_list(self, name: str) -> list[str | int] | None:
        value = getattr(self, name)
        if value is None:
            return None
        items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        self._require(name, all(isinstance(i, str) or is_whole(i) for i in items), "a list of column names")
        return [str(item) if isinstance(item, str) else int(item) for item in items]

    def as_json(self) -> dict[str, Any]:
        """For the model file. Class weights become pairs, since JSON's keys can only be strings."""
        values = {name: _plain(getattr(self, name)) for name in PARAMETERS_OF[self.algorithm]}
        if isinstance(self.class_weight, Mapping):
            values["class_weight"] = [
                [_plain(key), float(weight)] for key, weight in self.class_weight.items()
            ]
        values.pop("class_weight" if self.is_regression else "alpha", None)
        return values


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_real(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float | list) else str(value)


def row_count(limit: float, n_rows: int) -> int:
    """A `min_samples_*` parameter in rows."""
    return min(int(limit), n_rows + 1) if is_whole(limit) else math.ceil(limit * n_rows)


def check_n_jobs(n_jobs: object) -> None:
    if n_jobs is not None and (not is_whole(n_jobs) or n_jobs == 0):
        raise InputError(f"`n_jobs` is {n_jobs!r}, but must be a number of threads, or None for all cores.")
