"""Converts delimited text to temporary Arrow IPC files of string columns, without losing a row."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.csv

from polars_catenc.cli.io.csv_blocks import MalformedRecordError, iter_blocks
from polars_catenc.cli.io.csv_layout import CsvLayout, infer_layout, iter_records
from polars_catenc.cli.io.text import build_encoding_error, open_text
from polars_catenc.csv_options import CsvOptions
from polars_catenc.errors import DataError, SchemaError, format_values

_HEADER_PADDING = '\ufeff "'


def spool_delimited(
    path: Path, options: CsvOptions, spool_directory: Path, log_message: Callable[[str], None]
) -> tuple[pl.LazyFrame, CsvLayout]:
    """Parses the file once, so that later passes are fast and all read the same rows."""
    layout = infer_layout(path, options)
    spool_directory.mkdir()
    try:
        empty_row_count = _BlockSpooler(path, options, layout, spool_directory).spool_blocks()
    except UnicodeError as error:
        raise build_encoding_error(path, options.encoding) from error
    except (pa.ArrowInvalid, MalformedRecordError) as error:
        _validate_records(path, options, layout)
        raise DataError(f"Cannot read {path}: {error}.") from error
    pa.default_memory_pool().release_unused()  # Polars' allocator cannot reuse the parser's buffers.
    if options.skip_rows:
        with open_text(path, options.encoding) as file:
            skipped_lines = [line.strip() for line in islice(file, options.skip_rows)]
        log_message(f"{path}: --skip-rows ([csv] skip_rows) skipped {format_values(skipped_lines, 3)}.")
    if empty_row_count:
        log_message(f"{path}: skipped {empty_row_count:,} empty row(s) that contain only separators.")
    return pl.scan_ipc(sorted(spool_directory.iterdir()), glob=False, hive_partitioning=False), layout


@dataclass(frozen=True)
class _BlockSpooler:
    """Writes a file for each block. Polars memory-maps an IPC file, so one large file would stay resident.

    Fields are named by index until they are written: Polars would interpret some real names as regexes.
    """

    path: Path
    options: CsvOptions
    layout: CsvLayout
    directory: Path

    @cached_property
    def _header(self) -> dict[str, str]:
        return {str(index): name for index, name in enumerate(self.layout.names) if name}

    @cached_property
    def _names(self) -> dict[str, str]:
        if "0" in self._header:
            return self._header
        # The unnamed first column is a data frame's index.
        return {"0": "" if "unnamed" in self.layout.names else "unnamed", **self._header}

    @cached_property
    def _schema(self) -> pa.Schema:
        return pa.schema([(name, pa.string()) for name in self._names.values()])

    def spool_blocks(self) -> int:
        """Returns the number of empty rows, which are skipped."""
        thread_count = pl.thread_pool_size()
        blocks = iter_blocks(self.path, self.options, self.layout)
        with closing(blocks), ThreadPoolExecutor(thread_count) as pool:
            counts = list(pool.map(self._spool_block, count(), blocks, buffersize=thread_count + 1))
        if not counts:
            self._write_table(0, self._schema.empty_table())
        return sum(counts)

    def _spool_block(self, block_index: int, block: memoryview) -> int:
        table = self._read_fields(block)
        empty_row_count = 0
        if self._needs_cleaning(table):
            rows = self._clean_rows(pl.DataFrame(table))
            empty_row_count = table.num_rows - rows.height
            table = rows.to_arrow()
        self._write_table(block_index, pa.Table.from_arrays(table.columns, schema=self._schema))
        return empty_row_count

    def _write_table(self, block_index: int, table: pa.Table) -> None:
        with pa.ipc.new_file(str(self.directory / f"{block_index:08}.arrow"), self._schema) as writer:
            writer.write_table(table)

    def _read_fields(self, block: memoryview) -> pa.Table:
        separator = self.layout.separator
        field_names = list(map(str, range(len(self.layout.names))))
        read_options = pyarrow.csv.ReadOptions(
            column_names=field_names, skip_rows=1, block_size=len(block), use_threads=False
        )
        parse_options = pyarrow.csv.ParseOptions(
            delimiter=separator,
            quote_char=self.options.quote or False,
            newlines_in_values=True,
            ignore_empty_lines=len(field_names) > 1,  # In a single-column file, an empty line is a null.
            invalid_row_handler=lambda row: "error" if row.text.strip(f" \t\x1a{separator}") else "skip",
        )
        convert_options = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(field_names, pa.string()),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        return pyarrow.csv.read_csv(pa.BufferReader(block), read_options, parse_options, convert_options)

    def _needs_cleaning(self, table: pa.Table) -> bool:
        """False if `_clean_rows` would return the rows unchanged, which one column is enough to show."""
        if self.layout.has_initial_space or self.options.null_values or table.num_columns > len(self._names):
            return True
        field, name = next(iter((self._header or self._names).items()))
        # Given a table rather than a reader, Polars would import pyarrow.compute.
        values = pl.DataFrame(table.select([field]).to_reader()).to_series()
        values = values.str.strip_chars(_HEADER_PADDING)
        return values.has_nulls() or (values == "").any() or (values == name).any()

    def _clean_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Removes empty rows, unnamed columns and initial spaces, and replaces `null_values` with null."""
        if self.layout.has_initial_space:
            rows = _strip_initial_spaces(rows, self.options.quote)
        if rows.width > 1:
            rows = rows.filter(pl.any_horizontal(pl.all().fill_null("") != ""))
        _reject_unnamed_values(self.path, rows, self._names)
        _reject_repeated_header(self.path, rows, self._header)
        rows = rows.select(list(self._names))
        if self.options.null_values:
            rows = rows.select(pl.when(~pl.all().is_in(self.options.null_values)).then(pl.all()))
        return rows


