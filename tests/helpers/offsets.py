"""Boosted models with a link or an offset, made from plain ones, and rows to try them on."""

import copy
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tests.helpers import hard_cases
from tests.helpers.trained import trained

OFFSET = "log exposure"
ROWS = hard_cases.mixed_rows(100).append_column(OFFSET, pa.array(np.random.default_rng(0).normal(size=100)))


def changed(estimator, **fields):
    estimator = copy.copy(estimator)
    estimator.model_ = replace(estimator.model_, **fields)
    return estimator


def counting(*size):
    return changed(trained("boosted numbers", *size), link="log", offset=OFFSET)


def shifted_pair(*size):
    return changed(trained("boosted pair", *size), offset=OFFSET)


def with_offsets(values, arrow_type=None):
    return ROWS[: len(values)].drop_columns(OFFSET).append_column(OFFSET, pa.array(values, arrow_type))
