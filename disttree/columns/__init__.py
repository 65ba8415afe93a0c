"""What a column's values mean, apart from how they are stored."""

from disttree.columns.labels import LabelCoder, Labels, Value
from disttree.columns.ordering import Exact, Keys, decimal_text, ordering_of
from disttree.columns.spellings import both_spellings, look_alikes
from disttree.columns.types import TEXT, TICK_NANOSECONDS, Kind, describe_type, kind_of, plain_type
from disttree.columns.words import DAY, value_words
