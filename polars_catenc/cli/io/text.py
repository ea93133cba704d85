"""Opens a text file, compressed or not, in the encoding that the user specified."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from polars_catenc.cli.io.paths import get_compression
from polars_catenc.errors import DataError


def open_utf8_stream(path: Path, encoding: str) -> pa.NativeFile:
    stream = pa.input_stream(pa.OSFile(bytes(path)), compression=get_compression(path))
    return pa.transcoding_input_stream(stream, encoding, "utf-8")


@contextmanager
def open_text(path: Path, encoding: str, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
    """Opens the file without its byte-order mark. `newline` is as in `open`."""
    try:
        with io.TextIOWrapper(open_utf8_stream(path, encoding), "utf-8-sig", newline=newline) as file:
            yield file
    except UnicodeError as error:
        raise build_encoding_error(path, encoding) from error


def build_encoding_error(path: Path, encoding: str) -> DataError:
    return DataError(
        f"{path} is not {encoding} text. Specify its encoding with --encoding, such as cp1252 or utf-16. "
        "If it is Parquet or is compressed, give it the matching extension."
    )
