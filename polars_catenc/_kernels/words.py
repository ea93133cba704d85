"""Integers and short strings as 64-bit words, read from their Arrow buffers without a copy.

Arrow stores a string of up to 12 bytes inside its 16-byte view: a 4-byte length, then the zero-padded text.
Two such strings are equal exactly where their views are.
"""

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.statistics import Array
from polars_catenc._kernels.arrays import NO_INDICES

_MAX_INLINE_BYTES = 12


def count_words(dtype: pl.DataType) -> int | None:
    """The number of words for each value of `dtype`, or None if `read_words` does not support it."""
    if dtype in (pl.String, pl.Binary):
        return 2
    is_integer = dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)
    return 1 if is_integer or dtype in (pl.Date, pl.Datetime) else None


def read_words(column: pl.Series) -> tuple[Array, Array]:
    """A row of words for each value of a non-empty `column`, and the indices of its nulls.

    The words of a null are arbitrary. The words of a longer string equal those of no short string.
    """
    word_count = count_words(column.dtype)
    assert word_count is not None
    if word_count == 1 and column.dtype not in (pl.Int64, pl.UInt64):
        column = column.cast(pl.Int64)
    array = column.to_arrow(compat_level=pl.CompatLevel.newest())
    validity, data = array.buffers()[:2]
    start, stop = array.offset, array.offset + len(array)
    words = np.frombuffer(data, np.uint64, stop * word_count).reshape(-1, word_count)[start:]
    if not column.has_nulls():
        return words, NO_INDICES
    null_bits = ~np.frombuffer(validity, np.uint8)[start // 8 : stop // 8 + 1]
    is_null = np.unpackbits(null_bits, bitorder="little")[start % 8 :][: len(array)]
    return words, np.flatnonzero(is_null.view(bool))


def has_long_strings(words: Array) -> bool:
    """Whether some row of `words` refers to a string instead of holding it."""
    return words.shape[1] == 2 and bool(words.view(np.uint32)[:, 0].max(initial=0) > _MAX_INLINE_BYTES)


def argsort_values(values: pl.Series) -> Array:
    """The sort order of non-null `values`. Strings are compared as integers first, which is much faster."""
    if values.dtype == pl.Int64:
        return np.argsort(values.to_numpy())
    if values.dtype != pl.String or len(values) < thresholds.MIN_WORD_SORT_SIZE:
        return values.arg_sort().to_numpy()
    byte_pairs = zip(str(values.min()).encode(), str(values.max()).encode(), strict=False)
    prefix_length = next((index for index, (low, high) in enumerate(byte_pairs) if low != high), 0)
    heads, _ = read_words(values.cast(pl.Binary).bin.slice(prefix_length, 8))
    sort_keys = heads.view(np.uint8)[:, 4:12].view(">u8")[:, 0].astype(np.uint64)
    order = np.argsort(sort_keys)
    sorted_keys = sort_keys.take(order)
    equals_next = sorted_keys[:-1] == sorted_keys[1:]
    if equals_next.any():
        tied_ranks = np.flatnonzero(np.append(equals_next, False) | np.append(False, equals_next))
        tied_indices = order[tied_ranks]
        order[tied_ranks] = tied_indices[values[pl.Series(tied_indices)].arg_sort().to_numpy()]
    return order
