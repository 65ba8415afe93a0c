"""Save and load in MLlib's layout. Spark does the reading and writing, so any path that it knows will do.

    metadata/part-*.txt    MLlib's JSON of the class and its parameters, with our own facts under "disttree"
    model/part-*.txt       a fitted model's disttree model file

Nothing is pickled.
"""

import json
import time
from typing import Any, Self

import msgspec
import numpy as np
from pyspark.errors import AnalysisException
from pyspark.ml.util import DefaultParamsReader, MLReadable, MLReader, MLWritable, MLWriter

from disttree._io import spark_api
from disttree.errors import InputError, OutputError, PathNotFoundError, reason
from disttree.model.file import model_from_json, model_to_json
from disttree.model.validation import require
from disttree.spark.scoring import TrainedModel

VERSION = 1
_LINE_BYTES = 1 << 20


class _Versioned(msgspec.Struct):
    version: int


class _Facts(_Versioned):
    """Those of `TrainedModel`. An estimator has only the version."""

    features: tuple[str, ...]
    n_indices: int | None
    total_weight: float | None


class Persistent(MLWritable, MLReadable):
    def write(self) -> "StageWriter":
        """A writer, as in ``write().overwrite().save(path)``. Nothing is pickled."""
        return StageWriter(self)

    @classmethod
    def read(cls) -> "StageReader":
        """A reader of what `save` wrote."""
        return StageReader(cls)

    @classmethod
    def load(cls, path: str) -> Self:
        """Read what `save` wrote, from any path that the session can reach."""
        stage: Self = cls.read().load(path)
        return stage


def _class_name(cls: type) -> str:
    """By which pyspark imports it, so ours do not name the file that they happen to be in."""
    module = __package__ if cls.__module__.startswith(f"{__package__}.") else cls.__module__
    return f"{module}.{cls.__name__}"


class StageWriter(MLWriter):
    def __init__(self, stage: Any) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str) -> None:
        # pyspark clears the folder through the JVM, which Connect cannot reach. Each part replaces itself.
        if spark_api.context_of(self.sparkSession) is None:
            self.saveImpl(str(path))
        else:
            super().save(str(path))

    def saveImpl(self, path: str) -> None:
        stage, trained, facts = self._stage, getattr(self._stage, "_trained", None), _Versioned(VERSION)
        if trained is not None:
            facts = _Facts(VERSION, trained.features, trained.n_indices, trained.total_weight)
        metadata = {
            "class": _class_name(type(stage)),
            "timestamp": round(time.time() * 1000),
            "sparkVersion": self.sparkSession.version,
            "uid": stage.uid,
            "paramMap": {each.name: stage.getOrDefault(each) for each in stage.params if stage.isSet(each)},
            "defaultParamMap": {each.name: value for each, value in stage._defaultParamMap.items()},
            "disttree": msgspec.to_builtins(facts),
        }
        self._write([json.dumps(metadata)], path, "metadata")
        if trained is not None:
            self._write(as_lines(model_to_json(trained.model).rstrip()), path, "model")

    def _write(self, lines: list[str], path: str, part: str) -> None:
        frame = self.sparkSession.createDataFrame(list(enumerate(lines)), "number long, value string")
        writer = frame.repartition(1).sortWithinPartitions("number").select("value").write
        try:
            writer.mode("overwrite" if self.shouldOverwrite else "error").text(f"{path}/{part}")
        except AnalysisException as error:
            fix = "Use `write().overwrite()`." if "already exists" in str(error) else "Choose another path."
            raise OutputError(f"Cannot save to {path}: {reason(error)}. {fix}") from error


def as_lines(content: bytes, line_bytes: int = _LINE_BYTES) -> list[str]:
    """Break JSON after commas that are outside strings, since the JVM holds each line whole, many times."""
    text = np.frombuffer(content.replace(b"\\\\", b"..").replace(b'\\"', b".."), np.uint8)
    quotes, cuts = np.flatnonzero(text == ord('"')), [0]
    place = line_bytes
    while (comma := content.find(b",", place)) >= 0:
        place = comma + 1
        if np.searchsorted(quotes, comma) % 2 == 0:
            cuts.append(place)
            place += line_bytes
    return [content[start:stop].decode() for start, stop in zip(cuts, [*cuts[1:], None], strict=True)]


class StageReader(MLReader):
    def __init__(self, kind: Any) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> Any:
        stage, wanted = self._kind(), _class_name(self._kind)
        try:
            metadata = json.loads(self._read(path, "metadata"))
            if metadata["class"] != wanted:
                raise InputError(
                    f"{path} holds a {metadata['class']}, not a {wanted}. Load it with that class."
                )
            if (version := msgspec.convert(metadata["disttree"], _Versioned).version) > VERSION:
                raise InputError(
                    f"{path} has format version {version}, and this disttree reads up to version {VERSION}. "
                    "Upgrade disttree."
                )
            DefaultParamsReader.getAndSetParams(stage._resetUid(metadata["uid"]), metadata)
            if hasattr(stage, "_trained"):
                stage._trained = self._trained(path, msgspec.convert(metadata["disttree"], _Facts))
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, AssertionError) as error:
            raise InputError(
                f"{path} is damaged: {reason(error)}. Restore it from a copy, or train again."
            ) from error
        return stage

    def _trained(self, path: str, facts: _Facts) -> TrainedModel:
        model, kind = model_from_json(self._read(path, "model").encode(), f"{path}/model"), self._kind
        trained = TrainedModel(model, facts.features, facts.n_indices, facts.total_weight)
        is_alike = (model.algorithm, model.is_classifier) == (kind._algorithm, kind._is_classifier)
        has_places = set(trained.places) <= set(range(trained.n_classes))
        has_features = set(model.feature_names) <= set(facts.features)
        require(is_alike and has_places and has_features, "its model does not match its metadata")
        return trained

    def _read(self, path: str, part: str) -> str:
        try:
            return "\n".join(row[0] for row in self.sparkSession.read.text(f"{path}/{part}").collect())
        except AnalysisException as error:
            raise PathNotFoundError(f"Cannot load {path}: {reason(error)}. Check the path.") from error
