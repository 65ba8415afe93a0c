"""What a model records of its training: when, by which version and from what; and its owner's own keys."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from disttree._version import __version__
from disttree.errors import InputTypeError, reason, redacted

COMMONEST_CLASS = "commonest_class"
OWN_KEYS = ("trained_at", "disttree_version", "rows", "source", COMMONEST_CLASS)


def lineage(source: Mapping[str, Any], n_rows: int) -> dict[str, Any]:
    described = {key: value for key, value in source.items() if value is not None or key == "version"}
    now = datetime.now(UTC).isoformat("T", "seconds")
    return as_saved({"trained_at": now, "disttree_version": __version__, "rows": n_rows, "source": described})


def as_saved(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON holds it, and without the passwords and signatures of any URLs."""
    try:
        plain = json.loads(json.dumps(dict(metadata), allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputTypeError(
            f"`metadata_` cannot be saved: {reason(error)}. "
            "Give it only strings, finite numbers, lists and dicts."
        ) from error
    return dict(_redacted(plain))


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(each) for key, each in value.items()}
    return (
        list(map(_redacted, value))
        if isinstance(value, list)
        else redacted(value)
        if isinstance(value, str)
        else value
    )


def entries(metadata: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each value as text, under a name such as `source.version`."""
    for key, value in as_saved(metadata).items():
        if isinstance(value, dict) and value and not prefix:
            yield from entries(value, f"{key}.")
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
