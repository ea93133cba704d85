"""Opens DATA: files, or a table whose rows stay in the database."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from polars_catenc._core.key_expressions import select_column
from polars_catenc._core.local_paths import parse_storage_url
from polars_catenc._core.options import convert_validation_error
from polars_catenc.cli.database import Database, connect_database, format_table_name, is_url
from polars_catenc.cli.io import excel
from polars_catenc.cli.io.parser_candidates import ColumnRoles
from polars_catenc.cli.io.paths import Location, derive_table_name, find_files
from polars_catenc.cli.io.staging import STDIN, StagingArea
from polars_catenc.cli.io.table import FileTable, read_table
from polars_catenc.cli.io.table_formats import find_versioned_table
from polars_catenc.cli.io.where_clause import require_deterministic
from polars_catenc.cli.options import InputOptions
from polars_catenc.cli.output import RowWriter
from polars_catenc.cli.process import release_freed_memory
from polars_catenc.cli.terminal import print_stderr, show_progress
from polars_catenc.csv_options import CsvOptions
from polars_catenc.errors import DataError, RecipeError
from polars_catenc.fit import Fit


@dataclass
class FileSource:
    table: FileTable
    name: str
    where: str | None
    _raw_rows: pl.LazyFrame | None = None

    def read_rows(self, roles: ColumnRoles) -> pl.LazyFrame:
        with show_progress("Inferring column types"):
            typed = self.table.apply_types(roles, self.where)
        self._raw_rows = typed.raw_rows
        return typed.rows

    def write_features(self, fit: Fit, encoded: pl.LazyFrame, writer: RowWriter) -> None:
        """`encoded` must derive from the latest result of `read_rows`."""
        table = self.table
        passthrough = fit.state.select_passthrough_columns(table.raw.schema.names())
        for name in passthrough:
            conflict = table.mixed_columns.get(name)
            if conflict and encoded.collect_schema()[name] == table.raw.schema[name]:
                raise DataError(f"{conflict}. Give the column one type, or list it in the recipe's drop.")
        is_csv_to_csv = table.is_delimited and writer.file_format == "csv"
        if is_csv_to_csv and self._raw_rows is not None and passthrough and fit.feature_names:
            # Passthrough columns keep their original strings: 1.50 does not become 1.5.
            raw_columns = self._raw_rows.select(map(select_column, passthrough))
            encoded = pl.concat([raw_columns, encoded.select(fit.feature_names)], how="horizontal")
        arrow_types = {name: table.arrow_types[name] for name in passthrough if name in table.arrow_types}
        writer.write_rows(encoded, fit.id, arrow_types)


@dataclass(frozen=True)
class TableSource:
    database: Database
    name: str
    where: str | None

    def read_rows(self, roles: ColumnRoles) -> Any:
        return self.database.open_table(self.name, self.where)

    def write_features(self, fit: Fit, encoded: Any, writer: RowWriter) -> None:
        # A database may lack a feature's type: PostgreSQL has no one-byte integer.
        casts = [pl.col(feature.name).cast(fitted.dtype) for fitted, feature in fit.state.features]
        with self.database.stream_result(encoded) as rows:
            writer.write_rows(rows.with_columns(casts), fit.id, {})


type Source = FileSource | TableSource


def list_input_files(
    data: Sequence[str], input_options: InputOptions, *other_paths: str | None
) -> list[Location]:
    """Lists every file, table and URL that the command reads, and so must not overwrite."""
    inputs: list[Location] = [parse_storage_url(path) or Path(path) for path in other_paths if path]
    if data and (database := input_options.select_database(data)):
        return inputs if is_url(database) else [*inputs, Path(database)]
    for argument in data:
        if url := parse_storage_url(argument):
            inputs.append(url)
        elif argument != STDIN and find_versioned_table(argument, lambda _: None):
            inputs.append(Path(os.path.expanduser(argument)))  # noqa: PTH111
        elif argument != STDIN:
            inputs += find_files(argument)
    return inputs


def _merge_csv_options(recipe_options: CsvOptions | None, overrides: dict[str, object]) -> CsvOptions:
    try:
        return CsvOptions.model_validate(dict(recipe_options or {}) | overrides)
    except ValidationError as error:
        raise convert_validation_error(error, "The CSV options", CsvOptions) from None


@contextmanager
def open_source(
    data: Sequence[str],
    input_options: InputOptions,
    recipe_options: CsvOptions | None,
    *,
    writable: bool = False,
) -> Iterator[Source]:
    """`recipe_options` is the recipe's [csv] table."""
    require_deterministic(input_options.where or "")
    csv_settings = input_options.get_csv_settings()
    if (database_name := input_options.select_database(data)) is not None:
        if csv_settings or input_options.sheet:
            raise RecipeError("The CSV options and --sheet apply only to files. Omit them with --database.")
        if len(data) > 1:
            raise RecipeError("With --database, DATA is one table or view. Combine several in a view.")
        with connect_database(database_name, writable=writable) as database:
            yield TableSource(database, data[0], input_options.where)
        return
    csv_options = _merge_csv_options(recipe_options, csv_settings)
    description = data[0] if len(data) == 1 else f"{data[0]} and {len(data) - 1:,} more"
    with tempfile.TemporaryDirectory(prefix="catenc-", ignore_cleanup_errors=True) as directory:
        staging = StagingArea(Path(directory), print_stderr)
        with staging.restore_names_in_errors():
            with show_progress(f"Reading {description}"):
                files = staging.stage_files(data, input_options.where, input_options.stdin_format or "csv")
                table = read_table(files, staging, csv_options, input_options.sheet)
            release_freed_memory()
            _warn_unused_options(description, table, input_options)
            yield FileSource(table, format_table_name(derive_table_name(data[0])), input_options.where)


@contextmanager
def open_history(
    history: Sequence[str], source: Source, input_options: InputOptions, recipe_options: CsvOptions | None
) -> Iterator[Source]:
    """Opens --history like `source`: as files, or in the same database. --where does not apply to it."""
    is_table = input_options.select_database(history) is not None
    if is_table != isinstance(source, TableSource) or (is_table and len(history) > 1):
        raise RecipeError("DATA and --history must both be files, or be one table each.")
    if isinstance(source, TableSource):
        yield TableSource(source.database, history[0], None)
        return
    with open_source(history, replace(input_options, where=None), recipe_options) as history_source:
        yield history_source


def _warn_unused_options(description: str, table: FileTable, input_options: InputOptions) -> None:
    applicable = {"jsonl": {"encoding", "null_values"}, "excel": excel.APPLICABLE_OPTIONS}
    unused = input_options.get_csv_settings().keys() - applicable.get(table.file_format, set())
    if table.file_format != "csv" and unused:
        print_stderr(f"Warning: {description} is not delimited text, so the CSV options do not apply to it.")
    if table.file_format != "excel" and input_options.sheet is not None:
        print_stderr(f"Warning: {description} is not an Excel workbook, so --sheet does not apply to it.")
