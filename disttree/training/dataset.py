"""`Dataset`: the user's handle on data that is encoded once for many fits."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any, Literal, Self

from disttree._io.journal import reporting
from disttree._io.progress import PlainLines, Progress, Timed, silent
from disttree._io.storage import StorageOptions, using
from disttree._native.tuning import tuning
from disttree.algorithms.parameters import Parameters, refusal
from disttree.dataset.binning.bins import CategoryBins, ValueBins
from disttree.dataset.binning.plan import Plan
from disttree.dataset.dataset import EncodedData
from disttree.dataset.folds.keys import ROW_KEY
from disttree.dataset.roles import column_names
from disttree.dataset.task import guess_is_regression
from disttree.ensembles.boosting import BYTES_PER_SCORE
from disttree.errors import InputError, counted, warn
from disttree.training.kept import KeptData, Needs

_OWN = ("max_bins", "max_categories", "features", "categorical", "memory_limit", "n_jobs")


class Dataset:
    """Training data that is read and encoded once, for any number of fits, folds and searches.

    It stays where the engine keeps it, until `close` or the end of its `with` block. An estimator gives the
    same model on it as on the data itself.

    Parameters
    ----------
    X : path, list of paths, Files, dataframe or array
        The rows, in any form that `fit` takes.
    y : str or array-like
        The target: a column's name, or values aligned with the rows.
    sample_weight : str, array-like or None, default=None
        The rows' weights, given like `y`. None weighs them equally.
    offset : str or None, default=None
        For boosting, a column that is added to each row's score, and is no feature.
    task : {"classification", "regression"} or None, default=None
        None takes numbers for regression, unless they are whole and at most 20. An estimator of the other
        task has the data read again.
    max_bins : int or None, default=255
        A numeric feature with more distinct values is cut at quantiles. None tries every threshold. An
        estimator must have the same, if it would change the bins.
    max_categories : int, default=1024
        The most categories that a feature keeps apart. An estimator must agree here too.
    features : list of str or int, or None, default=None
        The columns to use, by name or position. None uses all but the target and the weight.
    categorical : list of str or int, or None, default=None
        Numeric or temporal columns to treat as categories.
    memory_limit : int, str or None, default=None
        The memory in each process for the data and a fit on it. Data that does not fit spills to disk.
    n_jobs : int or None, default=None
        The threads in this process, for every fit on it. None and -1 use every core.
    verbose : bool or int, default=False
        Print a line to standard error after each pass over the data.
    storage_options : dict or None, default=None
        Options for the fsspec file system of a URL, such as credentials.

    Attributes
    ----------
    n_rows : int
        The rows that have a target and a weight above 0.
    feature_names : list of str
        The features, sorted.
    report : dict
        The rows, passes and warnings of the encoding.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import Dataset, DecisionTreeClassifier
    >>> frame = pd.DataFrame({"age": [20, 30, 50, 60], "buys": ["no", "yes", "yes", "no"]})
    >>> with Dataset(frame, "buys") as data:
    ...     [DecisionTreeClassifier(max_depth=depth).fit(data).get_n_leaves() for depth in (1, 2)]
    [2, 3]
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: str | None = None,
        task: Literal["classification", "regression"] | None = None,
        max_bins: int | None = 255,
        max_categories: int = 1024,
        features: Iterable[str | int] | None = None,
        categorical: Iterable[str | int] | None = None,
        memory_limit: int | str | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        storage_options: StorageOptions = None,
    ) -> None:
        if task not in (None, "classification", "regression"):
            raise refusal("task", task, "'classification', 'regression' or None")
        given = (max_bins, max_categories, features, categorical, memory_limit, n_jobs)
        settings = Parameters("cart", task == "regression", **dict(zip(_OWN, given, strict=True)))
        with using(storage_options), reporting() as self.report:
            data = _FixedBins((X, y, sample_weight, offset), settings, is_task_known=task is not None)
            plan = data.encode(Timed(PlainLines() if verbose else silent))
        self._data: _FixedBins | None = data
        self._target = y if isinstance(y, str) else None
        self.n_rows, self.feature_names = plan.n_rows, [bins.feature.name for bins in plan.bins]

    def close(self) -> None:
        """Free the encoded data, in memory, on disk and on the cluster. Models fitted on it stay whole.

        Examples
        --------
        >>> from disttree import Dataset
        >>> data = Dataset([[20], [30], [50]], ["no", "no", "yes"])
        >>> data.close()
        """
        data, self._data = self._data, None
        if data is not None:
            data.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def __repr__(self) -> str:
        size = f"{counted(self.n_rows, 'row')}, {counted(len(self.feature_names), 'feature')}"
        return f"<{'closed ' * (self._data is None)}Dataset of {size}>"

    def __reduce__(self) -> Any:
        raise InputError("A Dataset cannot be copied or sent to another process. Make one in each.")

    def __array__(self, *_: object, **__: object) -> Any:
        raise InputError("A Dataset is only for fitting and tuning. Here, give the data that it was made of.")


