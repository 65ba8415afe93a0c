"""Match new data to a fitted model: its columns, by name or by position, and the engine to read it on."""

from collections import Counter
from collections.abc import Mapping, Sequence

from disttree.columns import Kind
from disttree.dataset.flattening import require_distinct_paths
from disttree.dataset.records import as_records, frame_of
from disttree.engines import Engine, ThreadEngine, choose_engine, map_on_engine
from disttree.errors import InputError, counted, listed, warn
from disttree.model.ensemble import Fitted
from disttree.model.offsets import OFFSET_ROLE
from disttree.model.predictor import tested_features
from disttree.model.schema import Nesting, outer_columns
from disttree.sources import MemorySource, open_source
from disttree.sources.base import Request, Rows, Source, positional_names


def open_for(model: Fitted, data: object, estimator_name: str = "the model") -> Source:
    """Open data that must have the model's features: by name, or by position where there are no names."""
    records = as_records(data)
    source = open_source(data if records is None else frame_of(model, records), map_on_engine)
    nesting = _nesting(model)
    columns = outer_columns(model.columns, nesting)
    lacks_names = columns == positional_names(len(columns)) and source.is_local and "x0" not in source.columns
    if not source.has_names or (lacks_names and records is None):
        layouts = names_by_width(model)
        if len(source.columns) not in layouts:
            expected = outer_columns(model.all_columns or model.columns, nesting)
            raise InputError(
                f"X has {len(source.columns)} features, but {estimator_name} is expecting "
                f"{len(expected)} features as input. Give the training columns, in their order."
            )
        source.rename(layouts[len(source.columns)])
    require_distinct_paths(source, [each.path for each in nesting.values()])
    if absent := _allow_absent(model, source):
        warn(f"No row has {listed(absent)}, so it is missing in all of them. Check the keys' spelling.")
    source.require(model.feature_names, "a feature of the model")
    source.require(offset_names(model), OFFSET_ROLE)
    return source


def names_by_width(model: Fitted) -> dict[int, Sequence[str]]:
    """What the columns of data without names stand for, by their number."""
    flat = (model.feature_names, model.columns, model.all_columns or model.columns)
    outer = (outer_columns(names, _nesting(model)) for names in flat[1:])
    return {len(names): names for names in (*flat, *outer)}


def _nesting(model: Fitted) -> dict[str, Nesting]:
    return {feature.name: feature.nesting for feature in model.features if feature.nesting}


def _allow_absent(model: Fitted, source: Source) -> list[str]:
    paths = [feature.path for feature in model.features if feature.nesting]
    return source.allow_absent(paths) if paths and isinstance(source, MemorySource) else []


def engine_for(source: Source, n_jobs: int | None) -> Engine:
    """Rows that are in this process are predicted here, since sending them would cost more than the work."""
    return ThreadEngine(n_jobs) if source.is_local else choose_engine(n_jobs, source.spark_session)


def offset_names(model: Fitted) -> list[str]:
    return [] if model.offset is None else [model.offset]


def tested_names(model: Fitted) -> list[str]:
    """The columns that prediction reads: the features that a tree tests, and the offset."""
    tested = (feature.name for feature in tested_features(model).values())
    return list(dict.fromkeys([*tested, *offset_names(model)]))


def tested_request(model: Fitted) -> Request:
    return Request(tested_names(model), lengths=model.list_lengths)


def needed_names(model: Fitted) -> list[str]:
    """Even a lone leaf needs a column, to tell how many rows there are."""
    return tested_names(model) or [model.features[0].name]


def select_for(
    model: Fitted,
    source: Source,
    engine: Engine,
    also: Sequence[str] = (),
    attached: Mapping[str, object] = {},
    target: str | None = None,
) -> Rows:
    """Only the columns that the tree tests, and any others that the job names."""
    _allow_absent(model, source)  # a block of a Dask collection comes straight here
    kinds = dict.fromkeys(offset_names(model), Kind.NUMBER)
    kinds |= {feature.name: feature.kind for feature in model.features}
    if (target := target or model.target.name) is not None:
        kinds.setdefault(target, model.target.kind)
    names = list(dict.fromkeys([*tested_names(model), *also]))
    return source.select(
        Request(names, attached, kinds, engine.map, target=target, lengths=model.list_lengths)
    )


def warn_of_unseen(unseen: Counter[str]) -> None:
    for name, n_rows in sorted(unseen.items()):
        warn(
            f"Column {name!r} has a category that training never saw in {counted(n_rows, 'row')}. "
            "It is treated as a value that the node never saw."
        )
