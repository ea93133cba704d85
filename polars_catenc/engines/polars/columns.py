"""The key, target and holdout columns that a fit reads from a Polars frame."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from polars_catenc._core.bins import assign_bins
from polars_catenc._core.key_expressions import (
    KeyExpr,
    attach_row_check,
    build_row_check,
    canonicalize_items,
    canonicalize_key,
    get_item_dtype,
    infer_key_type,
    select_column,
)
from polars_catenc._core.keys import Key, KeyType
from polars_catenc._core.statistics import FIRST_VALUE_CODE, Array
from polars_catenc._core.targets import TargetColumns, TargetSpec
from polars_catenc._kernels.arrays import gather_array, make_chunk_slices
from polars_catenc._kernels.factorize import factorize_column
from polars_catenc._kernels.threads import parallel_map
from polars_catenc.holdouts import (
    Holdout,
    format_holdout_null_message,
    hash_position,
)

type Schema = Mapping[str, pl.DataType]


def build_key_view(name: str, schema: Schema, key_type: KeyType | None = None) -> KeyExpr:
    key_type = key_type or infer_key_type(schema[name])
    value = canonicalize_key(select_column(name), schema[name], key_type, name)
    return KeyExpr(value.cast(key_type.dtype), key_type)


def build_distinct_items(key: Key, schema: Schema, key_type: KeyType) -> pl.Expr:
    name = key.columns[0]
    return canonicalize_items(select_column(name), schema[name], key_type, key).list.unique(
        maintain_order=True
    )


def read_key_column(frame: pl.DataFrame, name: str, key: Key) -> pl.Series:
    """The column `name` of `key`, as an Enum of its bins if the key has edges."""
    if key.edges is None:
        return frame.get_column(name)
    bins = assign_bins(select_column(name), frame.schema[name], key)
    # Series methods would read a name such as ^a.*$ as a regex.
    return frame.with_columns(key=bins).get_column("key")


def build_key_levels(key: Key, schema: Schema) -> pl.Expr:
    """The key as one column: a struct for a combined key, and a list of distinct levels for items."""
    if key.items:
        return build_distinct_items(key, schema, infer_key_type(get_item_dtype(key, schema[key.columns[0]])))
    if key.edges is not None:
        return assign_bins(select_column(key.columns[0]), schema[key.columns[0]], key).cast(pl.String)
    parts = [build_key_view(name, schema).value.alias(str(index)) for index, name in enumerate(key.columns)]
    return pl.struct(parts) if len(parts) > 1 else parts[0]


def build_target_expressions(target_spec: TargetSpec, schema: Schema) -> list[pl.Expr]:
    """Float columns for the target, or for the indicator of each label, and for the weight."""
    targets = [select_column(target_spec.column)]
    if target_spec.labels:
        labels = build_key_view(target_spec.column, schema, target_spec.label_type)
        targets = target_spec.build_indicators(labels)
    columns = {f"target{index}": target for index, target in enumerate(targets)}
    if target_spec.weight is not None:
        columns["weight"] = select_column(target_spec.weight)
    return [column.cast(pl.Float64).alias(name) for name, column in columns.items()]


def unpack_target_columns(target_spec: TargetSpec, frame: pl.DataFrame) -> TargetColumns:
    """The arrays of a frame that holds the results of `build_target_expressions`."""
    targets = [frame[f"target{index}"].to_numpy() for index in range(target_spec.class_count)]
    return TargetColumns(targets, None if target_spec.weight is None else frame["weight"].to_numpy())


def read_target_columns(target_spec: TargetSpec, frame: pl.DataFrame) -> TargetColumns:
    """The arrays of a source frame. An unweighted numeric target bypasses the query planner."""
    if target_spec.per_class:
        return _read_class_indicators(target_spec, frame)
    if target_spec.labels or target_spec.weight is not None:
        expressions = build_target_expressions(target_spec, frame.schema)
        return unpack_target_columns(target_spec, frame.select(expressions))
    target = frame.get_column(target_spec.column)
    if target.has_nulls() or target.dtype not in (pl.Boolean, pl.Int8, pl.Int32, pl.Int64):
        target = target.cast(pl.Float64)
    return TargetColumns([target.to_numpy().astype(np.float64, copy=False)], None)


def _read_class_indicators(target_spec: TargetSpec, frame: pl.DataFrame) -> TargetColumns:
    """Compares each distinct label once. Only the first indicator marks nulls, so the others are int8."""
    label = build_key_view(target_spec.column, frame.schema, target_spec.label_type).value
    labels, codes = factorize_column(frame.select(label.alias("key")).to_series())
    label_by_code = pl.concat([labels.clear(FIRST_VALUE_CODE), labels]).to_frame(target_spec.column)
    unweighted_spec = replace(target_spec, weight=None)
    indicators = label_by_code.select(build_target_expressions(unweighted_spec, label_by_code.schema))
    first, *others = unpack_target_columns(unweighted_spec, indicators).values
    tables = [first, *((table == 1).view(np.int8) for table in others)]
    values = parallel_map(lambda table: gather_array(table, codes), tables, len(codes))
    if target_spec.weight is None:
        return TargetColumns(values, None)
    return TargetColumns(values, frame.get_column(target_spec.weight).cast(pl.Float64).to_numpy())


def has_target(name: str, schema: Schema) -> pl.Expr:
    """Whether column `name` is neither null nor NaN."""
    target = select_column(name)
    if schema[name].is_float():
        target = target.fill_nan(None)
    return target.is_not_null()


def compute_position_hashes(row_count: int, seed: int, modulus: int | None = None) -> Array:
    hashes = np.empty(row_count, np.uint32)

    def fill_chunk(chunk: slice) -> None:
        row_indices = np.arange(chunk.start, chunk.stop, dtype=np.uint32)
        values = hash_position(row_indices, seed, lambda x: x, lambda x: (x >> 16) ^ x)
        # NumPy vectorizes // but not %.
        hashes[chunk] = values if modulus is None else values - values // modulus * modulus

    parallel_map(fill_chunk, make_chunk_slices(row_count), row_count)
    return hashes


def build_position_hash(position: pl.Expr, seed: int) -> pl.Expr:
    # UInt32 arithmetic wraps on overflow.
    position_hash: pl.Expr = hash_position(
        position.cast(pl.UInt32),
        seed,
        lambda x: x.cast(pl.UInt32, wrap_numerical=True),
        lambda x: (x // 2**16) ^ x,
    )
    return position_hash


def require_non_null(value: pl.Expr, source: pl.Expr, holdout: Holdout) -> pl.Expr:
    """`value`, with a check that fails the query where the holdout's column `source` is null."""
    return attach_row_check(value, build_row_check(source.is_null(), format_holdout_null_message(holdout)))
