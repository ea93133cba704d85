"""The holdout key of each row: its fold label under `Folds`, or its sort key under `Shuffle`."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.key_expressions import KeyExpr, format_level_series
from polars_catenc._core.keys import KeyType
from polars_catenc._core.statistics import Array
from polars_catenc._kernels.arrays import gather_array, make_chunk_slices
from polars_catenc._kernels.dictionary_encoder import DictionaryEncoder
from polars_catenc._kernels.md5 import compute_md5_suffixes
from polars_catenc._kernels.threads import parallel_map
from polars_catenc.engines.polars.columns import Schema, build_key_view, build_position_hash, require_non_null
from polars_catenc.holdouts import FOLD_KEY_SEPARATOR, Folds, Shuffle


def build_fold_label(folds: Folds, schema: Schema, row_index: pl.Expr) -> pl.Expr:
    """The fold label of each row of a LazyFrame."""
    if not folds.columns:
        return build_position_hash(row_index, folds.seed) % folds.n
    key = _build_key(folds, schema)
    if folds.key is None:
        return key
    return key.map_batches(lambda keys: _hash_keys(folds, keys), pl.UInt32, is_elementwise=True)


def read_holdout_keys(holdout: Folds | Shuffle, frame: pl.DataFrame) -> pl.Series:
    """The holdout key of each row, for a holdout that reads columns."""
    keys = frame.lazy().select(_build_key(holdout, frame.schema)).collect().to_series()
    return keys if holdout.key is None else _hash_keys(holdout, keys)


def _build_key(holdout: Folds | Shuffle, schema: Schema) -> pl.Expr:
    """The holdout's columns as one canonical column without nulls."""
    if len(holdout.columns) > 1:
        texts = [build_key_view(name, schema).text.fill_null("") for name in holdout.columns]
        return pl.concat_str(texts, separator=FOLD_KEY_SEPARATOR)
    key = build_key_view(holdout.columns[0], schema).value
    return require_non_null(key, key, holdout)


def _hash_keys(holdout: Folds | Shuffle, keys: pl.Series) -> pl.Series:
    """`holdout.hash_key` of each row. If keys repeat often, each distinct key is hashed once."""
    keys = keys.alias("key")
    if not _has_frequent_repeats(keys):
        return pl.Series(_hash_chunks(holdout, keys))
    encoder = DictionaryEncoder()
    ids = encoder.encode_batch(keys)
    return pl.Series(gather_array(_hash_chunks(holdout, encoder.values), ids))


def _hash_chunks(holdout: Folds | Shuffle, keys: pl.Series) -> Array:
    hashes = np.empty(len(keys), np.uint32 if isinstance(holdout, Folds) else np.int64)

    def fill_chunk(chunk: slice) -> None:
        hashes[chunk] = holdout.hash_key(_KeyTexts(format_level_series(keys[chunk])))

    parallel_map(fill_chunk, make_chunk_slices(len(keys)), len(keys))
    return hashes


def _has_frequent_repeats(keys: pl.Series) -> bool:
    """Estimates the rows per distinct key from the duplicates in a random sample."""
    if len(keys) < thresholds.MIN_VECTORIZED_MD5_ROWS:
        return False
    # At this size, a sample has about 32 duplicates for each further row that a key has.
    sample = keys.sample(min(8 * int(len(keys) ** 0.5), len(keys)), seed=0)
    return len(sample) - sample.n_unique() > 32 * (thresholds.MIN_ROWS_PER_DEDUPLICATED_KEY - 1)


@dataclass(frozen=True)
class _KeyTexts:
    """The `HashableKey` of a non-empty String column in memory."""

    texts: pl.Series

    def compute_hash(self, digits: int, prefix: str = "") -> Array:
        if (
            len(self.texts) >= thresholds.MIN_VECTORIZED_MD5_ROWS
            and self.texts.str.len_bytes().to_numpy().max() <= thresholds.MAX_VECTORIZED_MD5_BYTES
        ):
            return compute_md5_suffixes(self.texts, digits, prefix)
        expression = KeyExpr(pl.first(), KeyType.TEXT).compute_hash(digits, prefix)
        return self.texts.to_frame().select(expression).to_series().to_numpy()
