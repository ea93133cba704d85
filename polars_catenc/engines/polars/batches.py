"""The rows that a fit aggregates, as batches of key columns and target summands."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.keys import Key
from polars_catenc._core.statistics import Array
from polars_catenc._core.targets import TargetColumns, TargetSpec
from polars_catenc._kernels.arrays import Summands, make_chunk_slices
from polars_catenc._kernels.threads import parallel_map
from polars_catenc.engines.polars.columns import (
    Schema,
    build_key_levels,
    build_target_expressions,
    unpack_target_columns,
)

COUNT_ONLY: Summands = {"rows": None}


@dataclass(frozen=True)
class Batch:
    row_count: int
    levels: dict[Key, pl.Series]
    target_columns: TargetColumns | None
    fold_labels: pl.Series | None


def stream_batches(
    rows: pl.DataFrame | pl.LazyFrame,
    schema: Schema,
    keys: Sequence[Key],
    target_spec: TargetSpec | None,
    fold: pl.Expr | None,
) -> Iterator[Batch]:
    """The non-empty batches of `rows`, in order. `fold` is evaluated only if there is a target."""
    columns = [build_key_levels(key, schema).alias(f"key{index}") for index, key in enumerate(keys)]
    if target_spec is not None:
        columns += build_target_expressions(target_spec, schema)
        if fold is not None:
            columns.append(fold.alias("fold"))
    max_rows = max(thresholds.BATCH_CELLS // len(columns), thresholds.MIN_BATCH_ROWS)
    max_rows = min(max_rows, thresholds.MAX_BATCH_ROWS)
    frames: Iterator[pl.DataFrame]
    if isinstance(rows, pl.DataFrame):
        frames = (frame.select(columns) for frame in rows.iter_slices(max_rows))
    else:
        frames = _resize_frames(rows.select(columns).collect_batches(), max_rows)
    for frame in frames:
        target_columns = None if target_spec is None else unpack_target_columns(target_spec, frame)
        levels = dict(zip(keys, frame, strict=False))
        yield Batch(frame.height, levels, target_columns, frame.get_column("fold", default=None))


def _resize_frames(frames: Iterable[pl.DataFrame], max_rows: int) -> Iterator[pl.DataFrame]:
    """Merges short frames and splits long ones. Unlike `chunk_size=`, it keeps most in one Arrow chunk."""
    pending: list[pl.DataFrame] = []
    row_count = 0
    for frame in frames:
        pending.append(frame)
        if (row_count := row_count + frame.height) >= max_rows // 2:
            yield from pl.concat(pending).iter_slices(ceil(row_count / ceil(row_count / max_rows)))
            pending, row_count = [], 0
    if row_count:
        yield pl.concat(pending)


def build_summands(target_spec: TargetSpec, target_columns: TargetColumns) -> Summands:
    """Each row's contribution to the row count and to the target's sums."""
    summands = {**COUNT_ONLY, **target_spec.build_summands(target_columns)}
    # Without weights and null targets, "n" is a row count, which is faster than a weighted sum.
    if target_columns.weight is None and not np.isnan(target_columns.values[0].min(initial=0)):
        summands["n"] = None
    return summands


def check_target(target_spec: TargetSpec, target_columns: TargetColumns) -> Array:
    """For each of `TargetSpec.build_check_summands`, whether any row satisfies it."""
    values, weight = target_columns.values, target_columns.weight

    def check_chunk(chunk: slice) -> list[bool]:
        columns = TargetColumns([value[chunk] for value in values], None if weight is None else weight[chunk])
        return [check.view(bool).any() for check in target_spec.build_check_summands(columns)]

    row_count = len(values[0])
    return np.any(parallel_map(check_chunk, make_chunk_slices(row_count or 1), row_count), axis=0)
