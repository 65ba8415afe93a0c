"""The model file's JSON structure, as docs/model-file.md describes it."""

from typing import Annotated, Any

import msgspec

FORMAT = "disttree-model"
VERSION = 4  # each only adds to the one before, so one reader serves them all

Index = Annotated[int, msgspec.Meta(ge=-1, le=2**31 - 1)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Scalar = bool | float | str


class VersionHeader(msgspec.Struct):
    format: str | None = None
    version: int | None = None


class _Strict(msgspec.Struct, forbid_unknown_fields=True):
    pass


class NestingEntry(_Strict, omit_defaults=True):
    path: tuple[str | Annotated[int, msgspec.Meta(ge=0, lt=10**9)], ...]
    list_length: Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)] | None = None
    in_ml_vector: bool = False


class FeatureEntry(_Strict, omit_defaults=True):
    name: str
    type: str
    categories: list[Scalar] | None
    rare: list[Scalar]
    unlisted_are_rare: bool
    missing_share: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    as_text: bool = False
    nesting: NestingEntry | None = None


class TargetEntry(_Strict, omit_defaults=True):
    name: str | None
    type: str
    classes: list[Scalar] | None
    pandas_type: str | None = None
    is_weighted: bool = False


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


class PruningTable(_Strict):
    """The subtrees that cross-validation chose among, smallest first."""

    ccp_alpha: list[float]
    leaves: list[Count]
    error: list[float]
    cv_error: list[float]
    cv_std: list[float]
    chosen: Count

    def __post_init__(self) -> None:
        if {len(each) for each in self.columns().values()} != {len(self.leaves)} or self.chosen >= len(
            self.leaves
        ):
            raise ValueError("the columns of `pruning` do not match")

    def columns(self) -> dict[str, list[Any]]:
        return {name: getattr(self, name) for name in self.__struct_fields__ if name != "chosen"}


class DistributionEntry(_Strict, omit_defaults=True):
    counts: tuple[Annotated[int, msgspec.Meta(ge=0, le=2**40)], ...]
    edges: tuple[float | str, ...] = ()
    n_singletons: Count = 0
    bin_of_code: tuple[Count, ...] = ()


class DistributionsEntry(_Strict, omit_defaults=True):
    features: list[DistributionEntry]
    predictions: DistributionEntry | None = None
    out_of_bag: DistributionEntry | None = None
    out_of_bag_share: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0


class Document(_Strict, omit_defaults=True):
    format: str
    version: int
    fingerprint: str
    algorithm: str
    parameters: dict[str, Any]
    columns: list[str]
    target: TargetEntry
    features: list[FeatureEntry]
    all_columns: list[str] | None = None
    metadata: dict[str, Any] | None = None
    pruning: PruningTable | None = None
    tree: TreeEntry | None = None  # an ensemble has the next three instead
    trees: list[TreeEntry] | None = None
    prior: list[float] | None = None
    history: dict[str, Any] | None = None
    link: str = "identity"  # these two are for boosting alone
    offset: str | None = None
    distributions: DistributionsEntry | None = None
