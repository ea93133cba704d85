"""Reads a path, directory or glob as a lazy table with a deterministic row order."""

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
import pyarrow as pa

from polars_catenc._core.key_expressions import select_column
from polars_catenc.cli.io.arrow_types import format_as_string
from polars_catenc.cli.io.category_order import apply_category_orders
from polars_catenc.cli.io.column_types import RawFrame
from polars_catenc.cli.io.columnar import ColumnarFile, merge_arrow_types, scan_columnar
from polars_catenc.cli.io.concat import concat_files
from polars_catenc.cli.io.csv_layout import CsvLayout
from polars_catenc.cli.io.delimited import spool_delimited
from polars_catenc.cli.io.excel import convert_worksheet
from polars_catenc.cli.io.json_lines import spool_json_lines
from polars_catenc.cli.io.parser_candidates import ColumnRoles
from polars_catenc.cli.io.paths import FileFormat, detect_input_format
from polars_catenc.cli.io.row_checks import reject_total_row, reject_units_row
from polars_catenc.cli.io.staging import PartitionValues, StagingArea
from polars_catenc.cli.io.where_clause import filter_rows
from polars_catenc.csv_options import CsvOptions
from polars_catenc.errors import SchemaError, StorageError, format_values

_RAW_PREFIX = "\0raw\0"


@dataclass(frozen=True)
class TypedRows:
    rows: pl.LazyFrame
    raw_rows: pl.LazyFrame
    """The same rows, with the original strings of delimited text."""


@dataclass(frozen=True)
class FileTable:
    """The parsed files of DATA, before type inference."""

    file_format: FileFormat
    options: CsvOptions
    """The options that the user gave. A worksheet is parsed with others."""
    raw: RawFrame
    raw_by_file: Mapping[Path, RawFrame]
    arrow_types: Mapping[str, pa.DataType]
    """The type of each column that holds UUID or JSON values."""
    unknown_orders: frozenset[str]
    """Ordered categorical columns whose order `raw.rows` does not preserve."""
    mixed_columns: Mapping[str, str | None]
    """The result of `spool_json_lines`, merged over the files."""

    @property
    def is_delimited(self) -> bool:
        return self.file_format in ("csv", "excel")

    def apply_types(self, roles: ColumnRoles, where: str | None = None) -> TypedRows:
        """Converts each column to the type that its role needs, then filters the rows by `where`."""
        self._reject_unknown_orders(roles)
        raw, schema = self.raw, self.raw.schema
        if self.file_format == "jsonl":
            raw = replace(raw, untyped_columns=self._list_untyped_json_columns(roles))
        if self.is_delimited:
            for path, frame in self.raw_by_file.items():
                reject_units_row(path, frame, roles, where)
        parsers = raw.infer_parsers(roles)
        conversions = [
            (parser.convert or parser.parse)(select_column(name)).alias(name)
            for name, parser in parsers.items()
        ]
        conversions += self._build_key_conversions(roles)
        raw_copies = {name: _RAW_PREFIX + name for name in parsers}
        combined = raw.rows.with_columns(
            *conversions, *(select_column(name).alias(copy) for name, copy in raw_copies.items())
        )
        if where is not None:
            combined = filter_rows(combined, where)
        rows = combined.select(map(select_column, schema))
        if not self.is_delimited:
            return TypedRows(rows, rows)

        has_mixed_separators = len({frame.layout.separator for frame in self.raw_by_file.values()}) > 1
        for path, frame in self.raw_by_file.items():
            if where is None:
                reject_total_row(path, frame.rows.with_columns(conversions))
            if has_mixed_separators and frame.layout.separator == ";":
                # Raises on an ambiguous number: another dialect does not determine this decimal mark.
                frame.infer_numeric_role_parsers(roles)
        raw_rows = combined.select(select_column(raw_copies.get(name, name)).alias(name) for name in schema)
        return TypedRows(rows, raw_rows)

    def _list_untyped_json_columns(self, roles: ColumnRoles) -> list[str]:
        """JSON has few types, and one string among numbers makes a column String."""
        names = {*roles.numeric_columns, *self.raw.untyped_columns}
        names.update(name for name, conflict in self.mixed_columns.items() if conflict is None)
        for name, dtype in roles.dtypes.items():
            if dtype == pl.Date or (name in roles.keys and dtype in (pl.Datetime, pl.Decimal, pl.Binary)):
                names.add(name)
        return [name for name, dtype in self.raw.schema.items() if dtype == pl.String and name in names]

    def _build_key_conversions(self, roles: ColumnRoles) -> Iterator[pl.Expr]:
        for name in roles.keys & self.raw.schema.keys():
            dtype, fit_dtype = self.raw.schema[name], roles.dtypes.get(name, pl.Null())
            if name in self.arrow_types and fit_dtype != pl.Binary:
                yield format_as_string(select_column(name), dtype, self.arrow_types[name])
            elif (
                self.file_format == "jsonl" and dtype == pl.Float64 and fit_dtype in (pl.Float16, pl.Float32)
            ):
                # 0.1 must be rounded to the fit's own precision to equal its level.
                yield select_column(name).cast(fit_dtype)

    def _reject_unknown_orders(self, roles: ColumnRoles) -> None:
        """A fit, or the recipe's `levels`, defines the order. With no keys named, any column may be a key."""
        for name in sorted(self.unknown_orders - roles.dtypes.keys()):
            if name in roles.keys or not roles.keys:
                raise SchemaError(
                    f"Column {name!r} is an ordered categorical, but its files do not determine one order, "
                    "or its categories are neither strings nor ascending. List them as levels in a recipe."
                )


