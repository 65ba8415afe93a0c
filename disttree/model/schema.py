"""What a model knows about its features and its target."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from disttree._native import Array
from disttree.columns import TEXT, Kind, kind_of, value_words
from disttree.columns.intervals import as_pandas, respelled
from disttree.columns.labels import BitCoder, LabelCoder, Labels, Value
from disttree.columns.nested import ColumnPath, flat_name, possible_parents
from disttree.columns.ranking import MISSING
from disttree.errors import InputTypeError


@dataclass(frozen=True)
class Nesting:
    """Where a feature lies that is a struct's field or a list's element."""

    path: ColumnPath
    list_length: int | None = None  # that all the training lists had
    in_ml_vector: bool = False


def required_lengths(nestings: Iterable[Nesting | None]) -> dict[str, int]:
    """By the lists' flat names."""
    return {flat_name(each.path[:-1]): each.list_length for each in nestings if each and each.list_length}


def outer_columns(names: Iterable[str], nesting: Mapping[str, Nesting]) -> list[str]:
    """The columns that these names are, or lie in."""
    nested = {each.path[0] for each in nesting.values()}
    outer = (next((each for each in possible_parents(name) if each in nested), name) for name in names)
    return list(dict.fromkeys(outer if nested else names))


@dataclass(frozen=True)
class Feature:
    """A column that the tree may test: by threshold, or by category if it has `categories`.

    Category codes are 0 for missing, then the categories in order, then one that the rare ones share.
    """

    name: str
    type: pa.DataType
    categories: tuple[Value, ...] | None = None
    rare: tuple[Value, ...] = ()
    unlisted_are_rare: bool = False  # there were too many rare values to list
    missing_share: float | None = None  # of the training rows; format 1 did not record it
    as_text: bool = False  # a boolean that training read from the text True and False
    nesting: Nesting | None = None

    @property
    def path(self) -> ColumnPath:
        return self.nesting.path if self.nesting else (self.name,)

    @property
    def kind(self) -> Kind:
        return kind_of(self.type) or Kind.EMPTY

    @property
    def is_categorical(self) -> bool:
        return self.categories is not None

    @property
    def rare_code(self) -> int:
        return len(self.categories or ()) + 1

    @property
    def unseen_code(self) -> int:
        """The first code that no training row has."""
        return self.rare_code + (bool(self.rare) or self.unlisted_are_rare)

    def category_codes(self) -> tuple[tuple[Value, ...], Array, int]:
        """The values that training saw, their codes, and the code of any other."""
        values = (*(self.categories or ()), *self.rare)
        codes = np.minimum(np.arange(len(values)) + 1, self.rare_code)
        return values, codes, self.rare_code if self.unlisted_are_rare else self.unseen_code

    def category_coder(self, stored_as: pa.DataType) -> LabelCoder:
        values, codes, unknown = self.category_codes()
        coder = _coder_for(f"Column {self.name!r}", self.kind, stored_as)
        return coder(stored_as, values, codes, missing=MISSING, unknown=unknown)


@dataclass(frozen=True)
class Target:
    """The column to predict. `classes` are sorted, and None for regression."""

    name: str | None
    type: pa.DataType
    classes: tuple[Value, ...] | None = None
    pandas_type: str | None = None  # if the classes stand for pandas' intervals or periods
    is_weighted: bool = False  # the training rows had sample weights

    @property
    def kind(self) -> Kind:
        return kind_of(self.type) or Kind.EMPTY

    @cached_property
    def class_column(self) -> pa.Array:
        return Labels(self.type).column(self.classes or ())

    @cached_property
    def labels(self) -> Array:
        """The classes as the user's own values."""
        if self.pandas_type is not None:
            return as_pandas(self.class_column, self.pandas_type)
        return np.array(self.class_column.to_numpy(zero_copy_only=False))

    @property
    def probability_names(self) -> list[str]:
        classes = self.classes or ()
        words = classes if self.type == TEXT else value_words(classes, self.type)
        return [f"probability_{word}" for word in words]

    @property
    def n_scores(self) -> int:
        """How many scores boosting keeps for each row. Two classes share one, the second's log odds."""
        return len(self.classes) if self.classes and len(self.classes) > 2 else 1

    def class_coder(self, stored_as: pa.DataType) -> LabelCoder:
        """Gives each row its index into `classes`, or -1."""
        classes, indices = self.classes or (), np.arange(len(self.classes or ()))
        if self.kind is Kind.NUMBER and kind_of(stored_as) is Kind.BOOLEAN and not set(classes) <= {0, 1}:
            raise InputTypeError(
                "The target is boolean here, but the model's classes are numbers other than 0 and 1. "
                "Convert the column, or choose another."
            )
        if self.pandas_type is not None and self.kind is Kind.STRING:
            classes, indices = (*classes, *(respelled(str(each)) for each in classes)), np.tile(indices, 2)
        coder = _coder_for("The target", self.kind, stored_as)
        return coder(stored_as, classes, indices, missing=-1, unknown=-1)


def _coder_for(subject: str, trained_on: Kind, stored_as: pa.DataType) -> Callable[..., LabelCoder]:
    is_bits = trained_on is Kind.BOOLEAN and kind_of(stored_as) is Kind.NUMBER
    return partial(BitCoder, subject) if is_bits else LabelCoder
