"""Streams rows into a file whose extension determines its format."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Final

import polars as pl
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from polars_catenc._core.key_expressions import select_column
from polars_catenc.cli.io.arrow_types import cast_annotated, format_as_string, parse_uuid
from polars_catenc.cli.io.leaves import iter_leaves, replace_leaf_dtypes
from polars_catenc.cli.io.paths import FORMATS, FileFormat, get_compression, get_extension
from polars_catenc.errors import DataError, SchemaError, UnsupportedError, format_values

FIT_ID_KEY = "catenc.fit_id"
# The default of DuckDB, Spark and Arrow. Zstandard would take a third of the time of `catenc build`.
_PARQUET_COMPRESSION: Final = "snappy"


def detect_output_format(path: Path) -> FileFormat:
    file_format = FORMATS.get(get_extension(path))
    compressions = (None, "gzip", "zstd") if file_format in ("csv", "jsonl") else (None,)
    if file_format is None or get_compression(path) not in compressions:
        raise UnsupportedError(
            f"Cannot infer an output format from the name {path.name!r}. End it in "
            f"{format_values(FORMATS, 10)}; the text formats may add .gz or .zst."
        )
    return file_format


def write_rows(
    rows: pl.LazyFrame,
    temporary_path: Path,
    destination: Path,
    fit_id: str,
    arrow_types: Mapping[str, pa.DataType] | None = None,
) -> None:
    """The name of `destination` determines the format. `arrow_types` marks UUID and JSON columns."""
    file_format, arrow_types = detect_output_format(destination), arrow_types or {}
    if file_format == "parquet" and not arrow_types:
        _write_parquet(rows, temporary_path, fit_id)
    elif file_format in ("parquet", "ipc"):
        _write_with_arrow(rows, temporary_path, file_format, fit_id, arrow_types)
    else:
        schema = rows.collect_schema()
        strings = (
            format_as_string(select_column(name), schema[name], arrow_type)
            for name, arrow_type in arrow_types.items()
        )
        _write_text(rows.with_columns(strings), temporary_path, destination)
        # These formats cannot store metadata, and an extra column would be mistaken for a feature.
        with suppress(OSError, AttributeError):
            os.setxattr(temporary_path, f"user.{FIT_ID_KEY}", fit_id.encode())


def _write_parquet(rows: pl.LazyFrame, temporary_path: Path, fit_id: str) -> None:
    try:
        rows.sink_parquet(temporary_path, compression=_PARQUET_COMPRESSION, metadata={FIT_ID_KEY: fit_id})
    except pl.exceptions.ComputeError as error:
        # Polars reports a full disk as a corrupt file.
        if io_message := str(error).partition("underlying IO error: ")[2]:
            raise OSError(io_message) from error
        raise


def _write_with_arrow(
    rows: pl.LazyFrame,
    temporary_path: Path,
    file_format: FileFormat,
    fit_id: str,
    arrow_types: Mapping[str, pa.DataType],
) -> None:
    dtypes = rows.collect_schema()
    uuid_keys = [
        name
        for name, arrow_type in arrow_types.items()
        if arrow_type == pa.uuid() and dtypes[name] == pl.String
    ]
    rows = rows.with_columns(parse_uuid(select_column(name)) for name in uuid_keys)
    casts: dict[tuple[str, ...], pl.DataType] = {}
    for leaf in iter_leaves(dtypes):
        if leaf.dtype in (pl.Int128, pl.UInt128):  # Arrow has no 128-bit integer.
            casts[leaf.path] = pl.Decimal(38, 0)
        elif (
            leaf.dtype == pl.Categorical and file_format == "ipc"
        ):  # It cannot hold a dictionary for each batch.
            casts[leaf.path] = pl.String()
    rows = rows.cast(replace_leaf_dtypes(rows.collect_schema(), casts))
    fields = pl.DataFrame(schema=rows.collect_schema()).to_arrow().schema
    schema = pa.schema(
        (
            pa.field(field.name, arrow_types[field.name]) if field.name in arrow_types else field
            for field in fields
        ),
        {FIT_ID_KEY: fit_id},
    )
    open_writer = (
        partial(ParquetWriter, compression=_PARQUET_COMPRESSION)
        if file_format == "parquet"
        else pa.ipc.new_file
    )
    with open_writer(str(temporary_path), schema) as writer:
        for batch in rows.collect_batches():
            table = batch.to_arrow()
            for name, arrow_type in arrow_types.items():
                values = cast_annotated(table[name], arrow_type)
                table = table.set_column(schema.get_field_index(name), name, values)
            writer.write_table(table)


def _reject_infinities(destination: Path, batch: pl.DataFrame) -> pl.DataFrame:
    """Polars would write them as null."""
    for leaf in iter_leaves(batch.schema):
        if leaf.dtype.is_float() and batch.select(leaf.values.is_infinite().any()).item():
            raise DataError(
                f"{destination.name} cannot hold the infinity in column {leaf.path[0]!r}. Write Parquet."
            )
    return batch


def _write_text(rows: pl.LazyFrame, temporary_path: Path, destination: Path) -> None:
    compression_options = {
        "compression": get_compression(destination) or "uncompressed",
        "check_extension": False,
    }
    is_json = detect_output_format(destination) == "jsonl"
    for leaf in iter_leaves(rows.collect_schema()):
        is_opaque = leaf.dtype == pl.Binary or isinstance(leaf.dtype, pl.BaseExtension)
        if is_opaque or (not is_json and (len(leaf.path) > 1 or leaf.dtype == pl.Duration)):
            type_name = "nested" if len(leaf.path) > 1 else leaf.dtype.base_type()
            raise SchemaError(
                f"{destination.name} cannot hold the {type_name} column {leaf.path[0]!r}. Write Parquet."
            )
    if is_json:
        rows = rows.map_batches(partial(_reject_infinities, destination), streamable=True)
        rows.sink_ndjson(temporary_path, **compression_options)  # type: ignore[call-overload]
        return
    separator = "\t" if get_extension(destination) == ".tsv" else ","
    # Two branches that share one scan buffer its rows without bound; separate scans advance together.
    separate_scans = pl.QueryOptFlags(comm_subplan_elim=False)
    rows.sink_csv(temporary_path, separator=separator, optimizations=separate_scans, **compression_options)  # type: ignore[call-overload]


def write_mapping(mapping: pl.DataFrame, path: Path, fit_id: str) -> None:
    """Writes a mapping table as CSV that is safe to open in a spreadsheet."""
    id_column = FIT_ID_KEY if "fit_id" in mapping.columns else "fit_id"
    table = pl.DataFrame(list(map(_escape_formulas, mapping))).with_columns(pl.lit(fit_id).alias(id_column))
    table.columns = _escape_formulas(pl.Series(table.columns)).to_list()
    table.write_csv(path, quote_style="non_numeric")  # Some spreadsheets split unquoted text at a semicolon.


def _escape_formulas(values: pl.Series) -> pl.Series:
    """Prefixes an apostrophe to each string that a spreadsheet would evaluate."""
    if values.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return values
    text = values.alias("text").cast(pl.String)  # Series methods interpret a name such as ^x$ as a regex.
    # A leading apostrophe is escaped too, so that removing one always restores the value.
    return text.str.replace(r"^(\s*[=+\-@＝＋－＠]|['\t\r\n])", "'${1}").alias(values.name)