def read_table(
    partitions_by_file: Mapping[Path, PartitionValues],
    staging: StagingArea,
    options: CsvOptions,
    sheet: str | None = None,
) -> FileTable:
    """Text formats and worksheets are parsed into `staging`, which must outlive the table."""
    files, log_message = list(partitions_by_file), staging.log_with_names
    file_format = _detect_common_format(files)
    raw_by_file: dict[Path, RawFrame] = {}
    scans: dict[Path, ColumnarFile] = {}
    mixed_columns: dict[str, str | None] = {}
    for path in files:
        spool_path, layout, file_options = staging.create_path(str(path), ".spool"), CsvLayout(), options
        with _translate_read_errors(path):
            if file_format == "excel":
                csv_path = staging.create_path(str(path), ".csv")
                file_options = convert_worksheet(path, sheet, options, csv_path, log_message)
                rows, layout = spool_delimited(csv_path, file_options, spool_path, log_message)
            elif file_format == "csv":
                rows, layout = spool_delimited(path, options, spool_path, log_message)
            elif file_format == "jsonl":
                for name, conflict in spool_json_lines(path, options, spool_path).items():
                    mixed_columns[name] = mixed_columns.get(name) or conflict
                rows = pl.scan_parquet(spool_path, glob=False)
            else:
                scans[path] = scan_columnar(path, file_format, spool_path)
                rows = scans[path].rows
            file_columns = rows.collect_schema().names()
        untyped_columns = list(file_columns) if file_format in ("csv", "excel") else []
        for name, value in partitions_by_file[path].items():
            if name not in file_columns:
                rows = rows.with_columns(pl.lit(value, pl.String).alias(name))
                untyped_columns.append(name)
        raw_by_file[path] = RawFrame(rows, untyped_columns, file_options, layout)

    frames = {path: frame.rows for path, frame in raw_by_file.items()}
    frames, unknown_orders = apply_category_orders(frames, scans)
    separators = {frame.layout.separator for frame in raw_by_file.values()}
    last = raw_by_file[files[-1]]
    common_layout = replace(last.layout, separator=";" if ";" in separators else min(separators))
    raw = replace(last, rows=concat_files(frames), layout=common_layout)
    return FileTable(
        file_format, options, raw, raw_by_file, merge_arrow_types(scans), unknown_orders, mixed_columns
    )


def _detect_common_format(files: list[Path]) -> FileFormat:
    examples = {detect_input_format(path): str(path) for path in files}
    if len(examples) > 1:
        raise SchemaError(
            f"The files {format_values(examples.values())} have different formats. Narrow the glob."
        )
    return next(iter(examples))


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0]
        if os.strerror(errno.ENOSPC) in reason:
            reason = "the temporary directory is full. Set TMPDIR to a directory with more free space."
        raise StorageError(f"Cannot read {path}: {reason}") from error
