"""Factorization of short columns, where call overhead costs more than the work on the rows.

Nothing here plans a Polars query or keeps a table between calls. On many columns or few rows, that is faster
than both `DictionaryEncoder`, whose table must support later batches, and `Series.unique` with a search.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, batched, count, pairwise

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.statistics import FIRST_VALUE_CODE, NULL_CODE, Array
from polars_catenc._kernels.threads import parallel_map

_MAX_BATCH_WIDTH = 32  # a batch has a table of its columns by its distinct values
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so different hashes have different products


def factorize_short_column(column: pl.Series) -> tuple[pl.Series, Array]:
    """The sorted distinct values of a canonical column, and the value code of each row."""
    if isinstance(column.dtype, pl.Categorical):
        column = column.cast(pl.String)
    values, ranks = _rank_values(column)
    if not column.has_nulls():
        return values, ranks + FIRST_VALUE_CODE
    return values[1:], np.where(ranks, ranks + (FIRST_VALUE_CODE - 1), NULL_CODE)


def factorize_short_frame(frame: pl.DataFrame, names: Iterable[str]) -> dict[str, tuple[pl.Series, Array]]:
    """Factorizes the String and Int64 columns among `names` in batches. Empty if `frame` is too long."""
    batch_width = min(thresholds.MAX_STACKED_ROWS // frame.height, _MAX_BATCH_WIDTH) if frame.height else 0
    if batch_width < 2:
        return {}
    columns_by_dtype: dict[pl.DataType, list[pl.Series]] = defaultdict(list)
    for column in map(frame.get_column, names):
        if isinstance(dtype := column.dtype, pl.String | pl.Int64):
            columns_by_dtype[dtype].append(column)
    batches = [
        batch
        for columns in columns_by_dtype.values()
        for batch in batched(columns, batch_width, strict=False)
    ]
    mean_batch_rows = frame.height * sum(map(len, batches)) // max(len(batches), 1)
    results = parallel_map(_factorize_stacked, batches, mean_batch_rows)
    return {
        column.name: factorization
        for batch, factorizations in zip(batches, results, strict=True)
        for column, factorization in zip(batch, factorizations, strict=True)
    }


def _factorize_stacked(columns: Sequence[pl.Series]) -> list[tuple[pl.Series, Array]]:
    """`factorize_short_column` for columns of one dtype and length, with the calls that one would need."""
    stacked = columns[0].alias("key")
    if len(columns) == 1:
        return [factorize_short_column(stacked)]
    for column in columns[1:]:
        stacked.append(column)
    values, codes = factorize_short_column(stacked.rechunk())

    # A cell is a pair of a column and a value code of `stacked`.
    code_count = FIRST_VALUE_CODE + len(values)
    is_used = np.zeros((len(columns), code_count), dtype=bool)
    cell_indices = codes.reshape(len(columns), -1) + np.arange(0, is_used.size, code_count)[:, None]
    is_used.ravel()[cell_indices] = True
    is_used[:, :FIRST_VALUE_CODE] = True
    code_by_cell = is_used.cumsum(axis=1, dtype=np.uint32) - 1

    used_values = values[pl.Series(is_used[:, FIRST_VALUE_CODE:].nonzero()[1].astype(np.uint32))]
    offsets = accumulate((code + 1 - FIRST_VALUE_CODE for code in code_by_cell[:, -1].tolist()), initial=0)
    return [
        (used_values.slice(start, stop - start), column_codes)
        for (start, stop), column_codes in zip(
            pairwise(offsets), code_by_cell.take(cell_indices), strict=True
        )
    ]


def _rank_values(column: pl.Series) -> tuple[pl.Series, Array]:
    """The sorted distinct values with null first, and the index of each row's value among them."""
    row_indices = np.arange(len(column))
    for seed in count():
        hashes = _hash_values(column, seed)
        representatives = _find_representatives(hashes, row_indices)
        distinct_rows = (representatives == row_indices).nonzero()[0]
        values = column[pl.Series(distinct_rows.astype(np.uint32))].sort(multithreaded=False)
        # Sorting by hash aligns `distinct_rows` with `values`. An argsort of the values would plan a query.
        ranks = np.empty(len(column), dtype=np.uint32)
        value_order = _hash_values(values, seed).argsort()
        ranks[distinct_rows.take(hashes.take(distinct_rows).argsort())] = value_order
        ranks = ranks.take(representatives)
        if values[pl.Series(ranks)].equals(column):  # otherwise two values have the same hash
            break
    return values, ranks


def _find_representatives(hashes: Array, row_indices: Array) -> Array:
    """For each row, the index of one row with the same hash. `row_indices` counts from 0."""
    # Each row writes its index to the slot of its hash, and the last write wins.
    slot_bits = len(hashes).bit_length()
    slots = (hashes >> (63 - slot_bits)).view(np.intp)
    row_by_slot = np.empty(2 << slot_bits, dtype=np.intp)
    row_by_slot[slots] = row_indices
    representatives = row_by_slot.take(slots)
    if len(displaced := (hashes.take(representatives) != hashes).nonzero()[0]):
        rehashed = hashes.take(displaced) * _HASH_MULTIPLIER
        representatives[displaced] = displaced.take(
            _find_representatives(rehashed, row_indices[: len(displaced)])
        )
    return representatives


def _hash_values(column: pl.Series, seed: int) -> Array:
    return column.to_frame().hash_rows(seed).to_numpy()
