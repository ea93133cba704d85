"""Dictionary encoding: an integer id for each distinct value of a column.

The hash table is in NumPy, which is several times as fast as Polars' cast to an Enum. The key of an integer
or a short string is the value itself. The key of any other value is its hash, and each match is then
verified against the value, so a hash collision cannot merge two levels.
"""

from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.statistics import NULL_CODE, Array
from polars_catenc._kernels.arrays import (
    NO_INDICES,
    gather_array,
    gather_series,
    make_chunk_slices,
    make_series_slices,
)
from polars_catenc._kernels.hash_table import ABSENT_ID, HashTable
from polars_catenc._kernels.threads import parallel_map
from polars_catenc._kernels.words import count_words, has_long_strings, read_words

# Rows that a user sampled or sorted by `Expr.hash` with the same seed would fill adjacent slots, which makes
# linear probing quadratic. The offset is arbitrary.
_SEED_OFFSET = 0x6A09E667F3BCC908


class DictionaryEncoder:
    """Distinct values, including null. Their dictionary ids start at 1 and never change."""

    def __init__(self) -> None:
        self.values = pl.Series()  # indexed by id; index 0 repeats another value
        self.seed: int | None = 0  # None while the table's keys are the values themselves
        self.table = HashTable(1, has_uniform_keys=True)
        self.null_id = ABSENT_ID  # used while `seed` is None, because null has no words

    @classmethod
    def from_distinct(cls, values: pl.Series) -> Self:
        """A dictionary in which `values[i]` has id i + 1. `values` must be distinct and not empty."""
        encoder = cls()
        encoder.values, encoder.seed = pl.concat([values[:1], values], rechunk=True), None
        if count_words(values.dtype):
            words, null_indices = read_words(encoder.values[1:])
            if not has_long_strings(words):
                encoder.table = HashTable(words.shape[1])
                encoder.table.assign_keys(words, null_indices)
                encoder.null_id = int(null_indices[0]) + 1 if len(null_indices) else ABSENT_ID
                return encoder
        encoder._rehash_values(encoder.values)
        return encoder

    def encode_batch(self, column: pl.Series) -> Array:
        """Adds the new values of `column` to the dictionary, and returns the id of each row."""
        ids = np.empty(len(column), dtype=np.uint32)
        if column.is_empty():
            return ids
        if self.values.is_empty():
            self._initialize_table(column)
            self._insert_values(column[: thresholds.FIRST_CHUNK_ROWS])
        # Each round doubles the rows. Frequent values are inserted early, and most rows need only a lookup.
        chunks, start = make_series_slices(column), 0
        while start < len(chunks):
            self._encode_chunks(column, ids, chunks[start : 2 * start + 1])
            start = 2 * start + 1
        return ids

    def find_codes(self, column: pl.Series, code_by_id: Array) -> Array:
        """`code_by_id` at the id of each row, or at ABSENT_ID. `column` must have the dictionary's dtype."""
        codes = np.empty(len(column), dtype=np.uint32)

        def fill_chunk(chunk: slice) -> None:
            code_by_id.take(self._find_ids(column[chunk]), out=codes[chunk], mode="wrap")

        parallel_map(fill_chunk, make_series_slices(column), len(column))
        return codes

    def _initialize_table(self, column: pl.Series) -> None:
        self.values = _copy_buffers(column[:1])
        if (word_count := count_words(column.dtype)) is not None:
            self.seed, self.table = None, HashTable(word_count)

    def _encode_chunks(self, column: pl.Series, ids: Array, chunks: list[slice]) -> None:
        def find_absent_rows(chunk: slice) -> tuple[Array, pl.Series]:
            rows = column[chunk]
            ids[chunk] = known_ids = self._find_ids(rows)
            if known_ids.min() != ABSENT_ID:
                return NO_INDICES, rows.clear()
            indices = np.flatnonzero(known_ids == ABSENT_ID)
            return indices + chunk.start, gather_series(rows, indices)

        absent = parallel_map(find_absent_rows, chunks, len(column))
        if len(absent_indices := np.concatenate([indices for indices, _ in absent])):
            ids[absent_indices] = self._insert_values(pl.concat([rows for _, rows in absent], rechunk=True))

    def _find_ids(self, rows: pl.Series) -> Array:
        """The id of each row, or ABSENT_ID."""
        if self.seed is None:
            words, null_indices = read_words(rows)
            ids = self.table.find_ids(words)
            ids[null_indices] = self.null_id
            return ids
        ids = self.table.find_ids(_hash_values(rows, self.seed))
        is_mismatch = _find_mismatches(self.values, ids, rows)
        if is_mismatch.sum() > len(ids) - np.count_nonzero(ids):  # every absent row is a mismatch
            ids[is_mismatch.to_numpy()] = ABSENT_ID
        return ids

    def _insert_values(self, rows: pl.Series) -> Array:
        """Adds the values of `rows`, which are absent from the dictionary, and returns their ids."""
        if self.seed is None:
            if rows.has_nulls():
                return self._insert_with_null(rows)
            words, _ = read_words(rows)
            if not has_long_strings(words):
                return self._insert_keys(words, rows)
            self._rehash_values(self.values)
        while True:
            known_values = self.values
            assert self.seed is not None
            ids = self._insert_keys(_hash_values(rows, self.seed), rows)
            if not _find_mismatches(self.values, ids, rows).any():
                return ids
            self._rehash_values(known_values)

    def _insert_with_null(self, rows: pl.Series) -> Array:
        self.null_id = self.table.reserve_id()
        self._append_values(rows.clear(1))
        ids = np.full(len(rows), self.null_id, dtype=np.uint32)
        if rows.null_count() < len(rows):
            ids[rows.is_not_null().to_numpy()] = self._insert_values(rows.drop_nulls())
        return ids

    def _insert_keys(self, keys: Array, rows: pl.Series) -> Array:
        ids, new_indices = np.empty(len(keys), dtype=np.uint32), []
        for chunk in make_chunk_slices(len(keys)):
            ids[chunk], indices = self.table.insert_keys(keys[chunk])
            new_indices.append(indices + chunk.start)
        self._append_values(_copy_buffers(gather_series(rows, np.concatenate(new_indices))))
        return ids

    def _append_values(self, new_values: pl.Series) -> None:
        # Only verification reads `values` for every batch, and a gather from several chunks is slow.
        self.values = pl.concat([self.values, new_values], rechunk=self.seed is not None)

    def _rehash_values(self, values: pl.Series) -> None:
        """Resets the dictionary to `values`, with the next seed under which their hashes are distinct."""
        for seed in count(0 if self.seed is None else self.seed + 1):
            hashes = _hash_values(values[1:], seed)
            if np.diff(np.sort(hashes.ravel())).all():
                break
        self.values, self.seed, self.table = values.rechunk(), seed, HashTable(1, has_uniform_keys=True)
        self.table.assign_keys(hashes)


