"""Parsers from strings to typed values, and the selection of one that accepts a whole column."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Literal

import polars as pl

from polars_catenc._core.key_expressions import select_column

_SAMPLE_ROW_COUNT = 1000
_ISO_DATE = r"^\d{4}-\d\d-\d\d"
_FLOAT64 = pl.Float64()
_MAX_FLOAT_DIGITS = 17
# Anchored at the first significant digit: unanchored, the regex is eight times slower.
_TOO_MANY_DIGITS = rf"^(.*[^0-9.,])?[0.,]*[1-9]([.,]?[0-9]){{{_MAX_FLOAT_DIGITS - 1},}}[.,]?[1-9]"


@dataclass(frozen=True)
class Parser:
    dtype: pl.DataType
    parse: Callable[[pl.Expr], pl.Expr]
    """Returns null for a string that it does not accept."""
    required_pattern: str | None = None
    """A regex that at least one value must match, because the other values are ambiguous."""
    decimal_mark: str | None = None
    accepts: Callable[[pl.Expr], pl.Expr] | None = None
    """True where `parse` is not null, if that is faster to compute than `parse`."""
    convert: Callable[[pl.Expr], pl.Expr] | None = None
    """Equal to `parse` for a column without invalid values, and faster."""

    def is_invalid(self, text: pl.Expr) -> pl.Expr:
        """True where `text` is neither null nor empty, and cannot be parsed."""
        is_rejected = self.parse(text).is_null() if self.accepts is None else ~self.accepts(text)
        return (is_rejected & (text != "")).fill_null(False)


def _parse_integer(text: pl.Expr, dtype: type[pl.DataType] = pl.Int64) -> pl.Expr:
    number = text.cast(dtype, strict=False)
    return pl.when(number.cast(pl.String) == text).then(number)


def _parse_boolean(text: pl.Expr) -> pl.Expr:
    return pl.when(text == "true").then(True).when(text == "false").then(False)


def _parse_date(text: pl.Expr) -> pl.Expr:
    return pl.when(text.str.contains(_ISO_DATE)).then(text.str.to_date("%F", strict=False))


def build_whole_number_parser(decimal_marks: str, dtype: type[pl.DataType] = pl.Int64) -> Parser:
    """Accepts 7, and also 7.0, as pandas writes an integer column that has nulls."""
    zero_fraction = rf"[{decimal_marks}]0{{1,2}}$"
    return Parser(
        dtype(), lambda text: _parse_integer(text.str.strip_chars(" ").str.replace(zero_fraction, ""), dtype)
    )


def _build_timestamp_parser(time_unit: Literal["us", "ns"], has_offset: bool) -> Parser:
    formats = ["%FT%T%.f%#z", "%FT%R%#z"] if has_offset else ["%FT%T%.f", "%FT%R", "%F"]

    def parse_timestamp(text: pl.Expr) -> pl.Expr:
        is_valid = text.str.contains(_ISO_DATE)
        if time_unit == "us":  # Nanosecond digits would be truncated.
            is_valid &= ~text.str.contains(r"\.\d{6}0*[1-9]")
        normalized = text.str.replace(r"^(.{10}) ", "${1}T").str.replace(r"(Z| UTC)$", "+00:00")
        to_datetime = pl.when(is_valid).then(normalized).str.to_datetime
        return pl.coalesce(to_datetime(format, time_unit=time_unit, strict=False) for format in formats)

    return Parser(pl.Datetime(time_unit, "UTC" if has_offset else None), parse_timestamp)


INTEGER = Parser(pl.Int64(), _parse_integer, convert=lambda text: text.cast(pl.Int64, strict=False))
"""Accepts only strings that round-trip: not 007, +7 or 7.0."""
PADDED_INTEGER = Parser(pl.Int64(), lambda text: _parse_integer(text.str.strip_chars(" ")))
WHOLE_NUMBER = build_whole_number_parser(".,")
WIDE_WHOLE_NUMBER = build_whole_number_parser(".,", pl.Int128)
HEX_BYTES = Parser(pl.Binary(), lambda text: text.str.strip_prefix("\\x").str.decode("hex", strict=False))
BOOLEAN = Parser(pl.Boolean(), _parse_boolean)
CASE_INSENSITIVE_BOOLEAN = Parser(pl.Boolean(), lambda text: _parse_boolean(text.str.to_lowercase()))
DATE = Parser(pl.Date(), _parse_date)
MICROSECOND_TIMESTAMPS = [_build_timestamp_parser("us", has_offset) for has_offset in (False, True)]
NANOSECOND_TIMESTAMPS = [_build_timestamp_parser("ns", has_offset) for has_offset in (False, True)]
TIMESTAMPS = MICROSECOND_TIMESTAMPS + NANOSECOND_TIMESTAMPS


def build_number_parser(
    decimal_mark: str, thousands_mark: str | None, *, lossless: bool, dtype: pl.DataType = _FLOAT64
) -> Parser:
    """With `lossless`, rejects strings that a float would alter: codes such as 007 or 12E3, and long ids."""
    point = re.escape(decimal_mark)
    group_separator = r"[ \u00a0\u202f]" if thousands_mark == " " else re.escape(thousands_mark or "")
    integer_part = r"0|[1-9][0-9]{0,14}" if lossless else r"[0-9]+"
    if thousands_mark:
        integer_part += rf"|[1-9][0-9]{{0,2}}({group_separator}[0-9]{{3}}){{1,4}}"
    if lossless:
        fraction = rf"{point}[0-9]+([eE][-+]?[0-9]{{1,2}})?|[eE][-+][0-9]{{1,2}}"
        pattern = rf"^ *(-?(({integer_part})({fraction})?|inf)|NaN|nan) *$"
    else:
        mantissa = rf"({integer_part})({point}[0-9]*)?|{point}[0-9]+"
        pattern = rf"^\s*[-+]?(({mantissa})([eE][-+]?[0-9]+)?|(?i:nan|inf|infinity))\s*$"

    def normalize_number(text: pl.Expr) -> pl.Expr:
        normalized = text.str.strip_chars(" " if lossless else None)
        if thousands_mark:
            normalized = normalized.str.replace_all(group_separator, "")
        return normalized if decimal_mark == "." else normalized.str.replace(decimal_mark, ".", literal=True)

    def convert_number(text: pl.Expr) -> pl.Expr:
        return normalize_number(text).cast(dtype, strict=False)

    def accepts_number(text: pl.Expr) -> pl.Expr:
        is_valid = text.str.contains(pattern)
        if lossless:
            long_text = pl.when(text.str.len_bytes() > _MAX_FLOAT_DIGITS).then(text)
            is_valid &= ~long_text.str.contains(_TOO_MANY_DIGITS).fill_null(False)
        if isinstance(dtype, pl.Decimal):  # The cast would round digits beyond the scale, or overflow.
            is_valid &= ~normalize_number(text).str.contains(rf"\.[0-9]{{{dtype.scale}}}0*[1-9]")
            is_valid &= convert_number(text).is_not_null()
        return is_valid

    return Parser(
        dtype,
        lambda text: pl.when(accepts_number(text)).then(convert_number(text)),
        decimal_mark=decimal_mark,
        accepts=accepts_number,
        convert=convert_number,
    )


def build_level_parser(levels: pl.Series, has_initial_space: bool) -> Parser | None:
    """Maps other spellings to a fit's string levels: 7 to the level 7.0, and TRUE to the level True.

    Returns None unless the levels are all whole numbers, all Booleans, or all prefixed with a space.
    """
    # Release 0.1.0 kept the space after a separator in its levels, unless the header had it too.
    if has_initial_space and len(levels) > levels.null_count() and levels.str.starts_with(" ").all():
        return Parser(pl.String(), lambda text: pl.concat_str(pl.lit(" "), text))
    if not levels.head(100).str.contains(r"(?i)^(-?[0-9]|true|false)").all():
        return None
    strings = levels.drop_nulls().unique().alias("text")
    if strings.is_empty():
        return None
    for parser in (WHOLE_NUMBER, CASE_INSENSITIVE_BOOLEAN):
        values = strings.to_frame().select(parser.parse(pl.col("text"))).to_series()
        if not values.has_nulls() and values.is_unique().all():
            return Parser(pl.String(), partial(_map_to_levels, parser, values, strings))
    return None


def _map_to_levels(parser: Parser, values: pl.Series, levels: pl.Series, text: pl.Expr) -> pl.Expr:
    return parser.parse(text).replace_strict(values, levels, default=None).fill_null(text)


def select_parsers(rows: pl.LazyFrame, candidates: Mapping[str, Sequence[Parser]]) -> dict[str, Parser]:
    """Returns, by column, the first candidate that accepts every value. Omits a column that has none."""
    sample = rows.head(_SAMPLE_ROW_COUNT).collect().lazy()
    pairs = [(name, parser) for name, parsers in candidates.items() for parser in parsers]
    # The sample eliminates most candidates cheaply. Each pass then tests one per column on all rows.
    remaining = _filter_accepting(sample, pairs, check_required_pattern=False)
    selected: dict[str, Parser] = {}
    while remaining:
        first_by_column = list(dict(reversed(remaining)).items())
        selected.update(_filter_accepting(rows, first_by_column))
        remaining = [pair for pair in remaining if pair[0] not in selected and pair not in first_by_column]
    return selected


def _filter_accepting(
    rows: pl.LazyFrame, pairs: Sequence[tuple[str, Parser]], check_required_pattern: bool = True
) -> list[tuple[str, Parser]]:
    """Keeps the (column name, parser) pairs whose parser accepts the column, in one pass over `rows`."""
    if not pairs:
        return []
    checks: list[pl.Expr] = []
    for index, (name, parser) in enumerate(pairs):
        text = select_column(name)
        is_accepted = ~parser.is_invalid(text).any()
        if check_required_pattern and parser.required_pattern:
            is_accepted &= text.str.contains(parser.required_pattern).any()
        checks.append(is_accepted.alias(str(index)))
    return list(compress(pairs, rows.select(checks).collect().row(0)))
