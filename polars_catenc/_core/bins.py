"""The intervals `(a, b]` into which `cut=` bins a numeric key."""

from bisect import bisect_left

import numpy as np
import polars as pl

from polars_catenc._core.key_expressions import attach_row_check, build_type_check
from polars_catenc._core.keys import Key
from polars_catenc._core.statistics import Array


def get_bin_dtype(key: Key) -> pl.Enum:
    return pl.Enum(key.bin_labels)


def describe_non_numeric(key: Key) -> tuple[str, str]:
    """The message before and after the type of a column that cannot be binned."""
    return f"The {key} holds values of type ", ", but cut= takes numbers. Cast the column first"


def assign_bins(value: pl.Expr, dtype: pl.DataType, key: Key) -> pl.Expr:
    """The bin of each number, as an Enum. NaN gives null, and a value that is no number fails the query."""
    bin_dtype = get_bin_dtype(key)
    if not dtype.is_numeric():
        prefix, suffix = describe_non_numeric(key)
        check = build_type_check(value, f"{prefix}{dtype}{suffix}")
        return attach_row_check(pl.lit(None, bin_dtype), check)
    number = value.cast(pl.Float64).fill_nan(None)
    if not key.edges:
        return pl.when(number.is_not_null()).then(pl.lit(key.bin_labels[0], bin_dtype))
    return number.bin_intervals(key.edges, labels=key.bin_labels, right_closed=True).cast(bin_dtype)


def find_bin_label(key: Key, number: float) -> str:
    return key.bin_labels[bisect_left(key.edges or (), number)]


def compute_quantile_edges(numbers: Array, row_counts: Array, bin_count: int) -> tuple[float, ...]:
    """Edge j is the smallest value with at least j / `bin_count` of the non-null rows at or below it.

    `numbers` are in ascending order, with a count for each. Repeated edges and the maximum are dropped.
    """
    if not len(numbers):
        return ()
    cumulative_counts = np.cumsum(row_counts, dtype=np.int64)
    # Integer arithmetic, so that a fraction such as 3 / 10 of 10 rows is exactly 3.
    thresholds = np.arange(1, bin_count) * cumulative_counts[-1]
    edges = np.unique(numbers[np.searchsorted(cumulative_counts * bin_count, thresholds)])
    return tuple(edges[(edges < numbers[-1]) & np.isfinite(edges)].tolist())
