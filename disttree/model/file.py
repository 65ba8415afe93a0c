"""Save and load models. Loading parses JSON and checks it; it never runs code."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import asdict, fields
from fractions import Fraction
from typing import Any

import msgspec
import numpy as np

from disttree._io import Location, replacing_file
from disttree.columns import Exact, Value
from disttree.columns.ordering import decimal_text, exact_number
from disttree.columns.types import Kind, describe_type, kind_of, parse_type
from disttree.errors import InputError, PathNotFoundError, StorageError, reason
from disttree.model.distributions import Distribution, Distributions
from disttree.model.document import (
    FORMAT,
    VERSION,
    DistributionEntry,
    DistributionsEntry,
    Document,
    FeatureEntry,
    NestingEntry,
    TargetEntry,
    TreeEntry,
    VersionHeader,
)
from disttree.model.ensemble import BOOSTERS, Ensemble, Fitted
from disttree.model.lineage import as_saved
from disttree.model.model import Model
from disttree.model.schema import Feature, Nesting, Target
from disttree.model.tree import Branching, Tree
from disttree.model.validation import require, validate

LARGEST_FILE_BYTES = 1 << 33
_VALUE_LISTS = ("categories", "rare", "classes")
_EXACT_DECIMAL = re.compile(r"-?\d{1,200}(\.\d{1,200})?")


def save_model(model: Fitted, path: str | os.PathLike[str]) -> None:
    content = model_to_json(model)
    _require_small(path, len(content))
    with replacing_file(path) as staging:
        staging.write_bytes(content)


def load_model(path: str | os.PathLike[str]) -> Fitted:
    return model_from_json(_read(path), path)


def model_to_json(model: Fitted) -> bytes:
    """The content of the model's file."""
    return msgspec.json.encode(_to_document(model)) + b"\n"


def model_from_json(content: bytes, label: object) -> Fitted:
    """Parse and check what `model_to_json` gave. Errors call it by `label`."""
    try:
        header = msgspec.json.decode(content, type=VersionHeader)
        require(header.format == FORMAT and header.version is not None, "it does not say that it is one")
        if header.version in range(1, VERSION + 1):
            return _from_document(msgspec.json.decode(content, type=Document))
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise InputError(
            f"{label} is damaged or is not a disttree model: {reason(error)}. "
            "Restore it from a copy, or train again."
        ) from error
    raise InputError(
        f"{label} has format version {header.version}, and this disttree reads up to version {VERSION}. "
        "Upgrade disttree."
    )


def _read(path: str | os.PathLike[str]) -> bytes:
    try:
        location = Location.of(path).measured()
        _require_small(path, location.size or 0)
        with location.open() as file:
            start = file.read(4096)
            # Data given in a model's place may be huge: do not read on.
            if start and not start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
                raise InputError(
                    f"{path} is not a disttree model: it is not a JSON object in UTF-8. "
                    "Give the file that training wrote."
                )
            return start.removeprefix(b"\xef\xbb\xbf") + file.read()
    except FileNotFoundError as error:
        raise PathNotFoundError(f"There is no model file {path}. Check the path, or train one.") from error
    except StorageError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read the model {path}: {reason(error)}. Give the file that training wrote."
        ) from error


def _require_small(path: str | os.PathLike[str], n_bytes: int) -> None:
    if n_bytes > LARGEST_FILE_BYTES:
        raise InputError(
            f"The model {path} takes {n_bytes / 2**30:.1f} GiB, and the limit is {LARGEST_FILE_BYTES >> 30}. "
            "Check that it is a model, or train a smaller one."
        )


def _to_document(model: Fitted) -> Document:
    document = Document(
        format=FORMAT,
        version=VERSION,
        fingerprint=model.fingerprint,
        algorithm=model.algorithm,
        parameters=model.parameters,
        columns=list(model.columns),
        target=TargetEntry(**_column_to_json(model.target)),
        features=[FeatureEntry(**_column_to_json(feature)) for feature in model.features],
        all_columns=list(model.all_columns) or None,
        metadata=as_saved(model.metadata) or None,
        distributions=_distributions_entry(model.distributions) if model.distributions else None,
    )
    if isinstance(model, Ensemble):
        document.trees = list(map(_tree_entry, model.trees))
        document.prior, document.history = model.prior.tolist(), model.history
        document.link, document.offset = model.link, model.offset
    else:
        document.tree, document.pruning = _tree_entry(model.tree), model.pruning
    return document


def _column_to_json(column: Feature | Target) -> dict[str, Any]:
    """An entry has the column's own fields, with its type as text and its values as JSON holds them."""
    own = {field.name: getattr(column, field.name) for field in fields(column)}
    lists = {name: _to_json(own[name]) for name in _VALUE_LISTS if own.get(name) is not None}
    if own.get("nesting"):
        own["nesting"] = NestingEntry(**asdict(own["nesting"]))
    return own | lists | {"type": describe_type(column.type)}


def _column_from_json(entry: FeatureEntry | TargetEntry) -> dict[str, Any]:
    own, arrow_type = msgspec.structs.asdict(entry), parse_type(entry.type)
    kind = kind_of(arrow_type)
    lists = {name: _from_json(own[name], kind) for name in _VALUE_LISTS if own.get(name) is not None}
    if own.get("nesting"):
        own["nesting"] = Nesting(**msgspec.structs.asdict(own["nesting"]))
    return own | lists | {"type": arrow_type}


