"""Whether a peer's result equals the expected one, up to a stated difference in definition.

Each check sees the same sample of rows from both results, and `levels`: the keys of those rows, as
structs of the level and its row count in the sample.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

SAMPLE_ROWS = 5_000
# Smoothing has a small effect on the mean of a level with this many rows in the sample.
MIN_FREQUENT_ROWS = 60


def select_sample_indices(row_count):
    return np.linspace(0, row_count - 1, min(row_count, SAMPLE_ROWS)).astype(np.int64)


def count_levels(keys):
    return keys.select(
        pl.struct(level=pl.col(name).to_physical(), n=pl.len().over(name)).alias(name)
        for name in keys.columns
    )


@dataclass(frozen=True)
class Agreement:
    description: str
    predicate: Callable[[pl.DataFrame, pl.DataFrame, pl.DataFrame], bool]


def _to_float_array(frame):
    return frame.cast(pl.Float64).to_numpy()


def _are_equal(expected, actual, _levels=None):
    if expected.shape != actual.shape:
        return False
    if pl.String in expected.dtypes:
        return expected.rows() == actual.rows()
    return np.allclose(
        _to_float_array(expected), _to_float_array(actual), rtol=1e-9, atol=1e-9, equal_nan=True
    )


def _have_same_columns(expected, actual, _levels):
    def list_varying_columns(frame):
        return sorted(column.cast(pl.Float64).to_list() for column in frame if column.n_unique() > 1)

    return list_varying_columns(expected) == list_varying_columns(actual)


def _is_functional_dependency(first, second):
    pairs = set(zip(first.rows(), second.rows(), strict=True))
    return len(pairs) == len(set(first.rows()))


def _are_relabelled(expected, actual, _levels):
    """Rows that share a code in one result share a code in the other."""
    pairs = [(expected, actual)]
    if expected.width == actual.width and _to_float_array(expected).max() > 1:
        pairs = [
            (expected_column.to_frame(), actual_column.to_frame())
            for expected_column, actual_column in zip(expected, actual, strict=True)
        ]
    return all(
        _is_functional_dependency(expected_column, actual_column)
        and _is_functional_dependency(actual_column, expected_column)
        for expected_column, actual_column in pairs
    )


def _is_constant_per_level(expected, actual, levels):
    features_per_key = actual.width // levels.width
    groups = [
        (levels[:, [i]], actual[:, i * features_per_key : (i + 1) * features_per_key])
        for i in range(levels.width)
    ]
    return expected.shape == actual.shape and all(
        _is_functional_dependency(key.unnest(key.columns), features) and features.n_unique() > 1
        for key, features in groups
    )


def _average_frequent_levels(expected, actual, levels):
    """For each key, the rows of its frequent levels, with both results averaged by level."""
    for expected_column, actual_column, key in zip(expected, actual, levels, strict=True):
        rows = (
            key.struct.unnest()
            .with_columns(expected=expected_column, actual=actual_column)
            .filter(pl.col("n") >= MIN_FREQUENT_ROWS)
        )
        yield rows.select(pl.col("expected", "actual").cast(pl.Float64).mean().over("level")).to_numpy()


def _are_close(expected, actual, levels):
    if expected.shape != actual.shape:
        return False
    expected_column, actual_column = np.vstack(list(_average_frequent_levels(expected, actual, levels))).T
    return bool(np.abs(expected_column - actual_column).mean() < 0.25 * expected_column.std())


def _are_correlated(expected, actual, levels):
    if expected.shape != actual.shape:
        return False
    varying = [
        means
        for means in _average_frequent_levels(expected, actual, levels)
        if len(np.unique(means[:, 0])) > 3
    ]
    return bool(varying) and all(np.corrcoef(means.T)[0, 1] > 0.7 for means in varying)


EQUAL = Agreement("equal", _are_equal)
COLUMN_ORDER = Agreement("equal but for the order of columns, and constant ones", _have_same_columns)
RELABELLED = Agreement("the same codes, relabelled", _are_relabelled)
CONSTANT_PER_LEVEL = Agreement(
    "another hash or measure: the same shape, and one value for each level", _is_constant_per_level
)
CLOSE = Agreement("other smoothing or row order: close on average for frequent levels", _are_close)
CORRELATED = Agreement(
    "another estimate, ties or cuts: correlated with polars-catenc on frequent levels", _are_correlated
)
