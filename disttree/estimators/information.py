"""ID3 and C4.5: trees that split by information, with a branch for each category."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from disttree.estimators.base import Seed, TreeClassifier
from disttree.estimators.public import public


@public
class ID3Classifier(TreeClassifier):
    """Quinlan's ID3: split on the largest information gain until a node is pure or nothing gains.

    A categorical feature gets a branch for each value, and a numeric one a threshold. Missing is a value of
    its own. An empty branch, or a value that a node never saw, predicts the node's own distribution.

    Parameters
    ----------
    max_depth : int or None, default=None
        The greatest depth of a leaf; the root has depth 0. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a fraction of all rows.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies `sample_weight`. "balanced" weighs each class in inverse
        proportion to its frequency.
    max_bins : int or None, default=None
        A numeric feature with more distinct values is cut at quantiles. None tries every threshold.
    max_categories : int, default=1024
        The most categories that a feature keeps apart. Its rarer ones are treated as one.
    max_nodes : int, default=10_000_000
        A tree that grows past this many nodes is an error.
    random_state : int, numpy.random.RandomState, numpy.random.Generator or None, default=None
        Accepted as in scikit-learn. A single tree draws nothing, so it has no effect.
    features : list of str or int, or None, default=None
        The columns to use, by name or position. None uses all but the target and the weight.
    categorical : list of str or int, or None, default=None
        Numeric or temporal columns to treat as categories, as strings and booleans always are.
    memory_limit : int, str or None, default=None
        The memory for the fit in each process: bytes, or text such as "2GB". Data that does not fit spills to
        disk. It does not change the model.
    checkpoint : str, path-like or None, default=None
        A folder or URL in which to save progress, and from which a killed fit resumes.
    n_jobs : int or None, default=None
        The threads in this process. None and -1 use every core, and -2 all but one.
    verbose : bool or int, default=False
        Print a line to standard error after each pass over the data.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    n_classes_ : int
        Their number.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, in the input's order. With a separate `y` and no `features`, these are all the
        columns of `X`, and one that was left out has an importance of 0.
    n_features_in_ : int
        The number of features.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the impurity that the splits remove.
    n_outputs_ : int
        The number of targets: 1.
    fingerprint_ : str
        A SHA-256 of the model's content.
    metadata_ : dict
        When, by which version and from what it was trained, and any keys that you add.
    report_ : dict
        The fit's rows, passes and warnings. A model file does not keep it.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import ID3Classifier
    >>> data = pd.DataFrame({"sky": ["sun", "cloud", "rain"] * 3, "play": ["yes", "yes", "no"] * 3})
    >>> tree = ID3Classifier().fit(data, "play")
    >>> tree.to_rules()["rule"].tolist()
    ['sky is cloud', 'sky is rain', 'sky is sun']
    """

    _algorithm = "id3"

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        class_weight: Mapping[Any, float] | str | None = None,
        max_bins: int | None = None,
        max_categories: int = 1024,
        max_nodes: int = 10_000_000,
        random_state: Seed = None,
        features: Iterable[str | int] | None = None,
        categorical: Iterable[str | int] | None = None,
        memory_limit: int | str | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())


@public
class C45Classifier(TreeClassifier):
    """Quinlan's C4.5, giving the tree that Weka's J48 gives with the columns in name order.

    It splits by gain ratio, with a branch for each category, and prunes by estimated error. A row that lacks
    a tested value goes down every branch with a fraction of its weight.

    Parameters
    ----------
    confidence : float, default=0.25
        The confidence level for pruning, above 0 and at most 0.5. Lower prunes more. J48's ``-C``.
    min_samples_leaf : int or float, default=2
        The least weight in at least two branches of a split. A float is a fraction of all rows. J48's ``-M``.
    prune : bool, default=True
        Whether to prune the tree. False is J48's ``-U``.
    subtree_raising : bool, default=True
        Whether pruning may put a node's largest branch in its place. False is J48's ``-S``.
    min_gap : float, default=1e-5
        No threshold falls between numbers closer than this. J48 fixes it at this default.
    max_depth : int or None, default=None
        The greatest depth of a leaf; the root has depth 0. None sets no limit.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies `sample_weight`. "balanced" weighs each class in inverse
        proportion to its frequency.
    max_bins : int or None, default=None
        A numeric feature with more distinct values is cut at quantiles. None tries every threshold.
    max_categories : int, default=1024
        The most categories that a feature keeps apart. Its rarer ones are treated as one.
    max_nodes : int, default=10_000_000
        A tree that grows past this many nodes is an error.
    random_state : int, numpy.random.RandomState, numpy.random.Generator or None, default=None
        Accepted as in scikit-learn. A single tree draws nothing, so it has no effect.
    features : list of str or int, or None, default=None
        The columns to use, by name or position. None uses all but the target and the weight.
    categorical : list of str or int, or None, default=None
        Numeric or temporal columns to treat as categories, as strings and booleans always are.
    memory_limit : int, str or None, default=None
        The memory for the fit in each process: bytes, or text such as "2GB". Data that does not fit spills to
        disk. It does not change the model.
    checkpoint : str, path-like or None, default=None
        A folder or URL in which to save progress, and from which a killed fit resumes.
    n_jobs : int or None, default=None
        The threads in this process. None and -1 use every core, and -2 all but one.
    verbose : bool or int, default=False
        Print a line to standard error after each pass over the data.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    n_classes_ : int
        Their number.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, in the input's order. With a separate `y` and no `features`, these are all the
        columns of `X`, and one that was left out has an importance of 0.
    n_features_in_ : int
        The number of features.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the impurity that the splits remove.
    n_outputs_ : int
        The number of targets: 1.
    fingerprint_ : str
        A SHA-256 of the model's content.
    metadata_ : dict
        When, by which version and from what it was trained, and any keys that you add.
    report_ : dict
        The fit's rows, passes and warnings. A model file does not keep it.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import C45Classifier
    >>> data = pd.DataFrame({"sky": ["sun", "cloud", "rain"] * 3, "play": ["yes", "yes", "no"] * 3})
    >>> tree = C45Classifier().fit(data, "play")
    >>> tree.predict_proba(pd.DataFrame({"sky": ["rain", None]})).round(2).tolist()
    [[1.0, 0.0], [0.33, 0.67]]
    """

    _algorithm = "c45"

    def __init__(
        self,
        confidence: float = 0.25,
        min_samples_leaf: float = 2,
        prune: bool = True,
        subtree_raising: bool = True,
        min_gap: float = 1e-5,
        *,
        max_depth: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        max_bins: int | None = None,
        max_categories: int = 1024,
        max_nodes: int = 10_000_000,
        random_state: Seed = None,
        features: Iterable[str | int] | None = None,
        categorical: Iterable[str | int] | None = None,
        memory_limit: int | str | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())
