"""Elementwise expressions that look up a key's value code, or a table's entry at that code.

They call the in-memory kernels on each batch. Polars' own alternatives rebuild a hash table, convert an Enum
or copy a literal table in every query, at a cost that grows with the number of levels.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.bins import assign_bins, get_bin_dtype
from polars_catenc._core.keys import Key, KeyType
from polars_catenc._core.statistics import UNSEEN_CODE, Array, KeyStatistics
from polars_catenc._kernels.arrays import gather_series
from polars_catenc._kernels.factorize import canonicalize_series, normalize_column
from polars_catenc._kernels.index import ValueIndex, get_key_index
from polars_catenc.engines.polars.aggregate import find_value_codes
from polars_catenc.engines.polars.columns import read_key_column

CODE_DTYPE = pl.UInt32()

type FindCodes = Callable[[Sequence[pl.Series]], Array]


def build_gather(table: pl.Series, index: pl.Expr) -> pl.Expr:
    """`table[index]`. Unlike `Expr.gather` it is elementwise, so filters and slices are still pushed down."""
    if len(table) <= thresholds.MAX_LITERAL_TABLE_SIZE:
        return pl.lit(table).implode().list.get(index)
    return pl.map_batches([index], partial(_gather_batch, table), table.dtype, is_elementwise=True)


def _gather_batch(table: pl.Series, columns: Sequence[pl.Series]) -> pl.Series:
    return table[columns[0]]


def build_value_lookup(index: ValueIndex, value: pl.Expr, table: pl.Series | None = None) -> pl.Expr:
    """`table[code]`, or without `table` the code, for each row of the canonical expression `value`."""
    return _build_lookup(partial(_find_value_codes, index), [value], table)


def build_key_lookup(
    statistics: KeyStatistics, columns: Sequence[pl.Expr], table: pl.Series | None = None
) -> pl.Expr:
    """Like `build_value_lookup`, for the source `columns` of a key. They may have any dtype."""
    get_key_index(statistics)  # built here, or each of Polars' threads would build its own
    return _build_lookup(partial(_find_key_codes, statistics), columns, table)


def build_typed_lookup(
    statistics: KeyStatistics, table: pl.Series | None, column: pl.Expr, dtype: pl.DataType
) -> pl.Expr:
    """`build_key_lookup` for one column of a known `dtype`. It looks up each category or bin only once."""
    key, is_text = statistics.key, statistics.types[0].dtype == pl.String
    if key.edges is not None:
        column, dtype = assign_bins(column, dtype, key), get_bin_dtype(key)
    if is_text and isinstance(dtype, pl.Enum):
        categories = dtype.categories.extend_constant(None, 1)
        codes = get_key_index(statistics).find_codes([_normalize_part(key, categories)])
        category_index = column.to_physical().cast(CODE_DTYPE).fill_null(len(categories) - 1)
        return build_gather(_select_entries(table, codes), category_index)
    if is_text and isinstance(dtype, pl.Categorical):
        return _build_lookup(_CategoryCache(statistics).find_codes, [column], table)
    return build_key_lookup(statistics, [column], table)


def decode_long_enum(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """An Enum of many categories as strings, so that a callback does not read them all for each batch."""
    is_long = isinstance(dtype, pl.Enum) and len(dtype.categories) > thresholds.MAX_LITERAL_TABLE_SIZE
    return column.cast(pl.String) if is_long else column


def build_key_part(key: Key, part_index: int, key_type: KeyType, column: pl.Expr) -> pl.Expr:
    """The canonical value of one source `column` of `key`, for a rule or an error message."""
    dtype = pl.Int128() if key_type is KeyType.INTEGER else key_type.dtype  # it may exceed 64 bits
    return pl.map_batches(
        [column],
        partial(_canonicalize_batch, key, key.columns[part_index], key_type, dtype),
        dtype,
        is_elementwise=True,
    )


def _build_lookup(find_codes: FindCodes, columns: Sequence[pl.Expr], table: pl.Series | None) -> pl.Expr:
    dtype = CODE_DTYPE if table is None else table.dtype
    return pl.map_batches(columns, partial(_look_up_batch, find_codes, table), dtype, is_elementwise=True)


def _look_up_batch(find_codes: FindCodes, table: pl.Series | None, columns: Sequence[pl.Series]) -> pl.Series:
    # Series methods would read a name such as ^a.*$ as a regex.
    return _select_entries(table, find_codes([column.alias("key") for column in columns]))


def _select_entries(table: pl.Series | None, codes: Array) -> pl.Series:
    return pl.Series(codes) if table is None else gather_series(table, codes)


def _find_value_codes(index: ValueIndex, columns: Sequence[pl.Series]) -> Array:
    return index.find_codes(columns[0])


def _find_key_codes(statistics: KeyStatistics, columns: Sequence[pl.Series]) -> Array:
    frame = pl.DataFrame(dict(zip(statistics.key.columns, columns, strict=True)))
    return find_value_codes(frame, statistics)


def _canonicalize_batch(
    key: Key, name: str, key_type: KeyType, dtype: pl.DataType, columns: Sequence[pl.Series]
) -> pl.Series:
    part = canonicalize_series(read_key_column(columns[0].to_frame(name), name, key), key_type)
    return _normalize_part(key, part).cast(dtype)


def _normalize_part(key: Key, part: pl.Series) -> pl.Series:
    return normalize_column(part) if key.normalize else part


class _CategoryCache:
    """Remembers the value code of each category of one Categorical dtype, by its physical id."""

    def __init__(self, statistics: KeyStatistics) -> None:
        self.statistics = statistics
        self.code_by_id = np.zeros(0, dtype=np.uint32)  # UNSEEN_CODE also marks an id not yet looked up
        # Polars reassigns the ids once no column uses them, so an empty column keeps them valid.
        self.retained_column = pl.Series()

    def __reduce__(self) -> tuple[type[_CategoryCache], tuple[KeyStatistics]]:
        """Physical ids are local to a process."""
        return _CategoryCache, (self.statistics,)

    def find_codes(self, columns: Sequence[pl.Series]) -> Array:
        [column] = columns
        if len(column) < thresholds.MIN_CACHED_CATEGORY_ROWS:
            return _find_key_codes(self.statistics, columns)
        self.retained_column = column.clear()
        ids = _get_category_ids(column)
        code_by_id = self.code_by_id  # another thread may replace the attribute
        if len(code_by_id) < (min_size := int(ids.max()) + 2):
            code_by_id = self.code_by_id = np.full(2 * min_size, UNSEEN_CODE, dtype=np.uint32)
        codes: Array = code_by_id.take(ids)
        if codes.min() == UNSEEN_CODE:
            rows = np.flatnonzero(codes == UNSEEN_CODE)
            categories = gather_series(column, rows.astype(np.uint32)).unique()
            new_codes = _find_key_codes(self.statistics, [categories.cast(pl.String)])
            code_by_id[_get_category_ids(categories)] = new_codes
            codes[rows] = code_by_id.take(ids.take(rows))
        return codes


def _get_category_ids(column: pl.Series) -> Array:
    """The physical ids. Null has -1, which indexes the last entry of a table that is longer than any id."""
    ids = column.to_physical()
    return (ids.cast(pl.Int64).fill_null(-1) if column.has_nulls() else ids).to_numpy()
