"""Splits delimited text into blocks of whole records, which can be parsed in parallel."""

import codecs
from collections.abc import Generator
from contextlib import closing
from itertools import islice
from pathlib import Path

import polars as pl

from polars_catenc.cli.io.csv_layout import MAX_ROW_BYTES, ROW_TOO_LONG_MESSAGE, CsvLayout, iter_records
from polars_catenc.cli.io.text import open_text, open_utf8_stream
from polars_catenc.csv_options import CsvOptions


class MalformedRecordError(Exception):
    """A record is too long, or has a quote that is not closed at the end of its field."""


def iter_blocks(path: Path, options: CsvOptions, layout: CsvLayout) -> Generator[memoryview]:
    """Yields the data rows as UTF-8. Each block starts with an empty line, which the parser must skip.

    That line stops Arrow's parser from removing a U+FEFF from the block's first value.
    """
    preamble_size = len(_read_preamble(path, options, layout).encode())
    with open_utf8_stream(path, options.encoding) as stream:
        start = stream.read(len(codecs.BOM_UTF8) + preamble_size)
        remainder = start.removeprefix(codecs.BOM_UTF8)[preamble_size:]
        while chunk := stream.read(MAX_ROW_BYTES):
            text = b"".join((b"\n", remainder, chunk))
            end = _find_records_end(text, options.quote, layout.separator)
            remainder = text[end:]
            if len(remainder) > MAX_ROW_BYTES:
                raise MalformedRecordError(ROW_TOO_LONG_MESSAGE)
            if end > 1:
                yield memoryview(text)[:end]
    if remainder:
        text = b"\n" + remainder.removesuffix(b"\n") + b"\n"
        if _find_records_end(text, options.quote, layout.separator) < len(text):
            raise MalformedRecordError("a quote is not closed at the end of its field")
        yield memoryview(text)


def _read_preamble(path: Path, options: CsvOptions, layout: CsvLayout) -> str:
    """Returns the skipped lines and the header, which may span several lines."""
    with open_text(path, options.encoding, newline="") as file:
        lines = list(islice(file, layout.skipped_line_count))

        def record_line(line: str) -> str:
            lines.append(line)
            return line

        if layout.has_header:
            source = map(record_line, file)
            records = iter_records(path, source, layout.separator, options.quote, len(lines), strict=True)
            with closing(records):
                next(records)
    return "".join(lines)


def _find_records_end(text: bytes, quote: str, separator: str) -> int:
    """Returns the offset after the last complete record that precedes any misplaced quote.

    Arrow's parser would drop such a quote, and merge the rows after an unclosed one into its field.
    """
    end = text.rfind(b"\n") + 1
    end = max(end, text.rfind(b"\r", end, -1) + 1)  # A final CR may be half of a CRLF.
    has_quotes = bool(quote) and quote.encode() in text
    if not has_quotes and text.isascii():
        return end
    lines = str(memoryview(text)[:end], "utf-8")  # Raises UnicodeError, so the parser need not validate.
    if not has_quotes:
        return end
    quote, separator = (f"\\x{ord(character):02x}" for character in (quote, separator))
    quoted_field = rf"{quote}(?:[^{quote}]|{quote}{quote})*{quote}"
    unquoted_field = rf"[^{quote}{separator}\r\n][^{separator}\r\n]*"
    field = f"(?:{quoted_field}|{unquoted_field})?"
    records = rf"\A(?:{field}(?:{separator}{field})*[\r\n])*"
    unmatched = pl.Series([lines]).str.replace(records, "")
    return end - int(unmatched.str.len_bytes()[0])
