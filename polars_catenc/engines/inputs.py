"""Wraps each supported input type for its engine, and assembles results in the input's own type."""

import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from polars_catenc._model.fit_state import FitState
from polars_catenc.engines.object_keys import OBJECT_EXTENSIONS, format_pandas_column, format_uuid_column
from polars_catenc.engines.polars.aggregate import PolarsSource
from polars_catenc.engines.protocol import Source
from polars_catenc.engines.sql.connections import SqlData, wrap_sql_data
from polars_catenc.engines.sql.fitting.source import SqlSource
from polars_catenc.errors import SchemaError, UnsupportedError

# Lists the new columns that may hold null in any batch.
type ListNullableColumns = Callable[[], Collection[str]]
# Builds the output from the names of the passthrough columns and from the new columns.
type AssembleOutput = Callable[[list[str], list[pl.Series], ListNullableColumns], Any]


@dataclass(frozen=True)
class InMemoryInput:
    """A Polars, pandas or Arrow frame. Unread columns are never converted, so they cannot change."""

    columns: list[str]
    frame: pl.DataFrame  # at least the columns that are required
    assemble_output: AssembleOutput
    # The levels of each ordered categorical that is not text, and so cannot be an Enum.
    orders: Mapping[str, pl.Series] = field(default_factory=dict)
    categoricals: Collection[str] = ()  # Polars reads those that are not text as their plain values
    object_keys: Collection[str] = ()  # read as strings, but not categorical, so never chosen by default


type Input = InMemoryInput | pl.LazyFrame | SqlData


def is_instance_from(data: object, module: str, *classes: str) -> bool:
    """An isinstance that imports nothing: an object cannot come from a module that is not loaded."""
    loaded_module = sys.modules.get(module)
    return loaded_module is not None and isinstance(
        data, tuple(getattr(loaded_module, name) for name in classes)
    )


def wrap_input(
    data: Any, required_columns: Collection[str] | None = None, state: FitState | None = None
) -> Input:
    """Wraps `data` for its engine. `required_columns=None` reads every column.

    `state` is the fit whose levels the data will be compared with, if there is one.
    """
    if isinstance(data, pl.DataFrame):
        return _wrap_polars_frame(data, required_columns)
    if isinstance(data, pl.LazyFrame | InMemoryInput):
        return data
    if is_instance_from(data, "pandas", "DataFrame"):
        return _wrap_pandas_frame(data, required_columns, state)
    if is_instance_from(data, "pyarrow", "Table", "RecordBatch"):
        return _wrap_arrow_table(data, required_columns, state)
    if (sql_data := wrap_sql_data(data)) is not None:
        return sql_data
    raise UnsupportedError(
        f"Cannot encode a {type(data).__name__}. Pass a Polars DataFrame or LazyFrame, a pandas frame, "
        "an Arrow table, a DuckDB relation or a Spark DataFrame."
    )


def create_source(data: Input) -> Source:
    if isinstance(data, InMemoryInput):
        return PolarsSource(data.frame, data.orders, is_training=False)
    return PolarsSource(data) if isinstance(data, pl.LazyFrame) else SqlSource(data)


def get_declared_schema(data: Input) -> Mapping[str, pl.DataType]:
    """The types by which columns are chosen. A categorical counts as one, whatever its values are."""
    schema = dict(create_source(data).schema)
    if not isinstance(data, InMemoryInput):
        return schema
    for name in data.categoricals:
        if not isinstance(schema[name], pl.Enum):
            schema[name] = pl.Categorical()
    return schema | dict.fromkeys(data.object_keys, pl.Object())


def _wrap_polars_frame(data: pl.DataFrame, required_columns: Collection[str] | None) -> InMemoryInput:
    rows = InMemoryInput(
        data.columns,
        data,
        lambda passthrough_columns, new_columns, _: _assemble_polars_frame(
            data, passthrough_columns, new_columns
        ),
    )
    if pl.Object not in data.dtypes:
        return rows
    names = [
        name
        for name, dtype in data.schema.items()
        if dtype == pl.Object and (required_columns is None or name in required_columns)
    ]
    frame = data.with_columns(format_uuid_column(data.get_column(name)) for name in names)
    return replace(rows, frame=frame, object_keys=names)


def _format_object_keys(column: Any, name: str, state: FitState | None) -> Any | None:
    return format_pandas_column(column, lambda: state.get_text_levels(name) if state else ())


def _assemble_polars_frame(
    frame: pl.DataFrame, passthrough_columns: list[str], new_columns: list[pl.Series]
) -> pl.DataFrame:
    # Unlike the constructor, `hstack` keeps a column called "", such as the index of a CSV that pandas wrote.
    return pl.DataFrame(height=frame.height).hstack(
        [*map(frame.get_column, passthrough_columns), *new_columns]
    )


