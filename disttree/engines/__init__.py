"""What runs the tasks, and how one is chosen. An engine knows nothing of trees."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pkgutil import resolve_name
from typing import Any

from disttree.engines.base import Distributed, Engine, Result
from disttree.engines.threads import ThreadEngine, thread_count
from disttree.errors import InputError, InputTypeError, listed

__all__ = ["Distributed", "Engine", "ThreadEngine", "choose_engine", "map_on_engine", "use_engine"]

# By a name, which `use_engine` takes; or by the class of what it takes. The first are given `n_jobs`, and the
# others that object. Each is imported only when it is used.
ENGINES = {
    "threads": "threads:ThreadEngine",
    "distributed.Client": "dask.engine:DaskEngine",
    "pyspark.SparkSession": "spark.engine:SparkEngine",
}
_LIGHT_THREADS = 8  # more would only queue for the GIL
_SPARK = "pyspark.SparkSession"
_chosen: ContextVar[Any] = ContextVar("engine", default=None)
_scratch: ContextVar[str | None] = ContextVar("scratch", default=None)


@contextmanager
def use_engine(engine: Any, *, scratch: str | os.PathLike[str] | None = None) -> Iterator[None]:
    """Run the fits and predictions inside a `with` block on this engine.

    Without it, a Spark dataframe runs on its own session, and other input on the active Dask client if
    there is one, or else on threads. The model is the same on every engine.

    Parameters
    ----------
    engine : "threads", distributed.Client or pyspark.sql.SparkSession
        With a client or a session, the workers read any paths themselves.
    scratch : path or None, default=None
        For a Spark session that refuses `persist`, as serverless ones do: a folder or URL that Spark can
        write to and every executor can read. A fit keeps its encoded data there, and removes it at the end.

    Yields
    ------
    None
        Nothing is started until a job needs it.

    Examples
    --------
    >>> import disttree
    >>> with disttree.use_engine("threads"):
    ...     model = disttree.DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"])
    >>> model.get_n_leaves()
    2
    """
    if _key(engine) not in ENGINES:
        raise InputTypeError(f"`use_engine` was given {engine!r}, but takes one of {listed(ENGINES)}.")
    if scratch is not None and _key(engine) != _SPARK:
        raise InputError(
            "`scratch` is only for a Spark session. Leave it out: other engines spill to TMPDIR."
        )
    if scratch is not None and not (isinstance(scratch, str | os.PathLike) and os.fspath(scratch)):
        raise InputTypeError(f"`scratch` is {scratch!r}. Give the path or the URL of a folder.")
    token, scratch_token = _chosen.set(engine), _scratch.set(None if scratch is None else os.fspath(scratch))
    try:
        yield
    finally:
        _chosen.reset(token)
        _scratch.reset(scratch_token)


def choose_engine(n_jobs: int | None = None, spark_session: object = None) -> Engine:
    """That of `use_engine`; else the input's Spark session, the active Dask client, or threads."""
    chosen = _chosen.get()
    if spark_session is not None:
        if chosen is not None and _key(chosen) != _key(spark_session):
            raise InputError("A Spark dataframe runs only on Spark. Leave out `use_engine`, or give paths.")
        chosen = spark_session
    elif chosen is None and "distributed" in sys.modules:  # there is no client before that import
        from disttree.engines.dask.engine import active_client

        chosen = active_client()
    chosen = "threads" if chosen is None else chosen
    make = resolve_name(f"{__name__}.{ENGINES[_key(chosen)]}")
    options = {"scratch": _scratch.get()} if _key(chosen) == _SPARK else {}
    engine: Engine = make(n_jobs if isinstance(chosen, str) else chosen, **options)
    return engine


def map_on_engine(task: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
    """One light pass before a job has its engine, such as the reading of footers."""
    with choose_engine(min(_LIGHT_THREADS, thread_count(None))) as engine:
        return engine.map_all(task, items)


def _key(engine: object) -> str:
    if isinstance(engine, str):
        return engine if "." not in engine else ""
    names = (f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(engine).__mro__)
    return next((name for name in names if name in ENGINES), "")
