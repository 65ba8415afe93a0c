"""Two ways to tell whether inputs were read alike: by their values, and by the tree that they train."""

import pyarrow as pa

from disttree import DecisionTreeClassifier
from disttree.sources import open_source
from disttree.sources.base import Request


def columns(data):
    source = open_source(data)
    rows = source.select(Request(source.columns))
    return pa.Table.from_batches([batch for each in rows.partitions for batch in each.batches()]).to_pydict()


def fingerprint(data, target="y", weight=None, **parameters):
    return DecisionTreeClassifier(**parameters).fit(data, target, weight).fingerprint_