def _strip_initial_spaces(batch: pl.DataFrame, quote: str) -> pl.DataFrame:
    def strip_field(name: str) -> pl.Expr:
        text = pl.col(name).str.strip_prefix(" ")
        # After a space, the parser treats quotes as part of the value.
        is_quoted = text.str.starts_with(quote) & text.str.ends_with(quote)
        unquoted = text.str.strip_prefix(quote).str.strip_suffix(quote)
        if quote:
            unquoted = unquoted.str.replace_all(quote * 2, quote, literal=True)
        return pl.when(text == "").then(None).when(is_quoted).then(unquoted).otherwise(text).alias(name)

    return batch.with_columns(map(strip_field, batch.columns[1:]))


def _reject_unnamed_values(path: Path, batch: pl.DataFrame, names: dict[str, str]) -> None:
    for field in batch:
        if field.name not in names and len(values := field.filter(field.str.strip_chars() != "")):
            raise SchemaError(
                f"{path}: column {int(field.name) + 1} holds {format_values(values, 3)} but has no name in "
                "the header. Name it, or skip the lines above the header with --skip-rows."
            )


def _reject_repeated_header(path: Path, batch: pl.DataFrame, header: dict[str, str]) -> None:
    conditions = [
        pl.col(key).str.strip_chars(_HEADER_PADDING).eq_missing(name) for key, name in header.items()
    ]
    if len(conditions) < 2 or not batch.select(conditions[0].any()).item():
        return
    matches = batch.select(conditions)
    header_count = matches.select(pl.all_horizontal(pl.all()).sum()).item()
    # A data row can equal the header, but then each name also occurs in other rows of its column.
    if header_count and header_count in matches.sum().row(0):
        raise DataError(
            f"{path}: the header is repeated among the rows, as in concatenated files. "
            "Remove it, or pass the separate files as a glob."
        )


def _validate_records(path: Path, options: CsvOptions, layout: CsvLayout) -> None:
    """Raises on the first malformed record. Slower than Arrow's parser, but strict, with line numbers."""
    width, line_offset = len(layout.names), layout.skipped_line_count
    with open_text(path, options.encoding) as file:
        lines = islice(file, line_offset, None)
        records = iter_records(path, lines, layout.separator, options.quote, line_offset, strict=True)
        with closing(records):
            for line_number, fields in islice(records, int(layout.has_header), None):
                if len(fields) != width:
                    raise DataError(
                        f"{path}: line {line_number} is ragged: it has {len(fields)} field(s) "
                        f"({format_values(fields)}), expected {width}. Fix the line (a value that contains "
                        f"{layout.separator!r} needs quotes), or check --separator and --skip-rows."
                    )
