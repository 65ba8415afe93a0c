"""Where a dataframe of records is kept between passes: in Spark's cache, or in a scratch folder."""

import shutil
import uuid
from itertools import count
from typing import Any

from pyspark import StorageLevel

from disttree._io import Location, spark_api
from disttree.engines.spark.records import RECORDS
from disttree.errors import ClusterError, OutputError

# A record holds megabytes, and by default Parquet's writer looks at its sizes only every 100 rows or more.
_PARQUET_OPTIONS = {
    "compression": "none",
    "parquet.block.size": 1 << 25,
    "parquet.enable.dictionary": False,
    "parquet.page.size.row.check.min": 1,
    "parquet.page.size.row.check.max": 1,
}


class PersistStore:
    """Each dataframe is persisted as a temporary view, which fixes its plan.

    Spark finds a cache by comparing plans. Connect plans a dataframe anew for each use, and one that has a
    function of MLlib's in it then no longer equals itself.
    """

    def __init__(self) -> None:
        self._kept: dict[int, tuple[Any, str]] = {}

    def keep(self, frame: Any) -> Any:
        frame.createTempView(name := f"disttree_{uuid.uuid4().hex}")
        kept = frame.sparkSession.table(name)
        self._kept[id(kept)] = kept, name
        try:
            kept.persist(StorageLevel.MEMORY_AND_DISK)
        except Exception as error:  # each platform refuses with a class of its own
            raise ClusterError(
                f"This Spark session refuses `persist`: {spark_api.cause_of(error)}. Name a folder for the "
                "encoded data with `disttree.use_engine(spark, scratch=FOLDER)`, or --scratch."
            ) from error
        return kept

    def release(self, frame: Any) -> None:
        if (found := self._kept.pop(id(frame), None)) is not None:
            frame.sparkSession.catalog.dropTempView(found[1])  # which also frees its cache

    def close(self) -> None:
        for frame, _ in reversed(list(self._kept.values())):
            self.release(frame)


class ScratchStore:
    """Only Spark reads and writes there, with its own credentials. Nothing outside `own_name` is touched."""

    def __init__(self, session: Any, folder: str, own_name: str) -> None:
        self._session, self._folder = session, folder if ":/" in folder else Location.of(folder).path
        self._root, self._numbers = f"{self._folder.rstrip('/')}/{own_name}", count()
        self._kept: dict[int, tuple[Any, str]] = {}
        self._is_used = False

    def keep(self, frame: Any) -> Any:
        if not self._is_used:  # try it first, so that a later failure is not blamed on the folder
            try:
                self._empty(f"{self._root}/trial")
            except Exception as error:
                raise OutputError(
                    f"Spark cannot write to the scratch folder {self._folder}: {spark_api.cause_of(error)}. "
                    "Name one that the driver and every executor can write to."
                ) from error
            self._is_used = True
        path = f"{self._root}/{next(self._numbers)}"
        frame.write.options(**_PARQUET_OPTIONS).parquet(path)
        kept = self._session.read.schema(RECORDS).parquet(path)
        self._kept[id(kept)] = kept, path
        return kept

    def release(self, frame: Any) -> None:
        if (found := self._kept.pop(id(frame), None)) is not None:
            self._empty(found[1])

    def close(self) -> None:
        if self._is_used:
            self._is_used, self._kept = False, {}
            try:
                self._empty(self._root)
            finally:
                if ":/" not in self._root:  # it may be mounted here too
                    shutil.rmtree(self._root, ignore_errors=True)

    def _empty(self, path: str) -> None:
        """Spark has no call that deletes a folder, but it can overwrite one with no rows."""
        self._session.range(0, numPartitions=1).write.mode("overwrite").parquet(path)
