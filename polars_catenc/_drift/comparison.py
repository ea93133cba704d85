"""Alignment of a batch's value counts with the fit's, under each of a key's level mappings."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import polars as pl

from polars_catenc._core.key_expressions import KeyExpr, format_level_frame
from polars_catenc._core.keys import Key, KeyType
from polars_catenc._core.levels import LevelMapping
from polars_catenc._core.statistics import (
    FIRST_VALUE_CODE,
    NULL_CODE,
    PARTIAL_NULL_CODE,
    Array,
    KeyStatistics,
)
from polars_catenc._drift import rule
from polars_catenc._drift.verdict import LevelCounts
from polars_catenc._model.fit_state import FitState


@dataclass(frozen=True)
class Comparison:
    """The fit's and the batch's counts for one column or combined key."""

    columns: tuple[str, ...]
    values: pl.DataFrame  # a row for each row of `counts`
    counts: LevelCounts


def group_level_mappings(state: FitState) -> dict[Key, list[LevelMapping]]:
    """Return the level mappings of each key that differ in merged or known values.

    The target does not affect the counts, so keys that differ only in it become one key without a target.
    """
    grouped: dict[Key, list[LevelMapping]] = defaultdict(list)
    for fitted in state.fitted_encodings:
        mappings = grouped[replace(fitted.key, target=None)]
        if not any(_are_equivalent(fitted.level_mapping, other) for other in mappings):
            mappings.append(fitted.level_mapping)
    return dict(grouped)


def _are_equivalent(left: LevelMapping, right: LevelMapping) -> bool:
    return (
        np.array_equal(left.merged_codes, right.merged_codes)
        and np.array_equal(left.is_known, right.is_known)
        and (left.statistics is right.statistics or left.statistics.values.equals(right.statistics.values))
    )


def build_comparisons(
    state: FitState, level_mappings: list[LevelMapping], batch: KeyStatistics | None, batch_row_count: int
) -> Iterator[Comparison]:
    """Yield a comparison for each of one key's `level_mappings`. `batch` is None for an empty batch.

    A column that is encoded only within combined keys also gets its own comparison.
    """
    for _, mappings in groupby(level_mappings, lambda mapping: mapping.statistics):
        yield from _compare_statistics(state, list(mappings), batch, batch_row_count)


def _compare_statistics(
    state: FitState, level_mappings: list[LevelMapping], batch: KeyStatistics | None, batch_row_count: int
) -> Iterator[Comparison]:
    """`level_mappings` have the same statistics, so they share one alignment with `batch`."""
    training = level_mappings[0].statistics
    key = training.key
    # Here the baseline counts are the fit's, and the row counts are the batch's.
    sums = {"rows": np.zeros(training.code_count), "baseline": training.baseline_row_counts}
    combined = replace(training, sums=sums, row_totals={})
    if batch is not None:
        combined, _ = combined.add_batch(_pad_key_parts(batch, key))
    code_count = combined.code_count
    values = combined.gather_values(np.arange(code_count))
    buckets = _hash_to_buckets(values, combined.baseline_row_counts)
    single_columns = {other.columns[0] for other in state.statistics if len(other.columns) == 1}
    for level_mapping in level_mappings:
        merged_codes = _extend_merged_codes(level_mapping, values)
        counts = LevelCounts(
            fit_rows=np.bincount(merged_codes, combined.baseline_row_counts, code_count),
            batch_rows=np.bincount(merged_codes, combined.row_counts, code_count),
            missing=np.arange(code_count) == NULL_CODE,
            known=np.pad(level_mapping.is_known, (0, code_count - training.code_count)),
            bucket=buckets,
            list_counts=(state.baseline_row_count, batch_row_count) if key.items else None,
        )
        yield Comparison(key.columns, values, counts)
        for name, part in zip(key.columns, values, strict=True):
            if name not in single_columns:
                yield _compare_key_part(name, apply_merges(part, level_mapping), combined, counts.known)


def _pad_key_parts(batch: KeyStatistics, key: Key) -> KeyStatistics:
    """Return `batch` keyed by all of `key`, with null for each part that has no value or was not counted."""
    null_part = KeyType.ANY, pl.Series(dtype=pl.Null).extend_constant(None, batch.values.height)
    parts = dict.fromkeys(key.columns, null_part)
    for name, key_type, values in zip(batch.key.columns, batch.types, batch.values, strict=True):
        if key_type is not KeyType.ANY:
            parts[name] = key_type, values
    key_types, columns = zip(*(parts[name] for name in key.columns), strict=True)
    frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    return KeyStatistics(key, key_types, frame, batch.sums)


def _extend_merged_codes(level_mapping: LevelMapping, values: pl.DataFrame) -> Array:
    """Return `merged_codes`, extended to the values that occur only in the batch."""
    merged_codes = level_mapping.merged_codes
    new_codes = np.arange(len(merged_codes), values.height)
    if merged_codes[PARTIAL_NULL_CODE] == NULL_CODE:
        has_null = values[len(merged_codes) :].select(pl.any_horizontal(pl.all().is_null())).to_series()
        new_codes[has_null.to_numpy()] = NULL_CODE
    return np.concatenate([merged_codes, new_codes])


def _hash_to_buckets(values: pl.DataFrame, fit_rows: Array) -> Array:
    """Return each value's bucket. Values with no `fit_rows` need none, and get 0."""
    text = KeyExpr(pl.concat_str(pl.all(), separator="\t", ignore_nulls=True), KeyType.TEXT)
    hashed = format_level_frame(values.filter(fit_rows > 0)).select(text.compute_hash(8) % rule.BUCKET_COUNT)
    buckets = np.zeros(values.height, dtype=np.int64)
    buckets[fit_rows > 0] = hashed.to_series().fill_null(0).to_numpy()
    return buckets


def apply_merges(part: pl.Series, level_mapping: LevelMapping) -> pl.Series:
    """Replace each merged value in one column of a combined key with its target."""
    merged_codes = level_mapping.merged_codes
    is_merged = (merged_codes >= FIRST_VALUE_CODE) & (merged_codes != np.arange(len(merged_codes)))
    codes = np.flatnonzero(is_merged)
    replacements = pl.DataFrame({"old": part.gather(codes), "new": part.gather(merged_codes[codes])})
    replacements = replacements.drop_nulls().unique("old")
    return part.replace(replacements["old"], replacements["new"]) if replacements.height else part


def _compare_key_part(name: str, part: pl.Series, combined: KeyStatistics, is_known: Array) -> Comparison:
    """Compare one column of a combined key. A value is known if any known combination contains it."""
    columns = {"fit": combined.baseline_row_counts, "batch": combined.row_counts, "known": is_known}
    grouped = (
        pl.DataFrame({"value": part, **columns})
        .group_by("value", maintain_order=True)
        .agg(pl.sum("fit", "batch"), pl.col("known").any())
    )
    values, fit_rows = grouped.select("value"), grouped["fit"].to_numpy()
    counts = LevelCounts(
        fit_rows=fit_rows,
        batch_rows=grouped["batch"].to_numpy(),
        missing=grouped["value"].is_null().to_numpy(),
        known=grouped["known"].to_numpy(),
        bucket=_hash_to_buckets(values, fit_rows),
    )
    return Comparison((name,), values, counts)
