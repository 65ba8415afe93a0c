"""What a model knows about its features and its target."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from disttree.columns.labels import LabelCoder, Labels, Value
from disttree.columns.ranking import MISSING
from disttree.columns.types import TEXT, Kind, kind_of
from disttree.columns.words import value_words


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

    def category_coder(self, stored_as: pa.DataType) -> LabelCoder:
        values = (*(self.categories or ()), *self.rare)
        codes = np.minimum(np.arange(len(values)) + 1, self.rare_code)
        unknown = self.rare_code if self.unlisted_are_rare else self.unseen_code
        return LabelCoder(stored_as, values, codes, missing=MISSING, unknown=unknown)


@dataclass(frozen=True)
class Target:
    """The column to predict. `classes` are sorted, and None for regression."""

    name: str | None
    type: pa.DataType
    classes: tuple[Value, ...] | None = None

    @property
    def kind(self) -> Kind:
        return kind_of(self.type) or Kind.EMPTY

    @cached_property
    def class_column(self) -> pa.Array:
        return Labels(self.type).column(self.classes or ())

    @property
    def probability_names(self) -> list[str]:
        classes = self.classes or ()
        return [
            f"probability_{word}"
            for word in (classes if self.type == TEXT else value_words(classes, self.type))
        ]

    def class_coder(self, stored_as: pa.DataType) -> LabelCoder:
        """Gives each row its index into `classes`, or -1."""
        classes = self.classes or ()
        return LabelCoder(stored_as, classes, np.arange(len(classes)), missing=-1, unknown=-1)
