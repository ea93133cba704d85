"""Each variant of a delimited file parses to the same rows, or raises an error that names the cause."""

import bz2
import csv
import gzip

import polars as pl
import pyarrow as pa
import pytest

from polars_catenc.errors import CatencError

CSV_TEXT = "zip,make,price\n007,Škoda,1234.5\n010,audi,20.25\n123,,3000\n"
ROWS = {"zip": ["007", "010", "123"], "make": ["Škoda", "audi", None], "price": [1234.5, 20.25, 3000.0]}
HEADER, BODY = CSV_TEXT.split("\n", 1)


def collect_columns(table):
    return table.rows.collect().to_dict(as_series=False)


EQUIVALENT_FILES = {
    "clean": (CSV_TEXT, {}),
    "semicolons": (CSV_TEXT.replace(",", ";"), {}),
    "tabs": (CSV_TEXT.replace(",", "\t"), {}),
    "pipes": (CSV_TEXT.replace(",", "|"), {}),
    "named separator": (CSV_TEXT.replace(",", ":"), {"separator": ":"}),
    "decimal comma": (CSV_TEXT.replace(",", ";").replace(".", ","), {}),
    "thousands": (CSV_TEXT.replace("1234.5", '"1,234.5"'), {"thousands": ","}),
    "byte-order mark": ("\ufeff" + CSV_TEXT, {}),
    "byte-order mark before a quote": ("\ufeff" + CSV_TEXT.replace("zip", '"zip"'), {}),
    "crlf": (CSV_TEXT.replace("\n", "\r\n"), {}),
    "cr": (CSV_TEXT.replace("\n", "\r"), {}),
    "no final newline": (CSV_TEXT.rstrip(), {}),
    "blank lines": ("\n" + CSV_TEXT.replace("\n", "\n\n") + "   \n", {}),
    "rows of separators": (",,\n" + CSV_TEXT + ",,\n,\n", {}),
    "final separators": (CSV_TEXT.replace("\n", ",\n"), {}),
    "final separators on rows": (HEADER + "\n" + BODY.replace("\n", ",\n"), {}),
    "final separator on header": (HEADER + ",\n" + BODY, {}),
    "spaces after separators": (CSV_TEXT.replace("audi", '"audi"').replace(",", ", "), {}),
    "spaces in rows only": (HEADER + "\n" + BODY.replace(",", ", "), {}),
    "spaces and no header": (BODY.replace(",", ", "), {"columns": list(ROWS)}),
    "spaces in header": (CSV_TEXT.replace("make", "make "), {}),
    "excel's sep line": ("sep=;\r\n" + CSV_TEXT.replace(",", ";"), {}),
    "skipped title": ("Cars\n\n" + CSV_TEXT, {"skip_rows": 2}),
    "no header": (BODY, {"columns": list(ROWS)}),
    "columns that repeat the header": (CSV_TEXT, {"columns": list(ROWS)}),
    "null marker": (CSV_TEXT.replace(",,", ",?,"), {"null_values": ["?"]}),
    "utf-16": (CSV_TEXT, {"encoding": "utf-16"}),
    "cp1252": (CSV_TEXT, {"encoding": "cp1252"}),
}


