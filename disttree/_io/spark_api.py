"""All that differs between versions of Spark, from 3.5 on, and between classic and Connect sessions.

Only public APIs are used. A feature is looked for, and not inferred from a version number, since managed
platforms add and remove features. pyspark is optional, so it is imported where it is needed.
"""

import functools
import gc
import inspect
import re
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from zipimport import zipimporter

import numpy as np
import pyarrow as pa

from disttree.errors import reason

# pyspark's own conversions of types are private, and their arguments change with each version.
_ARROW_TYPES = {
    "NullType": pa.null(),
    "BooleanType": pa.bool_(),
    "ByteType": pa.int8(),
    "ShortType": pa.int16(),
    "IntegerType": pa.int32(),
    "LongType": pa.int64(),
    "FloatType": pa.float32(),
    "DoubleType": pa.float64(),
    "StringType": pa.string(),
    "BinaryType": pa.binary(),
    "DateType": pa.date32(),
    "TimeType": pa.time64("ns"),  # from Spark 4.1
    "TimestampType": pa.timestamp("us", "UTC"),
    "TimestampNTZType": pa.timestamp("us"),
    "DayTimeIntervalType": pa.duration("us"),
}
_HASH_SEED = 42  # of Spark's `hash`, which `repartition` uses
_artifacts: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()  # names, by session

Compute = Callable[..., pa.StructArray]


def is_dataframe(data: object) -> bool:
    return _is_either(data, "dataframe", "DataFrame")


def is_column(data: object) -> bool:
    return _is_either(data, "column", "Column")


def _is_either(data: object, module: str, name: str) -> bool:
    """Before Spark 4.0, Connect's classes are not subclasses of the classic ones."""
    modules = (sys.modules.get(f"{package}.{module}") for package in ("pyspark.sql", "pyspark.sql.connect"))
    return any(isinstance(data, getattr(each, name, ())) for each in modules)


def context_of(session: Any) -> Any:
    """The SparkContext of a classic session. Connect has none."""
    from pyspark.errors import PySparkException

    try:
        return session.sparkContext
    except PySparkException:
        return None


def cause_of(error: Exception) -> str:
    """Spark's message holds a whole traceback, with the cause near its end."""
    causes = re.findall(r"^(?:Caused by: |: )?([\w.]*(?:Error|Exception)\b:.*)", str(error), re.MULTILINE)
    return reason(Exception(causes[-1]) if causes else error)


def arrow_type(of_spark: Any) -> pa.DataType:
    """Binary stands for a type that Arrow lacks."""
    match type(of_spark).__name__:
        case "DecimalType":
            return pa.decimal128(of_spark.precision, of_spark.scale)
        case "ArrayType":
            return pa.list_(arrow_type(of_spark.elementType))
        case "MapType":
            return pa.map_(arrow_type(of_spark.keyType), arrow_type(of_spark.valueType))
        case "StructType":
            return pa.struct([(field.name, arrow_type(field.dataType)) for field in of_spark])
        case _ if hasattr(of_spark, "sqlType"):  # a user-defined type, such as MLlib's vector
            return arrow_type(of_spark.sqlType())
        case name:
            return _ARROW_TYPES.get(name, pa.binary())


def spark_type(of_arrow: pa.DataType) -> Any:
    """The nearest type to a flat one that this version of Spark has, or None."""
    from pyspark.sql import types

    if pa.types.is_decimal(of_arrow):
        return types.DecimalType(of_arrow.precision, of_arrow.scale)
    if of_arrow == pa.uint64():
        return types.DecimalType(20)
    if pa.types.is_timestamp(of_arrow):
        return types.TimestampType() if of_arrow.tz else types.TimestampNTZType()
    names = {each: name for name, each in _ARROW_TYPES.items()}
    nearest = {
        "LongType": pa.types.is_unsigned_integer,
        "FloatType": pa.types.is_float16,
        "StringType": pa.types.is_large_string,
        "DateType": pa.types.is_date,
        "TimeType": pa.types.is_time,
        "DayTimeIntervalType": pa.types.is_duration,
    }
    name = next((name for name, fits in nearest.items() if fits(of_arrow)), names.get(of_arrow, ""))
    return getattr(types, name)() if hasattr(types, name) else None


def collect(frame: Any) -> pa.Table:
    """A few rows of numbers and bytes.

    A classic session waits in another thread. Interrupted, `toArrow` would wait for its job to end before
    anyone could cancel that, and `collect` would log a traceback.
    """
    from pyspark import InheritableThread

    if context_of(session := frame.sparkSession) is None:
        return _as_table(frame)
    answer: Future[pa.Table] = Future()

    def wait() -> None:
        try:
            answer.set_result(_as_table(frame))
        except BaseException as error:
            answer.set_exception(error)

    has_own_tags = "session" in inspect.signature(InheritableThread).parameters
    InheritableThread(wait, daemon=True, **{"session": session} if has_own_tags else {}).start()
    return answer.result()


