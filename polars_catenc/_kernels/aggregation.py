"""Key statistics from factorized rows, or from the groups of any engine's GROUP BY."""

from collections.abc import Mapping, Sequence
from datetime import date

import polars as pl

from polars_catenc._core.bins import get_bin_dtype
from polars_catenc._core.key_expressions import get_item_dtype, infer_key_type
from polars_catenc._core.keys import Key, KeyType
from polars_catenc._core.statistics import FIRST_VALUE_CODE, Array, KeyStatistics
from polars_catenc._kernels.arrays import Summands, sum_by_group
from polars_catenc._kernels.factorize import (
    Factorization,
    canonicalize_series,
    combine_factorizations,
    factorize_column,
    normalize_factorization,
)
from polars_catenc.errors import DataError


def aggregate_by_key(
    key: Key, parts: Sequence[Factorization], is_ordered: Sequence[bool], summands: Summands
) -> tuple[KeyStatistics, Array]:
    """The sums by key value, and the value code of each row. `is_ordered` has one flag per part."""
    if key.normalize:
        parts = list(map(normalize_factorization, parts, is_ordered, strict=True))
    distinct_parts, codes = combine_factorizations(parts)
    columns, key_types = [], []
    for index, (name, part) in enumerate(zip(key.columns, distinct_parts, strict=True)):
        column, key_type = _narrow_key_type(part)
        if column.dtype.is_temporal() and not column.cast(pl.Date).is_between(date.min, date.max).all():
            raise DataError(
                f"Column {name!r} holds a date outside the years 1 to 9999. "
                "Set it to null, or cast it to text."
            )
        columns.append(column.alias(str(index)))
        key_types.append(key_type)
    values = columns[0].to_frame().hstack(columns[1:])
    sums = sum_by_group(codes, FIRST_VALUE_CODE + values.height, summands)
    orders = {index: order for index, (order, _) in enumerate(parts) if is_ordered[index]}
    return KeyStatistics(key, tuple(key_types), values, sums, orders), codes


def aggregate_groups(
    key: Key, groups: pl.DataFrame, schema: Mapping[str, pl.DataType], *, is_distinct: bool = False
) -> tuple[KeyStatistics, Array]:
    """`aggregate_by_key` for pre-aggregated `groups`, whose columns are the key's parts and then the sums.

    `is_distinct` promises that no two groups have the same canonical key.
    """
    columns = groups.get_columns()
    parts, is_ordered = [], []
    for name, column in zip(key.columns, columns, strict=False):
        dtype = get_item_dtype(key, schema[name]) if key.items else schema[name]
        if key.edges is not None:
            dtype = get_bin_dtype(key)
        is_enum = isinstance(dtype, pl.Enum)  # engines return an Enum as strings
        canonical = column.cast(dtype) if is_enum else canonicalize_series(column.alias(name))
        parts.append(factorize_column(canonical, is_distinct=is_distinct and len(key.columns) == 1))
        is_ordered.append(is_enum)
    summands = {sums.name: sums.cast(pl.Float64).to_numpy() for sums in columns[len(parts) :]}
    return aggregate_by_key(key, parts, is_ordered, summands)


def _narrow_key_type(values: pl.Series) -> tuple[pl.Series, KeyType]:
    """Casts numbers that are all integral to integers, so that 7, 7.0 and 7.00 give the same fit."""
    if values.null_count() == len(values):
        return pl.Series(values.name, dtype=pl.String).extend_constant(None, len(values)), KeyType.ANY
    if values.dtype in (pl.Int128, pl.Float64, pl.Decimal):
        integer_dtypes = (pl.Int64, pl.Int128) if values.dtype == pl.Decimal else (pl.Int64,)
        for dtype in integer_dtypes:
            integers = values.cast(dtype, strict=False)
            if integers.cast(values.dtype).equals(values):
                return integers, infer_key_type(integers.dtype)
    return values, infer_key_type(values.dtype)
