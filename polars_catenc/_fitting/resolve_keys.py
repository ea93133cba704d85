"""Step 1, continued: completes the keys that depend on the data, with bin edges or as lists of items."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_catenc._core.bins import compute_quantile_edges, describe_non_numeric
from polars_catenc._core.keys import Key
from polars_catenc._core.statistics import FIRST_VALUE_CODE, Array
from polars_catenc._fitting.resolve_recipe import EncodingSpec
from polars_catenc._kernels.factorize import canonicalize_series
from polars_catenc.engines.polars.aggregate import PolarsSource
from polars_catenc.engines.protocol import Source
from polars_catenc.errors import SchemaError


def resolve_keys(specs: Sequence[EncodingSpec], source: Source) -> list[EncodingSpec]:
    """`specs` with their final keys. A number of bins costs one more pass over its column."""
    for spec in specs:
        _check_bin_dtype(spec.key, source.schema)
    binned_names = dict.fromkeys(spec.key.columns[0] for spec in specs if spec.key.bin_count is not None)
    counted_numbers = _count_numbers(list(binned_names), source) if binned_names else {}

    resolved = []
    for spec in specs:
        if spec.key.bin_count is not None:
            edges = compute_quantile_edges(*counted_numbers[spec.key.columns[0]], spec.key.bin_count)
            spec = replace(spec, key=replace(spec.key, edges=edges))
        resolved.append(resolve_list_key(spec, source.schema[spec.key.columns[0]].base_type().__name__))
    return resolved


def _count_numbers(names: Sequence[str], source: Source) -> dict[str, tuple[Array, Array]]:
    """The non-null numbers of each column in ascending order, and the row count of each number."""
    if isinstance(source, PolarsSource) and isinstance(source.rows, pl.DataFrame):
        # Measurements are mostly distinct, so sorting the rows is far faster than aggregating them.
        columns = {name: canonicalize_series(source.rows.get_column(name)).drop_nulls() for name in names}
        return {
            name: (np.sort(column.cast(pl.Float64).to_numpy()), np.ones(len(column), dtype=np.int8))
            for name, column in columns.items()
        }
    aggregates = source.aggregate({Key((name,)): False for name in names}, None)
    counted_numbers = dict.fromkeys(names, (np.zeros(0), np.zeros(0)))  # for a source without rows
    for key, statistics in aggregates.statistics.items():
        numbers = statistics.values.to_series().cast(pl.Float64).to_numpy()
        counted_numbers[key.columns[0]] = numbers, statistics.row_counts[FIRST_VALUE_CODE:]
    return counted_numbers


def resolve_list_key(spec: EncodingSpec, type_name: str) -> EncodingSpec:
    """Makes the key one of items if its column, whose Polars type has the name `type_name`, holds lists."""
    if spec.key.items or not spec.encoding.accepts_lists or type_name not in ("List", "Array"):
        return spec
    spec.encoding.check_item_options(spec.key)
    return replace(spec, key=replace(spec.key, items=True))


def _check_bin_dtype(key: Key, schema: Mapping[str, pl.DataType]) -> None:
    if key.edges is None:
        return
    dtype = schema[key.columns[0]]
    if not dtype.is_numeric() and dtype != pl.Null:
        prefix, suffix = describe_non_numeric(key)
        raise SchemaError(f"{prefix}{dtype}{suffix}.")