@contextmanager
def kept_data(data: object, y: object, sample_weight: object, offset: object = None) -> Iterator[KeptData]:
    """That of a `Dataset`, which stays; or else of any input, until the block ends."""
    if isinstance(data, Dataset):
        if data._data is None:
            raise InputError("This Dataset is closed. Use it inside its `with` block, or make it again.")
        if sample_weight is not None or not (y is None or (isinstance(y, str) and y == data._target)):
            raise InputError("A Dataset has its own target and weights. Give `y` and `sample_weight` to it.")
        data = data._data
        if offset is not None and not (isinstance(offset, str) and offset == data.offset):
            raise InputError("A Dataset has its own offset, or none. Give `offset` to it.")
    if isinstance(data, KeptData):
        yield data
        return
    own = KeptData(data, y, sample_weight, offset)
    try:
        yield own
    finally:
        own.release()


class _FixedBins(KeptData):
    """Every fit takes the bins, the memory and the threads of these settings."""

    def __init__(self, given: tuple[object, ...], settings: Parameters, is_task_known: bool) -> None:
        super().__init__(*given)
        if not is_task_known and guess_is_regression(self.source, self._outcome[0], settings.n_jobs)[0]:
            settings = Parameters("cart", True, **{name: getattr(settings, name) for name in _OWN})
        self._settings = settings

    def encode(self, progress: Progress) -> Plan:
        with self.encoded(self._settings, Needs(), progress) as data:
            self._plan = data.plan
        return self._plan

    def adopted(self, parameters: Parameters) -> Parameters:
        own = self._settings
        for name, agrees in self._agreements(parameters).items():
            if not agrees:
                raise InputError(
                    f"The estimator has `{name}={getattr(parameters, name)!r}`, but the Dataset was encoded "
                    f"with `{name}={getattr(own, name)!r}`. Give both the same, or use the data itself."
                )
        if parameters.memory_bytes not in (None, own.memory_bytes):
            warn("On a Dataset, the estimator's `memory_limit` has no effect. Give it to the Dataset.")
        return super().adopted(parameters).but(features=own.features, categorical=own.categorical)

    @contextmanager
    def encoded(self, parameters: Parameters, needs: Needs, progress: Progress) -> Iterator[EncodedData]:
        """With all that any estimator needs. Room for scores is set aside only where a limit counts it."""
        usual = Needs(True, BYTES_PER_SCORE * bool(self._settings.memory_bytes), frozenset([ROW_KEY]))
        own = parameters.but(**{name: getattr(self._settings, name) for name in _OWN})
        with super().encoded(own, needs | usual, progress) as data:
            yield data

    def _agreements(self, parameters: Parameters) -> dict[str, bool]:
        """For each parameter, whether it would give these same bins."""
        own, all_bins = self._settings, self._plan.bins
        most_values = parameters.max_bins or tuning().guide_bins
        ordered = [bins for bins in all_bins if not isinstance(bins, CategoryBins)]
        labelled = [bins.feature for bins in all_bins if isinstance(bins, CategoryBins)]
        agreements = {
            "max_bins": parameters.max_bins == own.max_bins
            or all(isinstance(bins, ValueBins) and len(bins.keys) <= most_values for bins in ordered),
            "max_categories": parameters.max_categories == own.max_categories
            or not any(
                each.rare or each.unlisted_are_rare or len(each.categories or ()) > parameters.max_categories
                for each in labelled
            ),
        }
        for name, otherwise in (
            ("features", {bins.feature.name for bins in all_bins}),
            ("categorical", set()),
        ):
            given, kept = (column_names(self.source, getattr(each, name), name) for each in (parameters, own))
            agreements[name] = getattr(parameters, name) is None or set(given) == (set(kept) or otherwise)
        return agreements
