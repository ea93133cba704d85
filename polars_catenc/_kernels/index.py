"""Lookup of value codes in memory. A fit builds each index once."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from itertools import count, repeat
from operator import and_, or_
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.statistics import (
    FIRST_VALUE_CODE,
    NULL_CODE,
    PARTIAL_NULL_CODE,
    UNSEEN_CODE,
    Array,
    KeyStatistics,
)
from polars_catenc._kernels.arrays import gather_array, gather_series, make_chunk_slices
from polars_catenc._kernels.dictionary_encoder import DictionaryEncoder, encode_column
from polars_catenc._kernels.threads import parallel_map


def make_value_codes(value_count: int) -> Array:
    return np.arange(FIRST_VALUE_CODE, FIRST_VALUE_CODE + value_count, dtype=np.uint32)


class ValueIndex:
    """Maps the distinct, non-null values of one column to consecutive value codes.

    Polars callbacks use it from several threads. It takes no lock, because a blocked Polars worker can
    deadlock the query. At worst, two threads build the same table.
    """

    def __init__(self, values: pl.Series) -> None:
        self.values = _to_comparable(values)
        self.code_count = FIRST_VALUE_CODE + len(values)
        self.search_budget = len(values) // thresholds.VALUES_PER_SEARCHED_ROW  # in rows

    @cached_property
    def is_sorted(self) -> bool:
        return self.values.is_sorted()

    @cached_property
    def direct_table(self) -> tuple[int, Array] | None:
        """For integers in a narrow range: a lower bound, and the code at each offset from it."""
        if self.values.dtype != pl.Int64:
            return None
        integers = self.values.to_numpy()
        low, high = int(integers.min()) - 1, int(integers.max()) + 1
        if high - low > max(8 * len(integers), thresholds.DIRECT_LOOKUP_RANGE) or max(-low, high) >= 2**63:
            return None
        table = np.full(high - low + 1, UNSEEN_CODE, dtype=np.uint32)
        table[integers - low] = make_value_codes(len(integers))
        return low, table

    @cached_property
    def dictionary(self) -> tuple[DictionaryEncoder, Array]:
        """A dictionary of the values, and the value code of each dictionary id."""
        code_by_id = np.append(np.uint32(UNSEEN_CODE), make_value_codes(len(self.values)))
        return DictionaryEncoder.from_distinct(self.values), code_by_id

    @cached_property
    def code_by_value(self) -> dict[object, int]:
        return dict(zip(self.values.to_list(), count(FIRST_VALUE_CODE), strict=False)) | {None: NULL_CODE}

    def find_codes(self, column: pl.Series) -> Array:
        """The value code of each row of a canonical column."""
        dtype = column.dtype
        if column.is_empty():
            return np.zeros(0, dtype=np.uint32)
        if isinstance(dtype, pl.Enum):
            return recode_rows(get_enum_codes(column, NULL_CODE), self.find_codes(dtype.categories))
        if isinstance(dtype, pl.Categorical):
            if len(column) >= thresholds.MIN_HASHED_LOOKUP_SIZE:
                encoded = encode_column(column)
                return encoded.assign_codes(self.find_codes(encoded.values))
            column = column.cast(pl.String)
        if max(len(column), len(self.values)) <= thresholds.MAX_DICT_LOOKUP_SIZE:
            found = map(self.code_by_value.get, _to_comparable(column).to_list(), repeat(UNSEEN_CODE))
            return np.fromiter(found, np.uint32, len(column))
        codes = self._match_values(_to_comparable(column))
        if column.has_nulls():
            codes[np.flatnonzero(column.is_null().to_numpy())] = NULL_CODE
        return codes

    def _match_values(self, column: pl.Series) -> Array:
        """The code of each non-null row. The code of a null is arbitrary."""
        if self.values.is_empty():
            return np.full(len(column), UNSEEN_CODE, dtype=np.uint32)
        if column.dtype != self.values.dtype:
            # An integer that overflows the dtype of `values` becomes null, which matches no value.
            column = column.cast(self.values.dtype, strict=False)
            return np.where(column.is_null().to_numpy(), UNSEEN_CODE, self._match_values(column))
        # A few rows do not justify building a table. Each call costs as much as some rows do.
        self.search_budget -= len(column) + thresholds.SEARCH_CALL_ROWS
        if self.search_budget >= 0 and self.is_sorted:
            return self._search_values(column)
        if self.direct_table is not None:
            return _index_by_offset(column, *self.direct_table)
        encoder, code_by_id = self.dictionary
        return encoder.find_codes(column, code_by_id)

    def _search_values(self, column: pl.Series) -> Array:
        indices = np.minimum(self.values.search_sorted(column).to_numpy(), len(self.values) - 1)
        is_match = gather_series(self.values, indices).eq_missing(column).to_numpy()
        return np.where(is_match, indices + FIRST_VALUE_CODE, UNSEEN_CODE)


def _index_by_offset(column: pl.Series, low: int, code_by_offset: Array) -> Array:
    """Offsets out of range, including those that wrap around, are clipped to the UNSEEN_CODE at each end."""
    integers = (column.fill_null(low) if column.has_nulls() else column).to_numpy()
    codes = np.empty(len(integers), dtype=np.uint32)

    def fill_chunk(chunk: slice) -> None:
        code_by_offset.take(integers[chunk] - low, out=codes[chunk], mode="clip")

    parallel_map(fill_chunk, make_chunk_slices(len(codes)), len(codes))
    return codes


def get_enum_codes(column: pl.Series, null_code: int) -> Array:
    """The value code of each row of an Enum column whose categories are the key's values."""
    indices = column.to_physical().to_numpy()
    if column.has_nulls():
        # The negative index wraps around in uint32, and the addition wraps it back.
        indices = np.where(np.isnan(indices), null_code - FIRST_VALUE_CODE, indices).astype(np.int64)
    codes = indices.astype(np.uint32)
    codes += FIRST_VALUE_CODE
    return codes


