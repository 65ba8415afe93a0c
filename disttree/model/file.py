"""Save and load models. Loading parses JSON and checks it; it never runs code."""

import math
import os
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import msgspec
import numpy as np

from disttree.atomic import replacing_file
from disttree.columns.labels import Value
from disttree.columns.ordering import decimal_text, exact_number
from disttree.columns.types import Kind, describe_type, kind_of, parse_type
from disttree.errors import InputError, PathNotFoundError, StorageError, reason
from disttree.model.document import FORMAT, VERSION, Document, FeatureEntry, Header, TargetEntry, TreeEntry
from disttree.model.ensemble import Ensemble, Fitted
from disttree.model.model import Model
from disttree.model.schema import Feature, Target
from disttree.model.tree import Branching, Tree
from disttree.model.validation import require, validate
from disttree.storage import Location

LARGEST_FILE_BYTES = 1 << 33
_EXACT_DECIMAL = re.compile(r"-?\d{1,200}(\.\d{1,200})?")


def save_model(model: Fitted, path: str | os.PathLike[str]) -> None:
    content = msgspec.json.encode(_to_document(model)) + b"\n"
    _require_small(path, len(content))
    with replacing_file(path) as staging:
        staging.write_bytes(content)


def load_model(path: str | os.PathLike[str]) -> Fitted:
    content = _read(path)
    try:
        header = msgspec.json.decode(content, type=Header)
        require(header.format == FORMAT and header.version is not None, "it does not say that it is one")
        if header.version in range(1, VERSION + 1):
            return _from_document(msgspec.json.decode(content, type=Document))
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged or is not a disttree model: {reason(error)}. "
            "Restore it from a copy, or train again."
        ) from error
    raise InputError(
        f"{path} has format version {header.version}, and this disttree reads up to version {VERSION}. "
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
    target = model.target
    features = [
        FeatureEntry(
            feature.name,
            describe_type(feature.type),
            None if feature.categories is None else _to_json(feature.categories),
            _to_json(feature.rare),
            feature.unlisted_are_rare,
            feature.missing_share,
        )
        for feature in model.features
    ]
    classes = None if target.classes is None else _to_json(target.classes)
    document = Document(
        format=FORMAT,
        version=VERSION,
        fingerprint=model.fingerprint,
        algorithm=model.algorithm,  # type: ignore[arg-type]
        parameters=model.parameters,
        columns=list(model.columns),
        target=TargetEntry(target.name, describe_type(target.type), classes),
        features=features,
    )
    if isinstance(model, Ensemble):
        document.trees = list(map(_tree_entry, model.trees))
        document.prior, document.history = model.prior.tolist(), model.history
    else:
        document.tree = _tree_entry(model.tree)
    return document


def _tree_entry(tree: Tree) -> TreeEntry:
    branching = tree.branching
    return TreeEntry(
        n_children=branching.n_children.tolist(),
        first_child=branching.first_child.tolist(),
        feature=branching.feature.tolist(),
        threshold=_to_json(tree.threshold),
        missing_branch=branching.missing_branch.tolist(),
        default_branch=branching.default_branch.tolist(),
        n_categories=(branching.category_stop - branching.category_start).tolist(),
        category_code=branching.category_code.tolist(),
        category_branch=branching.category_branch.tolist(),
        rows=tree.rows.tolist(),
        share=tree.share.tolist(),
        impurity=tree.impurity.tolist(),
        value=tree.value.ravel().tolist(),
    )


def trees_as_json(trees: Iterable[Tree]) -> bytes:
    """For a checkpoint, which checks its own content."""
    return msgspec.json.encode(list(map(_tree_entry, trees)))


def trees_from_json(content: bytes) -> list[Tree]:
    entries = msgspec.json.decode(content, type=list[TreeEntry])
    return [_tree(entry, len(entry.value) // len(entry.rows), False) for entry in entries]


def _from_document(document: Document) -> Fitted:
    features, target = tuple(map(_feature, document.features)), _target(document.target)
    columns, algorithm, parameters = tuple(document.columns), document.algorithm, document.parameters
    n_outputs = 1 if algorithm == "boosting" else len(document.target.classes or [0])
    is_ensemble = algorithm in ("forest", "boosting")
    has_keys = [
        each is not None for each in (document.tree, document.trees, document.prior, document.history)
    ]
    require(has_keys == [not is_ensemble, *[is_ensemble] * 3], f"its keys do not suit {algorithm}")
    model: Fitted
    if document.tree is None:
        trees = tuple(_tree(entry, n_outputs, False) for entry in document.trees or ())
        prior, history = np.array(document.prior, np.float64), document.history or {}
        model = Ensemble(features, target, trees, columns, algorithm, parameters, prior, history)
    else:
        tree = _tree(document.tree, n_outputs, algorithm == "c45")
        model = Model(features, target, tree, columns, algorithm, parameters)
    validate(model)
    require(model.fingerprint == document.fingerprint, "its content does not match its fingerprint")
    return model


def _feature(entry: FeatureEntry) -> Feature:
    arrow_type = parse_type(entry.type)
    kind = kind_of(arrow_type)
    categories = None if entry.categories is None else _from_json(entry.categories, kind)
    rare = _from_json(entry.rare, kind)
    return Feature(entry.name, arrow_type, categories, rare, entry.unlisted_are_rare, entry.missing_share)


def _target(entry: TargetEntry) -> Target:
    arrow_type = parse_type(entry.type)
    classes = None if entry.classes is None else _from_json(entry.classes, kind_of(arrow_type))
    return Target(entry.name, arrow_type, classes)


def _tree(entry: TreeEntry, n_outputs: int, rows_divide: bool) -> Tree:
    def integers(values: list[Any]) -> Any:
        return np.array(values, np.int64)

    require(len(entry.value) == len(entry.rows) * n_outputs, "`value` has the wrong length")
    require(rows_divide or all(isinstance(rows, int) for rows in entry.rows), "a count of rows is not whole")
    category_stop = np.cumsum(integers(entry.n_categories))
    branching = Branching(
        integers(entry.n_children),
        integers(entry.first_child),
        integers(entry.feature),
        integers(entry.missing_branch),
        integers(entry.default_branch),
        category_stop - integers(entry.n_categories),
        category_stop,
        integers(entry.category_code),
        integers(entry.category_branch),
    )
    thresholds = [_parse_exact(value) if isinstance(value, str) else value for value in entry.threshold]
    return Tree(
        branching,
        np.array(thresholds, object),
        np.array(entry.rows, np.float64) if rows_divide else integers(entry.rows),
        np.array(entry.share, np.float64),
        np.array(entry.impurity, np.float64),
        np.array(entry.value, np.float64).reshape(-1, n_outputs),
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
    require(
        all(isinstance(value, allowed) for value in parsed), f"a {kind} column lists another kind of value"
    )
    return parsed


def _parse_exact(text: str) -> Value:
    if text in ("inf", "-inf"):
        return float(text)
    require(_EXACT_DECIMAL.fullmatch(text), f"{text[:40]!r} is not a number")
    return exact_number(Fraction(text))