@pytest.mark.parametrize(("text", "options"), EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_dialect_variants_parse_to_same_rows(read_data, text, options):
    assert collect_columns(read_data(text.encode(options.get("encoding", "utf-8")), **options)) == ROWS


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_file_is_read(read_data, suffix):
    assert collect_columns(read_data(COMPRESSORS[suffix](CSV_TEXT.encode()), f"data.CSV.{suffix}")) == ROWS


def test_truncated_gzip_is_rejected(read_data):
    with pytest.raises(CatencError, match=r"Cannot read .*data\.csv\.gz"):
        read_data(gzip.compress((CSV_TEXT + BODY * 500).encode())[:-12], "data.csv.gz")


MALFORMED_FILES = {
    "title": ("Cars of 2024\n\n" + CSV_TEXT, "--skip-rows 2"),
    "title with a comma": ("Cars, all\n" + CSV_TEXT.replace(",", ";"), "--skip-rows 1"),
    "padded title": ("Cars,,\n,,\n" + CSV_TEXT, "--skip-rows 2"),
    "two header rows": ("place,,money\n" + CSV_TEXT, "--skip-rows 1"),
    "short row": (CSV_TEXT + "9,bmw\n", "line 5 is ragged"),
    "long row": (CSV_TEXT + "9,bmw,1,5\n", "line 5 is ragged"),
    "late ragged row": (CSV_TEXT + BODY * 400 + "9\n", "line 1205 is ragged"),
    "open quote": (CSV_TEXT.replace("20.25", '"20.25'), "line 3 opens a quote"),
    "two stray quotes": ('a,b\n1,"x\n2,"y\n3,z\n', "line 2 opens a quote"),
    "duplicate header": (CSV_TEXT.replace("price", "make"), "duplicate column name 'make'"),
    "unnamed column": (CSV_TEXT.replace("price", ""), "column 3"),
    "concatenated files": (CSV_TEXT + CSV_TEXT, "header is repeated"),
    "no header": ("1,audi,2.5\n2,audi,3.5\n", "--csv-columns"),
    "no header, with spaces": ("41, clerk, 40\n35, nurse, 38\n52, clerk, 40\n", "--csv-columns"),
    "units": ("make,mass,price\n,kg,EUR\naudi,1200,2.5\nbmw,1300,3\n", "line 2 holds 'kg' in column 'mass'"),
    "one unit": ("make,mass,price\n,-,$\naudi,1200,2.5\nbmw,1300,3\n", "line 2 holds .* in column 'price'"),
    "two separators": ("a;b,c\n1;2,3\n", "--separator"),
    "total": (CSV_TEXT + "Total,,4254.75\n", "total of the rows"),
    "oversized row": ("a,b\n1," + "x" * 9_000_000, "longer than 4 MB"),
    "empty": ("", "is empty"),
}


@pytest.mark.parametrize(("text", "expected_message"), MALFORMED_FILES.values(), ids=MALFORMED_FILES)
def test_malformed_file_error_names_cause(read_data, text, expected_message):
    with pytest.raises(CatencError, match=expected_message):
        read_data(text.encode())


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("rows_before", [0, 5000])
def test_wrong_encoding_is_rejected(read_data, encoding, rows_before):
    with pytest.raises(CatencError, match="--encoding"):
        read_data((HEADER + "\n" + "1,a,2\n" * rows_before + BODY).encode(encoding))


def test_special_values_and_names_round_trip(read_data):
    frame = pl.DataFrame(
        {"*": ["", None, "oak ", 'a "b"', "x\ny", "null"], "^a.*$": range(6), "a,b": [0.5] * 6}
    )
    assert read_data(frame.write_csv().encode()).rows.collect().equals(frame)


def test_empty_line_in_single_column_is_null(read_data):
    assert collect_columns(read_data(b"tags\na|b\n\nc\n")) == {"tags": ["a|b", None, "c"]}


def test_unnamed_index_column_is_preserved(read_data):
    assert collect_columns(read_data(b",make\n0,a\n1,b\n")) == {"unnamed": [0, 1], "make": ["a", "b"]}


def test_level_named_total_is_accepted(read_data):
    assert collect_columns(read_data(b"brand,litres\nEsso,4\nShell,5\nTotal,7\n"))["litres"] == [4, 5, 7]


def test_empty_rows_are_reported(read_data):
    messages = []
    read_data((CSV_TEXT + ",,\n").encode(), log_message=messages.append)
    assert "1 empty row" in messages[0]


def test_header_only_file_is_empty_table(read_data):
    assert collect_columns(read_data(b"a,b")) == {"a": [], "b": []}


def test_multiline_rows_span_parser_blocks(read_data):
    frame = pl.select(id=pl.int_range(60_000), text=pl.lit("two\nlines" + "x" * 80))
    assert read_data(frame.write_csv().encode()).rows.collect().equals(frame)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_quoted_crlf_is_preserved_at_block_boundaries(read_data, monkeypatch, encoding):
    monkeypatch.setattr("polars_catenc.cli.io.csv_blocks.MAX_ROW_BYTES", 64)
    text = "id,note\r\n" + "".join(f'{index},"é\r\nb\r\r\n"\r\n' for index in range(300))
    assert (
        collect_columns(read_data(text.encode(encoding), encoding=encoding))["note"] == ["é\r\nb\r\r\n"] * 300
    )


def test_leading_space_inside_quotes_is_kept(read_data):
    assert collect_columns(read_data(b'id,note\n1," a"\n2," b"\n'))["note"] == [" a", " b"]


def test_data_row_equal_to_header_is_accepted(read_data):
    assert collect_columns(read_data(b"a,b\na,b\na,a\nb,b\n", columns=("a", "b"))) == {
        "a": ["a", "a", "b"],
        "b": ["b", "a", "b"],
    }


def test_header_that_differs_from_columns_is_rejected(read_data):
    with pytest.raises(CatencError, match="--skip-rows 1"):
        read_data(CSV_TEXT.encode(), columns=["zip", "make", "cost"])


def test_long_quoted_field_does_not_change_global_field_size_limit(read_data):
    value, expected_limit = "a,\n" * 50 + "x" * 1_000_000, csv.field_size_limit()
    assert collect_columns(read_data(f'id,text\n1,"{value}"\n'.encode()))["text"] == [value]
    with pytest.raises(CatencError, match="line 3 is ragged"):
        read_data(b"a,b\n1,2\n3\n")
    assert csv.field_size_limit() == expected_limit == 128 * 1024


BLOCK_BOUNDARY_VALUES = ["\ufeffa", "é", 'say "no"', "x,y", "x\ny", "x\r", None, ""]


@pytest.mark.parametrize("line_terminator", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
@pytest.mark.parametrize("width", [1, 2])
def test_rows_do_not_depend_on_block_boundaries(read_data, monkeypatch, line_terminator, width):
    monkeypatch.setattr("polars_catenc.cli.io.csv_blocks.MAX_ROW_BYTES", 23)
    frame = pl.DataFrame({"two\nlines": BLOCK_BOUNDARY_VALUES * 12, "id": range(96)})[:, :width]
    text = frame.write_csv(line_terminator=line_terminator)
    assert read_data(text.encode(), separator=",").rows.collect().equals(frame)


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [('9,"bmw,1\n', "line 62 opens a quote"), ('9,"bmw"x,1\n', "line 62 opens"), (HEADER + "\n", "repeated")],
)
def test_malformed_line_in_later_block_is_rejected(read_data, monkeypatch, line, expected_message):
    monkeypatch.setattr("polars_catenc.cli.io.csv_blocks.MAX_ROW_BYTES", 64)
    with pytest.raises(CatencError, match=expected_message):
        read_data((HEADER + "\n" + BODY * 20 + line + BODY * 20).encode())