def _read_arrow_columns(
    names: list[str],
    required_columns: Collection[str] | None,
    row_count: int,
    read_array: Callable[[int], Any],
    assemble_output: AssembleOutput,
) -> InMemoryInput:
    """Reads the required columns from Arrow arrays."""
    if len(set(names)) < len(names):
        duplicate_name = next(name for name in names if names.count(name) > 1)
        raise SchemaError(f"The data has two columns named {duplicate_name!r}. Rename one.")
    arrays = {
        name: read_array(index)
        for index, name in enumerate(names)
        if required_columns is None or name in required_columns
    }
    columns, orders = {name: pl.Series(array) for name, array in arrays.items()}, {}
    for name, array in arrays.items():
        if getattr(array.type, "ordered", False):
            contiguous = array.combine_chunks() if hasattr(array, "chunks") else array
            levels = pl.Series(contiguous.dictionary).drop_nulls()
            if levels.dtype == pl.String:
                columns[name] = columns[name].cast(pl.Enum(levels))
            else:
                orders[name] = levels
    categoricals = [name for name, array in arrays.items() if hasattr(array.type, "ordered")]
    return InMemoryInput(
        names, pl.DataFrame(columns or None, height=row_count), assemble_output, orders, categoricals
    )


def _wrap_pandas_frame(
    data: Any, required_columns: Collection[str] | None, state: FitState | None
) -> InMemoryInput:
    import pandas as pd
    import pyarrow as pa

    names = [str(name) for name in data.columns]
    object_keys: list[str] = []

    def read_array(index: int) -> Any:
        column = data.iloc[:, index]
        if isinstance(column.dtype, pd.SparseDtype):
            column = column.sparse.to_dense()
        try:
            if (formatted := _format_object_keys(column, names[index], state)) is None:
                return pa.array(column, from_pandas=True)
            if not isinstance(column.dtype, pd.CategoricalDtype):
                object_keys.append(names[index])
            return pa.array(formatted, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError) as error:
            raise SchemaError(
                f"Column {names[index]!r} mixes types of value ({error}). "
                "Give it one type, as with .astype('string')."
            ) from error

    def assemble_output(
        passthrough_columns: list[str],
        new_columns: list[pl.Series],
        list_nullable_columns: ListNullableColumns,
    ) -> Any:
        # NumPy's integers cannot hold null, and would become floats only in batches that contain a null.
        nullable = list_nullable_columns()
        features = {
            column.name: _convert_to_pandas(column, column.name in nullable) for column in new_columns
        }
        passthrough_names = set(passthrough_columns)
        passthrough = data.iloc[:, [index for index, name in enumerate(names) if name in passthrough_names]]
        return pd.concat([passthrough, pd.DataFrame(features, index=data.index, copy=False)], axis=1)

    return replace(
        _read_arrow_columns(names, required_columns, len(data), read_array, assemble_output),
        object_keys=object_keys,
    )


def _convert_to_pandas(column: pl.Series, nullable: bool) -> Any:
    import pandas as pd

    if nullable and (column.dtype == pl.Boolean or (column.dtype.is_integer() and column.dtype != pl.Int128)):
        dtype = pd.api.types.pandas_dtype("boolean" if column.dtype == pl.Boolean else str(column.dtype))
        return dtype.__from_arrow__(column.to_arrow())
    if column.dtype in (pl.Date, pl.Int128):
        return pd.array(column.to_list(), dtype=object)
    return column.to_numpy(writable=True) if column.dtype.is_numeric() else column.to_pandas().array


def _wrap_arrow_table(
    data: Any, required_columns: Collection[str] | None, state: FitState | None
) -> InMemoryInput:
    import pyarrow as pa

    object_keys = []

    def read_array(index: int) -> Any:
        array, name = data.column(index), data.column_names[index]
        extension = getattr(array.type, "extension_name", None)
        if extension not in OBJECT_EXTENSIONS:
            return array
        object_keys.append(name)
        if extension == "arrow.uuid":
            return pa.array(
                [None if value is None else str(value) for value in array.to_pylist()], pa.string()
            )
        return pa.array(_format_object_keys(array.to_pandas(), name, state))

    def assemble_output(
        passthrough_columns: list[str], new_columns: list[pl.Series], _: ListNullableColumns
    ) -> Any:
        result = data.select(passthrough_columns)
        for column in new_columns:
            # Arrow has no Int128.
            convertible = column.cast(pl.Decimal(38, 0)) if column.dtype == pl.Int128 else column
            result = result.append_column(column.name, convertible.rechunk().to_arrow())
        return result

    return replace(
        _read_arrow_columns(data.column_names, required_columns, data.num_rows, read_array, assemble_output),
        object_keys=object_keys,
    )
