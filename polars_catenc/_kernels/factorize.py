"""Factorization of key columns in memory: the distinct values in level order, and a value code per row."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.key_expressions import canonicalize_key, infer_key_type, is_canonical
from polars_catenc._core.keys import KeyType
from polars_catenc._core.normalization import normalize_series
from polars_catenc._core.statistics import FIRST_VALUE_CODE, NULL_CODE, Array
from polars_catenc._kernels.arrays import gather_array, gather_series
from polars_catenc._kernels.dictionary_encoder import EncodedColumn, encode_column
from polars_catenc._kernels.index import (
    ValueIndex,
    combine_codes,
    get_enum_codes,
    make_value_codes,
    recode_rows,
)
from polars_catenc._kernels.short_columns import factorize_short_column
from polars_catenc._kernels.words import argsort_values

type Factorization = tuple[pl.Series, Array]  # the distinct values, and the value code of each row


def canonicalize_series(series: pl.Series, key_type: KeyType | None = None) -> pl.Series:
    """`series` in the canonical dtype of `key_type`, which defaults to its own key type."""
    dtype = series.dtype
    key_type = key_type or infer_key_type(dtype)
    if is_canonical(dtype, key_type):
        return series.alias("key")  # Series methods would read a name such as ^a.*$ as a regex
    expression = canonicalize_key(pl.col("key"), dtype, key_type, series.name)
    return series.to_frame("key").select(expression).to_series()


def factorize_column(column: pl.Series, *, is_distinct: bool = False) -> Factorization:
    """Factorizes a canonical column. Values are sorted, except that an Enum keeps all categories in order."""
    if isinstance(column.dtype, pl.Enum):
        return column.dtype.categories, get_enum_codes(column, NULL_CODE)
    # The dictionary encoder indexes categories and narrow integers directly, so it pays off sooner for them.
    min_rows = thresholds.MIN_HASHED_FIT_ROWS if column.dtype == pl.String else thresholds.MIN_DIRECT_FIT_ROWS
    if len(column) < min_rows:
        return factorize_short_column(column)
    if is_distinct:
        return _sort_values(EncodedColumn.from_dictionary(column, np.arange(len(column))))
    return _sort_values(encode_column(column))


def _sort_values(encoded: EncodedColumn) -> Factorization:
    ranked_codes = make_value_codes(len(encoded.values))
    if encoded.values.is_sorted():
        return encoded.values, encoded.assign_codes(ranked_codes)
    order, value_codes = argsort_values(encoded.values), np.empty_like(ranked_codes)
    value_codes[order] = ranked_codes
    return gather_series(encoded.values, order), encoded.assign_codes(value_codes)


def combine_factorizations(parts: Sequence[Factorization]) -> tuple[list[pl.Series], Array]:
    """The distinct values of a key, with one column per part, and the value code of each row.

    Combinations are in lexicographic order with null last. A row whose parts are all null has NULL_CODE.
    """
    if len(parts) == 1:
        return [parts[0][0]], parts[0][1]
    pairs_by_step: list[Array] = []

    def factorize_pairs(pairs: pl.Series) -> Array:
        distinct_pairs, pair_codes = factorize_column(pairs)
        pairs_by_step.append(distinct_pairs.to_numpy())
        return pair_codes

    rank_counts = [len(values) + 1 for values, _ in parts]
    row_ranks = [_rank_with_null_last(*part) for part in parts]
    codes = combine_codes(row_ranks, rank_counts, [factorize_pairs] * (len(parts) - 1))

    # Unpack the distinct combinations, last part first. The final quotient is the first part's rank.
    combination_count = len(pairs_by_step[-1])
    quotients, reversed_ranks = make_value_codes(combination_count), []
    for pairs, rank_count in zip(pairs_by_step[::-1], rank_counts[:0:-1], strict=True):
        quotients, ranks = np.divmod(pairs[quotients - FIRST_VALUE_CODE], rank_count)
        reversed_ranks.append(ranks)
    columns = [
        values.extend_constant(None, 1).gather(ranks)
        for (values, _), ranks in zip(parts, [quotients, *reversed(reversed_ranks)], strict=True)
    ]
    if combination_count and all(column[-1] is None for column in columns):
        columns = [column.head(-1) for column in columns]
        codes = np.where(codes == FIRST_VALUE_CODE + combination_count - 1, NULL_CODE, codes)
    return columns, codes


def _rank_with_null_last(values: pl.Series, codes: Array) -> Array:
    rank_by_code = np.concatenate([np.full(FIRST_VALUE_CODE, len(values)), np.arange(len(values))])
    return gather_array(rank_by_code, codes)


def normalize_factorization(factorization: Factorization, is_ordered: bool) -> Factorization:
    """Merges the values that `normalize=True` makes equal. If `is_ordered`, they keep their order."""
    values, codes = factorization
    if values.dtype != pl.String or values.is_empty():
        return factorization
    normalized = normalize_series(values)
    merged = normalized.unique(maintain_order=True) if is_ordered else normalized.unique().sort()
    return merged, recode_rows(codes, ValueIndex(merged).find_codes(normalized))


def normalize_column(column: pl.Series) -> pl.Series:
    """Normalizes each distinct string once, which costs far less than normalizing each row."""
    if infer_key_type(column.dtype) is not KeyType.TEXT:
        return column
    values, codes = factorize_column(column)
    value_by_code = pl.concat([values.clear(FIRST_VALUE_CODE), normalize_series(values)], rechunk=True)
    return gather_series(value_by_code, codes)
