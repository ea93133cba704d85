"""A DataFrame as a SELECT of literal rows."""

import json
import math
from collections.abc import Mapping

import polars as pl

from polars_catenc._core.formula import Term
from polars_catenc._core.key_expressions import format_level_series
from polars_catenc.engines.sql.dialects.base import Dialect
from polars_catenc.engines.sql.dialects.warehouse import WarehouseDialect
from polars_catenc.engines.sql.query import alias_columns, reference_columns
from polars_catenc.engines.sql.warehouse_tables import LiteralRows

# Engines parse a long VALUES list about 70 times slower than the same rows as one JSON document.
_MAX_VALUES_ROWS = 500
_JSON_STRING_TYPES = (pl.Int128, pl.Decimal, pl.Datetime, pl.Binary)  # serialized as JSON strings
_INFERRED_TYPES = (pl.String, pl.Boolean, pl.Date, pl.Int32)  # a non-null literal needs no cast


def build_inline_table(table: pl.DataFrame, dialect: Dialect) -> str:
    """Returns a SELECT of the rows of `table`, whose column names must need no quoting."""
    if table.is_empty():
        nulls = alias_columns({name: dialect.cast(None, dtype) for name, dtype in table.schema.items()})
        source = "" if dialect.supports_training else " FROM (SELECT 1 AS one) AS given"
        return f"SELECT {', '.join(nulls)}{source} WHERE FALSE"
    if isinstance(dialect, WarehouseDialect):
        return LiteralRows(table, dialect).build_select()
    if table.height > _MAX_VALUES_ROWS:
        reject_nul_characters(table, dialect)
        return build_json_select(table.schema, dialect.text(format_json_rows(table)), dialect)
    columns = reference_columns(table.columns)
    for column in table:
        if column.dtype not in _INFERRED_TYPES or not column.count():
            columns[column.name] = dialect.cast(columns[column.name], column.dtype)
    rows = ",\n".join(f"  ({dialect.format_literals(row)})" for row in table.iter_rows())
    select_list = ", ".join(alias_columns(columns))
    return f"SELECT {select_list}\nFROM (VALUES\n{rows}\n) AS given({', '.join(columns)})"


def reject_nul_characters(table: pl.DataFrame, dialect: Dialect) -> None:
    """Raises if a string in `table` contains a NUL character and the database cannot store one."""
    for column in table:
        if column.dtype == pl.String:
            for level in column.filter(column.str.contains("\0", literal=True)).head(1):
                dialect.text(level)


def format_json_rows(table: pl.DataFrame) -> str:
    """Returns the rows as a JSON array, one per line."""
    table = table.with_columns(
        format_level_series(column) for column in table if column.dtype in _JSON_STRING_TYPES
    )
    # Polars would write an infinity as null. Every engine parses it from a string.
    is_infinite = pl.any_horizontal(False, pl.selectors.float().is_infinite().fill_null(False))
    # In slices, because Polars' allocator would retain a buffer of the whole document.
    slices = table.filter(~is_infinite).iter_slices()
    parts = [rows.write_ndjson().rstrip("\n").replace("\n", ",\n") for rows in slices]
    for row in table.filter(is_infinite).iter_rows(named=True):
        quoted = {name: json.dumps(value) for name, value in row.items() if value in (math.inf, -math.inf)}
        parts.append(json.dumps(row | quoted, default=str))
    return f"[\n{',\n'.join(parts)}\n]"


def build_json_select(schema: Mapping[str, pl.DataType], document: str, dialect: Dialect) -> str:
    """Returns a SELECT of the rows in `document`, which is SQL for the result of `format_json_rows`."""
    json_schema = dict(schema) | {name: pl.String() for name in schema if schema[name] in _JSON_STRING_TYPES}
    fields = [dialect("json_field", name, dialect.get_type_name(json_schema[name])).sql for name in schema]
    rows = dialect("json_rows", document, ", ".join(fields)).sql
    if json_schema == dict(schema):
        return rows
    casts = {
        name: dialect("from_hex", name) if dtype == pl.Binary else dialect.cast(Term(name), dtype)
        for name, dtype in schema.items()
    }
    return f"SELECT {', '.join(alias_columns(casts))}\nFROM ({rows}) AS given"
