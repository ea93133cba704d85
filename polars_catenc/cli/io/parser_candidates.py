"""Lists the parsers to try on a string column, in order of preference, given the column's role."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from polars_catenc.cli.io import parsers
from polars_catenc.cli.io.parsers import BOOLEAN, CASE_INSENSITIVE_BOOLEAN, INTEGER, PADDED_INTEGER, Parser
from polars_catenc.csv_options import CsvOptions

_FLOAT64 = pl.Float64()
# Matches a number in which the mark `{0}` cannot be a thousands separator.
_UNAMBIGUOUS_DECIMAL = (
    r"(^|[^0-9])0[{0}]|[0-9]{{4}}[{0}]|[{0}]([0-9]{{1,2}}|[0-9]{{4,}})([^0-9]|$)|[{0}][0-9]+[eE]"
)


@dataclass(frozen=True)
class ColumnRoles:
    """How a recipe or a fit uses the columns. A column without a role is passed through."""

    keys: frozenset[str] = frozenset()
    """Columns whose values are compared exactly: encoded columns, fold keys and class labels."""
    target: str | None = None
    """A target without declared classes. It is numeric, unless no value resembles a number."""
    weight: str | None = None
    time: str | None = None
    dtypes: Mapping[str, pl.DataType] = field(default_factory=dict)
    """The dtypes in the fit or recipe: required for keys, and preferred for the other columns."""
    levels: Mapping[str, pl.Series] = field(default_factory=dict)
    """The fit's values of each string key."""
    string_keys: frozenset[str] = frozenset()
    """Keys that the recipe treats as strings, so they are not inferred to be floats or timestamps."""
    own_targets: frozenset[str] = frozenset()
    """The targets of single encodings, which are read as `target` is."""
    binned: frozenset[str] = frozenset()
    """Columns that `cut` bins. They are numeric, and need not have the fit's dtype."""

    @property
    def targets(self) -> frozenset[str]:
        return self.own_targets if self.target is None else self.own_targets | {self.target}

    @property
    def numeric_columns(self) -> frozenset[str]:
        """The columns that are read as numbers or times, whatever their spelling."""
        return self.targets | self.binned | {name for name in (self.weight, self.time) if name is not None}

    def has_dtype(self, name: str) -> bool:
        return self.dtypes.get(name, pl.Null()) != pl.Null


@dataclass(frozen=True)
class ParserCandidates:
    roles: ColumnRoles
    options: CsvOptions
    separator: str

    def list_parsers(self, name: str) -> list[Parser]:
        roles = self.roles
        if name == roles.time:
            return [INTEGER, parsers.DATE, *parsers.TIMESTAMPS, *self._list_number_parsers(lossless=False)]
        if name == roles.weight:
            return [INTEGER, *self._list_number_parsers(lossless=False)]
        if name in roles.binned:
            # 0.1 must be parsed at the fit's own precision to equal an edge.
            dtype = roles.dtypes.get(name, _FLOAT64)
            return [
                INTEGER,
                *self._list_number_parsers(lossless=False, dtype=dtype if dtype.is_float() else _FLOAT64),
            ]
        if name in roles.targets:
            return [INTEGER, *self._list_number_parsers(lossless=False), CASE_INSENSITIVE_BOOLEAN]
        if roles.has_dtype(name):
            return self._list_dtype_parsers(roles.dtypes[name], is_key=name in roles.keys)
        # The pattern "." keeps a column without any value as strings.
        return [
            replace(parser, required_pattern=parser.required_pattern or ".")
            for parser in self._list_inference_parsers(name)
        ]

    def _list_dtype_parsers(self, dtype: pl.DataType, is_key: bool) -> list[Parser]:
        if dtype == pl.Boolean:
            return [CASE_INSENSITIVE_BOOLEAN]
        if dtype == pl.Date:
            return [parsers.DATE]
        if isinstance(dtype, pl.Datetime):
            return parsers.TIMESTAMPS
        if dtype == pl.Binary and is_key:
            return [parsers.HEX_BYTES]
        if not dtype.is_numeric():
            return []
        if is_key:
            return self._list_numeric_key_parsers(dtype)
        integers = [INTEGER, PADDED_INTEGER] if dtype.is_integer() else []
        return integers + self._list_number_parsers(lossless=True)

    def _list_numeric_key_parsers(self, dtype: pl.DataType) -> list[Parser]:
        integers = [INTEGER, parsers.WHOLE_NUMBER, parsers.WIDE_WHOLE_NUMBER]
        if dtype.is_integer():
            return integers
        if dtype.is_decimal():
            return integers + self._list_number_parsers(lossless=False, dtype=pl.Decimal(38, 18))
        # 0.1 must be parsed at the fit's own precision to equal its level.
        floats = self._list_number_parsers(lossless=False, dtype=dtype)
        return [INTEGER, parsers.WHOLE_NUMBER, *floats] if dtype == pl.Float64 else floats

    def _list_inference_parsers(self, name: str) -> list[Parser]:
        """For a column whose dtype is in neither a fit nor the recipe."""
        numbers = self._list_number_parsers(lossless=True)
        if self.separator == ",":  # A quoted "1,2" is then as likely a list as a number.
            numbers = numbers[:1]
        if name not in self.roles.keys:
            return [INTEGER, PADDED_INTEGER, *numbers, CASE_INSENSITIVE_BOOLEAN]
        decimal_marks = "".join(parser.decimal_mark or "" for parser in numbers)
        discrete = [INTEGER, parsers.build_whole_number_parser(decimal_marks), BOOLEAN]
        if name in self.roles.string_keys:
            return discrete
        # Dates without a time stay strings: they have one representation, which sorts correctly.
        timestamps = [replace(parser, required_pattern=":") for parser in parsers.MICROSECOND_TIMESTAMPS]
        return discrete + numbers + timestamps

    def _list_number_parsers(self, *, lossless: bool, dtype: pl.DataType = _FLOAT64) -> list[Parser]:
        thousands = self.options.thousands
        build_parser = partial(
            parsers.build_number_parser, thousands_mark=thousands, lossless=lossless, dtype=dtype
        )
        decimal = self.options.decimal or {".": ",", ",": "."}.get(thousands or "")
        if decimal:
            return [build_parser(decimal)]
        # 1,234 is ambiguous between 1234 and 1.234, and so is 1.234 in a semicolon-separated file.
        point = build_parser(".")
        comma = replace(build_parser(","), required_pattern=_UNAMBIGUOUS_DECIMAL.format(","))
        if self.separator != ";":
            return [point, comma]
        without_mark = replace(
            point, parse=lambda text: point.parse(pl.when(~text.str.contains(r"\.")).then(text)), accepts=None
        )
        return [replace(point, required_pattern=_UNAMBIGUOUS_DECIMAL.format(".")), without_mark, comma]