def _as_table(frame: Any) -> pa.Table:
    if hasattr(type(frame), "toArrow"):  # from Spark 4.0
        return frame.toArrow()
    return pa.Table.from_pylist(
        [row.asDict() for row in frame.collect()], pa.schema(arrow_type(frame.schema))
    )


def limits_batch_bytes(session: Any) -> bool:
    """Before Spark 4.0, only a number of rows limits the Arrow batch that a task is given."""
    return setting(session, "spark.sql.execution.arrow.maxBytesPerBatch") is not None


def setting(session: Any, name: str) -> str | None:
    """In lower case."""
    try:
        return str(session.conf.get(name).lower())
    except Exception:  # an unknown setting raises another class in each kind of session
        return None


@contextmanager
def labelled_jobs(session: Any, tag: str, description: str) -> Iterator[None]:
    """Describe the jobs that this thread starts inside, and cancel them, and no others, on Ctrl-C.

    A classic session has tags of its own only from Spark 4.0, but its context has them. Connect cannot
    set a description, so that becomes a second tag, in which a comma is not allowed.
    """
    with ExitStack() as undo:
        if (context := context_of(session)) is not None:
            add, remove, cancel = context.addJobTag, context.removeJobTag, context.cancelJobsWithTag
            tags = [tag]
            undo.callback(context.setJobDescription, context.getLocalProperty("spark.job.description"))
            context.setJobDescription(description)
        else:
            add, remove, cancel = session.addTag, session.removeTag, session.interruptTag
            tags = [tag, description.replace(",", ";")]
        for each in tags:
            add(each)
            undo.callback(remove, each)
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            cancel(tag)
            raise


def spare_the_next_task() -> None:
    """Between tasks, pyspark has a worker do two things that each take longer than a short pass.

    It collects garbage, which walks all our libraries. Before Spark 4.3, it also has every cached importer
    of a zip file read its whole directory again. Python makes an importer anew when it needs one.
    """
    _freeze_imports(len(sys.modules))
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]


@functools.cache
def _freeze_imports(n_modules: int) -> None:
    """Again only when more has been imported."""
    gc.collect()
    gc.freeze()


def repartition_by_number(frame: Any, n_partitions: int, column: str) -> Any:
    """Rows numbered 0 to `n_partitions` - 1 go to the partition of their number, and negative ones to 0.

    `repartitionById` came in Spark 4.1, so each number is replaced with one that hashes to it.
    """
    from pyspark.sql import functions

    stand_ins = ", ".join(map(str, _hashing_to_each(n_partitions)))
    return frame.repartition(n_partitions, functions.expr(f"array({stand_ins})[int(greatest({column}, 0))]"))


@functools.cache
def _hashing_to_each(n_partitions: int) -> list[int]:
    """For each partition, the first int32 that Spark would send there."""
    from sklearn.utils import murmurhash3_32

    n_tried = n_partitions
    while True:
        n_tried *= 4
        partitions = murmurhash3_32(np.arange(n_tried, dtype=np.int32), _HASH_SEED) % n_partitions
        reached, first = np.unique(partitions, return_index=True)
        if len(reached) == n_partitions:
            return [int(each) for each in first]


def with_struct(frame: Any, name: str, struct: Any, compute: Compute, inputs: Sequence[str]) -> Any:
    """The dataframe with one more column, which `compute` makes from the Arrow arrays of `inputs`.

    `compute` is given at least one array. Before `arrow_udf` came in Spark 4.1, every column has to pass
    through Python: a pandas UDF would turn integers with nulls into floats.
    """
    from pyspark.sql import functions, types

    def scalar(*columns: pa.Array) -> pa.Array:  # pyspark tells the kind of UDF by these very annotations
        return compute(*columns)

    if hasattr(functions, "arrow_udf"):
        return frame.withColumn(name, functions.arrow_udf(scalar, struct)(*inputs or [functions.lit(0)]))

    places = list(map(frame.columns.index, inputs))

    def appended(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            added = compute(*[batch.column(each) for each in places] or [pa.nulls(len(batch))])
            yield batch.append_column(name, added)
        spare_the_next_task()

    schema = types.StructType([*frame.schema, types.StructField(name, struct)])
    return numbered(frame).mapInArrow(appended, schema)


def numbered(frame: Any) -> Any:
    """With its columns called c0, c1 and so on. Spark reads dots and case in a name its own way."""
    return frame.toDF(*(f"c{index}" for index in range(len(frame.columns))))


def share(session: Any, name: str, content: bytes) -> Callable[[], bytes]:
    """Send bytes once to each executor, and give a small function that reads them there.

    Spark frees a broadcast with the last dataframe that uses it. Connect has none, so there the bytes are a
    file that lasts as long as the session. `name` must be a file name that stands for this content alone.
    """
    if (context := context_of(session)) is not None:
        return functools.partial(getattr, context.broadcast(content), "value")
    if name not in (added := _artifacts.setdefault(session, set())):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, name)).write_bytes(content)
            session.addArtifacts(str(path), file=True)
        added.add(name)
    return functools.partial(_read_artifact, name)


def _read_artifact(name: str) -> bytes:
    from pyspark import SparkFiles

    return Path(SparkFiles.get(name)).read_bytes()