def recode_rows(row_codes: Array, new_value_codes: Array) -> Array:
    """Replaces the code of each value by its entry in `new_value_codes`. Reserved codes are unchanged."""
    reserved_codes = np.arange(FIRST_VALUE_CODE, dtype=np.uint32)
    return gather_array(np.concatenate([reserved_codes, new_value_codes]), row_codes)


def _to_comparable(values: pl.Series) -> pl.Series:
    """Canonical levels as integers or strings, which are equal exactly where the levels are."""
    dtype = values.dtype
    if dtype == pl.Float64:
        return values.reinterpret(dtype=pl.Int64)
    if dtype == pl.Binary:
        return values.bin.encode("hex")
    if dtype in (pl.String, pl.Int64, pl.Int128):
        return values
    return values.to_physical() if dtype == pl.Decimal else values.cast(pl.Int64)


def combine_codes(
    part_codes: Sequence[Array], code_counts: Sequence[int], encoders: Sequence[Callable[[pl.Series], Array]]
) -> Array:
    """One code per row for a combined key, from the codes of its parts.

    Each step packs the code so far and the next part's code into an Int64 pair.
    The step's encoder maps those pairs to small codes again, so the product never overflows.
    """
    combined = part_codes[0]
    for codes, code_count, encode_pairs in zip(part_codes[1:], code_counts[1:], encoders, strict=True):
        pairs = np.multiply(combined, code_count, dtype=np.int64)
        pairs += codes
        combined = encode_pairs(pl.Series(pairs))
    return combined


class KeyIndex:
    """Maps the values of a key, with one column per part, to their value codes."""

    def __init__(self, values: pl.DataFrame) -> None:
        self.pair_indexes: list[ValueIndex] = []
        if values.width == 1:
            self.part_indexes = [ValueIndex(values.to_series())]
            return
        # With sorted parts, the pairs of sorted `values` are sorted too, which allows a binary search.
        self.part_indexes = [ValueIndex(part.unique().drop_nulls().sort()) for part in values]
        encoders = [self._add_prefix_index] * (values.width - 2) + [self._add_pair_index]
        self._combine_codes(self._find_part_codes(values.get_columns()), encoders)

    def _add_prefix_index(self, pairs: pl.Series) -> Array:
        self._add_pair_index(pairs.unique().sort())
        return self.pair_indexes[-1].find_codes(pairs)

    def _add_pair_index(self, distinct_pairs: pl.Series) -> Array:
        self.pair_indexes.append(ValueIndex(distinct_pairs))
        return make_value_codes(len(distinct_pairs))

    def _find_part_codes(self, parts: Sequence[pl.Series]) -> list[Array]:
        return [index.find_codes(part) for index, part in zip(self.part_indexes, parts, strict=True)]

    def _combine_codes(
        self, codes: Sequence[Array], encoders: Sequence[Callable[[pl.Series], Array]]
    ) -> Array:
        return combine_codes(codes, [index.code_count for index in self.part_indexes], encoders)

    def find_codes(self, parts: Sequence[pl.Series]) -> Array:
        part_codes = self._find_part_codes(parts)
        codes = self._combine_codes(part_codes, [index.find_codes for index in self.pair_indexes])
        if self.pair_indexes and any(part.has_nulls() for part in parts):
            # A reserved code is less than every value's code, so a match takes precedence.
            is_part_null = [part == NULL_CODE for part in part_codes]
            np.maximum(codes, PARTIAL_NULL_CODE, out=codes, where=reduce(or_, is_part_null))
            codes[reduce(and_, is_part_null)] = NULL_CODE
        return codes


_KEY_INDEXES: WeakKeyDictionary[KeyStatistics, KeyIndex] = WeakKeyDictionary()


def get_key_index(statistics: KeyStatistics) -> KeyIndex:
    """The index of `statistics.values`, cached for the lifetime of `statistics`."""
    if (index := _KEY_INDEXES.get(statistics)) is None:
        index = _KEY_INDEXES[statistics] = KeyIndex(statistics.values)
    return index
