"""The model file's JSON structure, as docs/model-file.md describes it."""

from typing import Annotated, Any, Literal

import msgspec

FORMAT = "disttree-model"
VERSION = 2  # which only adds to 1, so one reader serves both

Index = Annotated[int, msgspec.Meta(ge=-1, le=2**31 - 1)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Scalar = bool | float | str


class Header(msgspec.Struct):
    format: str | None = None
    version: int | None = None


class _Strict(msgspec.Struct, forbid_unknown_fields=True):
    pass


class FeatureEntry(_Strict):
    name: str
    type: str
    categories: list[Scalar] | None
    rare: list[Scalar]
    unlisted_are_rare: bool
    missing_share: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None


class TargetEntry(_Strict):
    name: str | None
    type: str
    classes: list[Scalar] | None


class TreeEntry(_Strict):
    n_children: list[Index]
    first_child: list[Index]
    feature: list[Index]
    threshold: list[float | str | None]
    missing_branch: list[Index]
    default_branch: list[Index]
    n_categories: list[Index]
    category_code: list[Index]
    category_branch: list[Index]
    rows: list[Count | float]
    share: list[float]
    impurity: list[float]
    value: list[float]


class Document(_Strict, omit_defaults=True):
    format: str
    version: int
    fingerprint: str
    algorithm: Literal["cart", "id3", "c45", "forest", "boosting"]
    parameters: dict[str, Any]
    columns: list[str]
    target: TargetEntry
    features: list[FeatureEntry]
    tree: TreeEntry | None = None  # an ensemble has the next three instead
    trees: list[TreeEntry] | None = None
    prior: list[float] | None = None
    history: dict[str, Any] | None = None
