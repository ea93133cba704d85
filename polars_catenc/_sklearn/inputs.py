"""Conversion of scikit-learn's `X`, `y` and `sample_weight` to Polars."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from sklearn.utils.validation import column_or_1d

from polars_catenc._model.fit_state import FitState
from polars_catenc.engines.inputs import InMemoryInput, get_declared_schema, is_instance_from, wrap_input
from polars_catenc.errors import CatencError, SchemaError


def is_pandas_frame(value: object) -> bool:
    return is_instance_from(value, "pandas", "DataFrame")


def read_table(table: object, names: Collection[str] | None, state: FitState | None = None) -> InMemoryInput:
    """Convert the columns in `names`, or every column for None."""
    rows = wrap_input(table, names, state)
    assert isinstance(rows, InMemoryInput)
    return rows


def select_frame(rows: InMemoryInput, names: Collection[str]) -> pl.DataFrame:
    """Return the columns of `rows` that are in `names`. The height is kept even if there are none."""
    columns = [series for series in rows.frame if series.name in names]
    return pl.DataFrame(columns or None, height=rows.frame.height)


def read_schema(table: Any) -> Mapping[str, pl.DataType]:
    """Return the dtypes for column selection. In pandas, only an object column's depends on its values."""
    if not is_pandas_frame(table):
        return get_declared_schema(read_table(table, None))
    object_names = [name for name, dtype in table.dtypes.items() if dtype == np.object_]
    static_schema = get_declared_schema(read_table(table.head(0), None))
    if not object_names:
        return static_schema
    return {**static_schema, **get_declared_schema(read_table(table, object_names))}


def select_by_label(frame: Any, labels: Mapping[str, Any], required_names: Collection[str]) -> Any:
    """Select and rename columns of a pandas frame. `labels` maps each generated name to its label at fit."""
    if len(set(labels.values())) < len(labels) or not frame.columns.is_unique:
        raise SchemaError(
            "X has other column labels than at fit, and duplicate labels cannot be matched. Rename them."
        )
    indices = {label: index for index, label in enumerate(frame.columns)}
    selected = {}
    for name, label in labels.items():
        if label in indices:
            selected[name] = indices[label]
        elif name in required_names:
            raise SchemaError(f"X has no column labelled {label!r}, which was {name} at fit.")
    return frame.iloc[:, list(selected.values())].set_axis(list(selected), axis=1)


def convert_array(array: Any, names: list[str]) -> Any:
    """Return a Polars frame, or a pandas frame if `array` has objects that only pandas can represent."""
    try:
        return pl.DataFrame(
            [_build_series(name, values) for name, values in zip(names, array.T, strict=True)]
        )
    except CatencError:
        if not any(is_instance_from(value, "pandas", "Period", "Interval") for value in array.flat):
            raise
    import pandas as pd

    return pd.DataFrame(array, columns=names).infer_objects()


def add_vector(rows: InMemoryInput, values: Any, parameter: str, column_name: str) -> InMemoryInput:
    """Return `rows` with a column for the argument `parameter`, which is "y" or "sample_weight"."""
    series = _convert_vector(values, parameter, column_name)
    if len(series) != rows.frame.height:
        raise SchemaError(f"{parameter} has {len(series):,} values, but X has {rows.frame.height:,} rows.")
    categoricals = set(rows.categoricals) - {column_name}
    if _is_categorical(values):
        categoricals.add(column_name)
    columns = list(dict.fromkeys([*rows.columns, column_name]))
    return replace(rows, frame=rows.frame.with_columns(series), columns=columns, categoricals=categoricals)


def _convert_vector(values: Any, parameter: str, column_name: str) -> pl.Series:
    if np.isscalar(values):
        raise SchemaError(f"{parameter} needs a value for each row, not the scalar {values!r}.")
    if is_pandas_frame(values) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    # NumPy's own conversion would turn a NaN among strings into "nan", and nullable Booleans into numbers.
    if isinstance(values, list | tuple):
        values = np.array(values, object)
    if not isinstance(values, pl.Series) and not is_instance_from(values, "pandas", "Series", "Categorical"):
        values = column_or_1d(values, warn=True)
    return _build_series(column_name, values)


def _is_categorical(values: Any) -> bool:
    if is_pandas_frame(values):
        return all(dtype.name == "category" for dtype in values.dtypes)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return bool(pa.types.is_dictionary(values.type))
    return str(getattr(values, "dtype", None)) == "category"


def _build_series(name: str, values: Any) -> pl.Series:
    """NaN, None and pandas' NA all become null."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    if is_instance_from(values, "pandas", "Series", "Categorical"):
        import pandas as pd

        return read_table(pd.DataFrame({name: values}), None).frame.to_series()
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise SchemaError(f"Column {name!r} mixes types of value ({error}). Cast it to one type.") from error
    if array.type == pa.uuid():
        return pl.Series(name, array.to_pylist(), pl.Object)
    return pl.Series(name, array)