def _hash_values(column: pl.Series, seed: int) -> Array:
    return column.alias("key").hash(_SEED_OFFSET + seed).to_numpy()[:, None]


def _find_mismatches(values: pl.Series, ids: Array, column: pl.Series) -> pl.Series:
    decoded = gather_series(values, ids)
    return decoded.ne_missing(column) if values.has_nulls() or column.has_nulls() else decoded != column


def _copy_buffers(values: pl.Series) -> pl.Series:
    """A deep copy. Gathered strings are views that would keep their whole batch in memory."""
    if values.dtype == pl.Struct:
        return pl.DataFrame([_copy_buffers(field) for field in values.struct.unnest()]).to_struct()
    if values.dtype == pl.Binary:
        return values.bin.encode("hex").str.decode("hex")
    return values + "" if values.dtype == pl.String else values


@dataclass(frozen=True)
class EncodedColumn:
    """The dictionary encoding of one whole column."""

    values: pl.Series  # distinct, unordered and without null; categories as String
    value_ids: Array
    row_ids: Array
    id_count: int  # greater than every id
    output_buffer: Array | None = None  # memory that `assign_codes` may overwrite

    @classmethod
    def from_dictionary(
        cls, value_by_id: pl.Series, row_ids: Array, first_id: int = 0, output_buffer: Array | None = None
    ) -> Self:
        values, value_ids = value_by_id[first_id:].rechunk(), np.arange(first_id, len(value_by_id))
        if values.has_nulls():
            values, value_ids = values.drop_nulls(), value_ids[values.is_not_null().to_numpy()]
        return cls(values, value_ids, row_ids, len(value_by_id), output_buffer)

    def assign_codes(self, value_codes: Array) -> Array:
        """The value code of each row, given the code of each of `values`. Call it at most once."""
        code_by_id = np.full(self.id_count, NULL_CODE, dtype=np.uint32)
        code_by_id[self.value_ids] = value_codes
        return gather_array(code_by_id, self.row_ids, self.output_buffer)


def encode_column(column: pl.Series) -> EncodedColumn:
    """Dictionary-encodes a canonical, non-empty column. Integers in a narrow range need no hashing."""
    is_integer_backed = column.dtype not in (pl.String, pl.Int128, pl.Float64, pl.Decimal, pl.Binary)
    if is_integer_backed and column.null_count() < len(column):
        integers = column.cast(pl.UInt8) if column.dtype == pl.Boolean else column.to_physical()
        low, high = int(integers.min()), int(integers.max())  # type: ignore[arg-type]
        if 0 <= low <= high - low:
            low = 0  # at most doubles the range, and saves a subtraction per row
        if high - low <= max(2 * len(column), thresholds.DIRECT_FIT_RANGE) and high < 2**63 - 1:
            return _encode_by_offset(integers, column.dtype, low, high - low + 2)
    encoder = DictionaryEncoder()
    ids = encoder.encode_batch(column.cast(pl.String) if column.dtype == pl.Categorical else column)
    return EncodedColumn.from_dictionary(encoder.values, ids, first_id=1, output_buffer=ids)


def _encode_by_offset(integers: pl.Series, dtype: pl.DataType, low: int, id_count: int) -> EncodedColumn:
    """The id of an integer is its offset from `low`, and null has the last id."""
    if integers.has_nulls():
        integers = integers.cast(pl.Int64).fill_null(low + id_count - 1)
    ids = integers.to_numpy() - low if low else integers.to_numpy()
    is_used = np.zeros(id_count, dtype=bool)
    for chunk in make_chunk_slices(len(ids)):
        is_used[ids[chunk].astype(np.intp, copy=False)] = True
    used_ids = np.flatnonzero(is_used[:-1])
    values = pl.Series(used_ids + low)
    if isinstance(dtype, pl.Categorical):
        # Physical codes are local to this process, so only the strings are returned.
        values = values.cast(dtype.categories.physical()).cat.to(dtype).cast(pl.String)
    else:
        values = values.cast(dtype)
    return EncodedColumn(values, used_ids, ids, id_count)
