"""The inverse transform: source levels from the features of invertible encodings."""

from typing import Any

import polars as pl

from polars_catenc._core.bins import get_bin_dtype
from polars_catenc._core.key_expressions import (
    attach_row_check,
    build_row_check,
    select_column,
    translate_polars_errors,
)
from polars_catenc._model.fit_state import FitState
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.engines.inputs import InMemoryInput, is_instance_from, wrap_input
from polars_catenc.engines.polars.key_lookup import build_gather
from polars_catenc.errors import SchemaError, UnsupportedError, format_values


def inverse_transform(state: FitState, data: Any) -> Any:
    """`data` with the source columns in place of their features, in the source's column order and dtypes."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        passthrough_columns, restored = _plan_inverse(state, data.collect_schema().names())
        names = [*passthrough_columns, *restored]
        with translate_polars_errors():
            # Unlike `select`, `with_columns` broadcasts a constant to the frame's height.
            result = data.with_columns(restored.values())
        return result.select(select_column(names[index]) for index in _sort_column_indices(state, names))

    rows = wrap_input(data, state.feature_names)
    if not isinstance(rows, InMemoryInput):
        raise UnsupportedError(
            "inverse_transform takes a Polars, pandas or Arrow frame. Fetch the rows first."
        )
    passthrough_columns, restored = _plan_inverse(state, rows.columns)
    with translate_polars_errors():
        columns = list(map(rows.frame.with_columns(restored.values()).get_column, restored))
    table = rows.assemble_output(
        passthrough_columns, columns, lambda: [series.name for series in columns if series.has_nulls()]
    )
    indices = _sort_column_indices(state, [*passthrough_columns, *restored])
    return table.iloc[:, indices] if is_instance_from(table, "pandas", "DataFrame") else table.select(indices)


def _plan_inverse(state: FitState, columns: list[str]) -> tuple[list[str], dict[str, pl.Expr]]:
    """The passthrough columns, and an expression for each restored source column."""
    present = set(columns)
    # An encoding with one level and `drop="first"` has no features, and is always usable.
    invertible = [fitted for fitted in state.fitted_encodings if fitted.encoding.invertible]
    if not invertible:
        raise UnsupportedError(
            "The fit has no invertible encoding: Ordinal, OneHot, Thermometer, Binary, BaseN or Gray."
        )
    usable = [fitted for fitted in invertible if present.issuperset(fitted.feature_names)]
    consumed_names = {name for fitted in usable for name in fitted.feature_names}
    missing = [name for fitted in invertible for name in fitted.feature_names if name not in present]
    if missing and not consumed_names:
        raise SchemaError(
            "inverse_transform requires every output column of an encoding. "
            f"Missing columns: {format_values(missing)}."
        )
    restored: dict[str, pl.Expr] = {}
    # Where several encodings read a column, the one that distinguishes the most values restores it.
    for fitted in sorted(usable, key=_rank_information_loss):
        level_index = _decode_level_index(fitted)
        for name, levels in zip(fitted.key.columns, fitted.level_mapping.values, strict=True):
            if name not in restored:
                is_binned = fitted.key.edges is not None  # its numbers are lost, so the bin is restored
                dtype = (
                    get_bin_dtype(fitted.key) if is_binned else state.source_dtypes.get(name, levels.dtype)
                )
                values = _cast_losslessly(levels, dtype)
                restored[name] = build_gather(values, level_index).alias(name)
    passthrough_columns = [name for name in columns if name not in consumed_names]
    return passthrough_columns, {name: value for name, value in restored.items() if name not in present}


def _sort_column_indices(state: FitState, names: list[str]) -> list[int]:
    """The indices of `names` in the column order at fit. Other columns follow, in their current order."""
    ranks = {name: rank for rank, name in enumerate(state.columns)}
    return sorted(range(len(names)), key=lambda index: ranks.get(names[index], len(ranks)))


def _cast_losslessly(levels: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Keeps the key's dtype where `dtype` cannot hold a level, such as one that `update` or `merge` added."""
    converted = levels.cast(dtype, strict=False)
    return converted if converted.cast(levels.dtype, strict=False).equals(levels) else levels


def _rank_information_loss(fitted: FittedEncoding) -> tuple[bool, bool, int, bool, bool]:
    return (
        fitted.key.edges is not None,
        fitted.level_mapping.other_index is not None,
        -fitted.level_mapping.level_count,
        fitted.key.normalize,
        not fitted.feature_names,
    )


def _decode_level_index(fitted: FittedEncoding) -> pl.Expr:
    """The level index of each row, or the level count where its features encode no level."""
    if not fitted.feature_names:
        return pl.lit(0 if fitted.level_mapping.level_count == 1 else fitted.level_mapping.level_count)
    features = [select_column(name).cast(pl.Int64, strict=False) for name in fitted.feature_names]
    level_index, is_valid = fitted.encoding.decode_features(features, fitted.level_mapping)
    level_index = level_index.cast(pl.Int64)
    is_valid &= level_index.is_between(-1, fitted.level_mapping.level_count - 1)
    is_valid &= pl.all_horizontal(
        integer.eq_missing(select_column(name).cast(pl.Float64).fill_nan(None))
        for integer, name in zip(features, fitted.feature_names, strict=True)
    )
    check = build_row_check(
        ~is_valid,
        f"The features of {fitted.name!r} hold a row that no level gives. Pass them as transform made them",
    )
    return attach_row_check(
        pl.when(is_valid & (level_index >= 0)).then(level_index).otherwise(fitted.level_mapping.level_count),
        check,
    )
