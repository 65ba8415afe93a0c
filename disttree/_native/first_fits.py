"""Which kernels the usual first fits call, and with what types, as `make first-fits` has recorded them.

A kernel's types are otherwise known only when it is called. These are hints: a wrong one only wastes time.
"""

import json
import pkgutil
from collections.abc import Collection, Iterator
from typing import Any

from numba import types

FILE = "first_fits.json"
Version = tuple[Any, tuple[Any, ...]]  # a kernel, and the numba types of its arguments


def expected_versions(jobs: Collection[str]) -> Iterator[Version]:
    """The slowest to compile come first."""
    for hint in json.loads(pkgutil.get_data(__name__, FILE) or b"[]"):
        if not set(jobs).isdisjoint(hint["jobs"]):
            try:
                yield pkgutil.resolve_name(hint["kernel"]), tuple(map(parsed_type, hint["types"]))
            except (AttributeError, ImportError):
                continue


def described_type(kind: Any) -> Any:
    """As JSON. An array is its dtype, its dimensions, its layout, and whether it can be written."""
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout} {'rw' if kind.mutable else 'r'}"
    if isinstance(kind, types.BaseNamedTuple):
        record = kind.instance_class
        return {f"{record.__module__}:{record.__qualname__}": list(map(described_type, kind))}
    if isinstance(kind, types.BaseTuple):
        return list(map(described_type, kind))
    return str(kind)


def parsed_type(description: Any) -> Any:
    if isinstance(description, dict):
        ((record, fields),) = description.items()
        return types.BaseTuple.from_types(list(map(parsed_type, fields)), pkgutil.resolve_name(record))
    if isinstance(description, list):
        return types.BaseTuple.from_types(list(map(parsed_type, description)))
    name, *shape = description.split()
    scalar = getattr(types, "boolean" if name == "bool" else name)
    return types.Array(scalar, int(shape[0]), shape[1], readonly=shape[2] == "r") if shape else scalar