def _distributions_entry(kept: Distributions) -> DistributionsEntry:
    def entry(own: Distribution) -> DistributionEntry:
        return DistributionEntry(own.counts, tuple(_to_json(own.edges)), own.n_singletons, own.bin_of_code)

    inside, outside = (entry(each) if each else None for each in (kept.predictions, kept.out_of_bag))
    return DistributionsEntry(list(map(entry, kept.features)), inside, outside, kept.out_of_bag_share)


def _distributions(entry: DistributionsEntry) -> Distributions:
    def parsed(own: DistributionEntry) -> Distribution:
        edges = tuple(_parse_exact(each) if isinstance(each, str) else each for each in own.edges)
        return Distribution(own.counts, edges, own.n_singletons, own.bin_of_code)

    inside, outside = (parsed(each) if each else None for each in (entry.predictions, entry.out_of_bag))
    return Distributions(tuple(map(parsed, entry.features)), inside, outside, entry.out_of_bag_share)


def _tree_entry(tree: Tree) -> TreeEntry:
    arrays = tree.branching._asdict()
    arrays["n_categories"] = arrays.pop("category_stop") - arrays.pop("category_start")
    arrays |= {"rows": tree.rows, "share": tree.share, "impurity": tree.impurity, "value": tree.value.ravel()}
    lists = {name: array.tolist() for name, array in arrays.items()}
    return TreeEntry(threshold=_to_json(tree.threshold), **lists)


def trees_as_json(trees: Iterable[Tree]) -> bytes:
    """For a checkpoint, which checks its own content."""
    return msgspec.json.encode(list(map(_tree_entry, trees)))


def trees_from_json(content: bytes) -> list[Tree]:
    entries = msgspec.json.decode(content, type=list[TreeEntry])
    return [_tree(entry, len(entry.value) // len(entry.rows), False) for entry in entries]


def _from_document(document: Document) -> Fitted:
    features = tuple(Feature(**_column_from_json(entry)) for entry in document.features)
    target = Target(**_column_from_json(document.target))
    columns, algorithm, parameters = tuple(document.columns), document.algorithm, document.parameters
    n_outputs = 1 if algorithm in BOOSTERS else len(document.target.classes or [0])
    is_ensemble = algorithm in ("forest", *BOOSTERS)
    has_keys = [getattr(document, key) is not None for key in ("tree", "trees", "prior", "history")]
    require(has_keys == [not is_ensemble, *[is_ensemble] * 3], f"its keys do not suit {algorithm}")
    is_plain = document.link == "identity" and document.offset is None
    require(is_plain or algorithm in BOOSTERS, "only boosting has a `link` or an `offset`")
    more: dict[str, Any] = {
        "all_columns": tuple(document.all_columns or ()),
        "metadata": document.metadata or {},
        "distributions": document.distributions and _distributions(document.distributions),
    }
    model: Fitted
    if document.tree is None:
        trees = tuple(_tree(entry, n_outputs, False) for entry in document.trees or ())
        prior, history = np.array(document.prior, np.float64), document.history or {}
        more |= {"link": document.link, "offset": document.offset}
        model = Ensemble(features, target, trees, columns, algorithm, parameters, prior, history, **more)
    else:
        tree = _tree(document.tree, n_outputs, algorithm == "c45")
        model = Model(
            features, target, tree, columns, algorithm, parameters, pruning=document.pruning, **more
        )
    validate(model)
    require(model.fingerprint == document.fingerprint, "its content does not match its fingerprint")
    return model


def _tree(entry: TreeEntry, n_outputs: int, rows_divide: bool) -> Tree:
    require(len(entry.value) == len(entry.rows) * n_outputs, "`value` has the wrong length")
    require(rows_divide or all(isinstance(rows, int) for rows in entry.rows), "a count of rows is not whole")
    stored = {name: getattr(entry, name) for name in Branching._fields if hasattr(entry, name)}
    arrays = {name: np.array(values, np.int64) for name, values in stored.items()}
    bounds = np.cumsum([0, *entry.n_categories], dtype=np.int64)
    thresholds = [_parse_exact(value) if isinstance(value, str) else value for value in entry.threshold]
    return Tree(
        branching=Branching(category_start=bounds[:-1].copy(), category_stop=bounds[1:].copy(), **arrays),
        threshold=np.array(thresholds, object),
        rows=np.array(entry.rows, np.float64 if rows_divide else np.int64),
        share=np.array(entry.share, np.float64),
        impurity=np.array(entry.impurity, np.float64),
        value=np.array(entry.value, np.float64).reshape(-1, n_outputs),
    )


def _to_json(values: Iterable[Value | None]) -> list[Any]:
    """JSON's numbers are floats. Infinities, and numbers that no float holds, become strings."""

    def spelled(value: Value | None) -> object:
        if isinstance(value, float):
            return str(value) if math.isinf(value) else value
        return decimal_text(value) if isinstance(value, Fraction) else value

    return [spelled(value) for value in values]


def _from_json(values: Iterable[Any], kind: Kind | None) -> tuple[Value, ...]:
    if kind is not None and kind.is_ordered:
        parsed = tuple(_parse_exact(value) if isinstance(value, str) else value for value in values)
        allowed: tuple[type, ...] = (float, Fraction)
    else:
        parsed = tuple(values)
        allowed = (str,) if kind is Kind.STRING else (bool,) if kind is Kind.BOOLEAN else ()
    is_of_kind = all(isinstance(value, allowed) for value in parsed)
    require(is_of_kind, f"a {kind} column lists another kind of value")
    return parsed


def _parse_exact(text: str) -> Exact:
    if text in ("inf", "-inf"):
        return float(text)
    require(_EXACT_DECIMAL.fullmatch(text), f"{text[:40]!r} is not a number")
    return exact_number(Fraction(text))
