"""Holdouts, which select the rows whose targets a training row may use, and their hash functions."""

import re
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import ClassVar, Protocol, Self, cast

import polars as pl
from pydantic import Field, field_validator, model_validator

from polars_catenc._core import limits
from polars_catenc._core.formula import Value
from polars_catenc._core.options import Options, Seed
from polars_catenc.errors import SchemaError

MICROSECONDS = {"us": 1, "ms": 10**3, "s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6, "d": 86400 * 10**6}
MICROSECONDS["w"] = 7 * MICROSECONDS["d"]
_DURATION = re.compile(r"([0-9]{1,15})(us|ms|s|m|h|d|w)")


class HashableKey(Protocol):
    """The part of `KeyView` that a holdout uses."""

    def compute_hash(self, digits: int, prefix: str = "") -> Value: ...


class Folds(Options):
    """Split the training rows into folds, and encode each row with the statistics of the other folds.

    Pass it as the `holdout` of a `Recipe`, whose default is `Folds()`. It applies to the supervised encodings
    in `Recipe.fit_transform`, so that no feature depends on the target of its own row. A row without a
    target is encoded with all folds, as a new row is.

    Args:
        n: The number of folds, from 2 to 1,000.
        key: A column, or a list of columns, whose hash assigns each row to a fold. Rows with equal keys
            share a fold, and Polars and every SQL engine choose the same one. Set it when several rows
            describe one entity, such as a customer. A single key column must not contain nulls. By default
            the fold is a hash of the row index, so it depends on the order of the rows.
        seed: The seed of the hash. Another seed gives another assignment of rows to folds.
        column: A column that already holds the fold of each row, with one distinct value for each fold and
            no nulls. It cannot be combined with `n`, `key` or `seed`.

    Raises:
        RecipeError: If an option is unknown or invalid.

    Examples:
        The rows of fold 0 get the mean price of fold 1, and the rows of fold 1 get that of fold 0:

        >>> train = pl.DataFrame({"wood": "oak", "price": [1, 3, 5, 7], "fold": [0, 0, 1, 1]})
        >>> recipe = catenc.Recipe(catenc.Target("wood"), target="price", holdout=catenc.Folds(column="fold"))
        >>> fit, features = recipe.fit_transform(train)
        >>> features["wood_target"].to_list()
        [6.0, 6.0, 2.0, 2.0]

        With `key`, a row never learns from another row of the same customer:

        >>> train = train.with_columns(customer=pl.Series(["ann", "bob", "ann", "bob"]))
        >>> fit, features = recipe.with_options(holdout=catenc.Folds(key="customer")).fit_transform(train)
        >>> features["wood_target"].to_list()
        [5.0, 3.0, 5.0, 3.0]
    """

    method: ClassVar[str] = "folds"
    n: int = Field(default=5, ge=2, le=limits.MAX_HASHED_FOLDS, kw_only=False)
    key: str | Sequence[str] | None = Field(default=None, kw_only=False)
    seed: Seed = Field(default=0, kw_only=False)
    column: str | None = None

    @field_validator("key")
    @classmethod
    def _validate_key(cls, key: str | Sequence[str] | None) -> str | tuple[str, ...] | None:
        if key is None or isinstance(key, str):
            return key
        if not key or len(set(key)) < len(key):
            raise ValueError("list at least one column, each once")
        return key[0] if len(key) == 1 else tuple(key)

    @model_validator(mode="after")
    def _check_exclusive_options(self) -> Self:
        if self.column is not None and self.get_explicit_options().keys() != {"column"}:
            raise ValueError("column= already holds the folds, so leave out n=, key= and seed=")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the holdout reads."""
        columns = self.key if self.column is None else self.column
        return (columns,) if isinstance(columns, str) else tuple(columns or ())

    def hash_key(self, key: HashableKey) -> Value:
        """Return the fold id of `key`."""
        return key.compute_hash(8, f"{self.seed}:") % self.n


class Past(Options):
    """Encode each training row with the statistics of earlier rows only.

    Pass it as the `holdout` of a `Recipe` when the model will predict the future. A row learns from the rows
    whose time is strictly before its own time minus `gap`, so rows with equal times do not learn from each
    other. The rows may be in any order.

    It applies to the supervised encodings, and also to `Count` and `Frequency`. If a row has no earlier row
    at all, its counts are 0 and its other features are null.

    Args:
        time: The column that holds the time of each row. It must be numeric, a Date or a Datetime, and must
            not contain nulls.
        gap: How long after a row's time its target becomes known. For a numeric column, give a number. For a
            Date or a Datetime, give a `timedelta` or a string such as "30d" or "1d12h", with the units w, d,
            h, m, s, ms and us. By default there is no gap.

    Raises:
        RecipeError: If an option is unknown or invalid.

    Examples:
        Each row gets the mean price of the earlier days:

        >>> train = pl.DataFrame({"wood": "oak", "price": [1, 3, 5], "day": [1, 2, 3]})
        >>> recipe = catenc.Recipe(catenc.Target("wood"), target="price", holdout=catenc.Past("day"))
        >>> fit, features = recipe.fit_transform(train)
        >>> features["wood_target"].to_list()
        [None, 1.0, 2.0]

        With a gap of 1, day 3 learns only from the days before day 2:

        >>> fit, features = recipe.with_options(holdout=catenc.Past("day", gap=1)).fit_transform(train)
        >>> features["wood_target"].to_list()
        [None, None, 1.0]
    """

    method: ClassVar[str] = "past"
    time: str = Field(kw_only=False)
    gap: str | int | float | timedelta | None = Field(default=None, kw_only=False)

    @field_validator("gap")
    @classmethod
    def _validate_gap(cls, gap: str | float | timedelta | None) -> str | float | None:
        if isinstance(gap, int | float) and gap < 0:
            raise ValueError("a gap is zero or more, since a negative one would show a row its own target")
        return None if gap is None else validate_duration(gap)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the holdout reads."""
        return (self.time,)

    @property
    def numeric_gap(self) -> float:
        """The gap in the unit of a numeric time column, or in microseconds if it is a duration."""
        return parse_duration(self.gap or 0)


class WeightedPast(Past):
    """`Past`, with a weight for each earlier row that depends on its age.

    The cutoff of the row that is encoded is its time minus `gap`. An age is measured from that cutoff.
    """

    span: str | int | float
    option_name: ClassVar[str]

    @property
    def numeric_span(self) -> float:
        """The span in the unit of a numeric time column, or in microseconds if it is a duration."""
        return parse_duration(self.span)

    @property
    def is_temporal(self) -> bool:
        return isinstance(self.span, str)


class WindowedPast(WeightedPast):
    """A row at time `u` has the weight 1 where `cutoff - span <= u < cutoff`."""

    option_name = "window"


class DecayedPast(WeightedPast):
    """A row at time `u < cutoff` has the weight `2 ** (-(cutoff - u) / span)`."""

    option_name = "half_life"


def validate_duration(duration: object) -> str | int | float:
    """Return a non-negative number or a fixed duration, with a timedelta as a string."""
    if isinstance(duration, timedelta):
        microseconds = duration // timedelta(microseconds=1)
        unit = next(
            unit for unit in ("d", "h", "m", "s", "ms", "us") if not microseconds % MICROSECONDS[unit]
        )
        duration = f"{microseconds // MICROSECONDS[unit]}{unit}"
    if isinstance(duration, str) and duration and not _DURATION.sub("", duration):
        is_valid = parse_duration(duration) <= 2**60
    else:
        is_valid = type(duration) in (int, float) and 0 <= duration <= 2**60  # type: ignore[operator]
    if not is_valid:
        raise ValueError(
            'write a number, or a fixed duration in w, d, h, m, s, ms or us, such as "30d" or "1d12h"'
        )
    return cast("str | int | float", duration)


def parse_duration(duration: str | float | timedelta) -> float:
    """Return a duration such as "1d12h" in microseconds, and a number unchanged."""
    if isinstance(duration, timedelta):
        return duration // timedelta(microseconds=1)
    if not isinstance(duration, str):
        return duration
    return sum(int(count) * MICROSECONDS[unit] for count, unit in _DURATION.findall(duration))


class Shuffle(Options):
    """The holdout of `CatBoost`: the preceding rows in a seeded order, with the mean of all rows."""

    key: str | None
    seed: int

    @property
    def columns(self) -> tuple[str, ...]:
        return () if self.key is None else (self.key,)

    def hash_key(self, key: HashableKey) -> Value:
        """Return the sort key of `key`."""
        return key.compute_hash(15, f"{self.seed}:")


class OtherRows(Options):
    """The holdout of `LeaveOneOut`: every other row, with the mean of all rows."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ()


Holdout = Folds | Past | Shuffle | OtherRows
# Joins the parts of a fold key of several columns. Equal joined strings only share a fold, which is harmless.
FOLD_KEY_SEPARATOR = "|"
HOLDOUTS: dict[str, type[Options]] = {"folds": Folds, "past": Past}


def hash_position(
    row_index: Value, seed: int, truncate: Callable[[Value], Value], xorshift: Callable[[Value], Value]
) -> Value:
    """Return a bijective 32-bit hash of a row index. Saved results depend on it, so it must not change.

    The engine supplies `truncate`, which keeps the low 32 bits, and `xorshift`, which is `(x >> 16) ^ x`.
    """
    mixed = truncate(row_index + (seed + 1) * 0x9E3779B1 % 2**32)
    for _ in range(2):
        mixed = truncate(xorshift(mixed) * 0x45D9F3B)
    return xorshift(mixed)


def format_holdout_null_message(holdout: Holdout) -> str:
    column = holdout.columns[0]
    return f"Column {column!r} holds a null, so the holdout cannot place that row. Fill it or drop the row"


OUT_OF_FOLD_DESCRIPTION = "the rows outside one fold"


def validate_time_dtype(past: Past, dtype: pl.DataType) -> None:
    """Raise unless a time column of type `dtype` can be used with the gap of `past`."""
    is_temporal = dtype in (pl.Date, pl.Datetime)
    is_gap_compatible = not past.numeric_gap or is_temporal == isinstance(past.gap, str)
    if not (is_temporal or dtype.is_numeric()) or not is_gap_compatible:
        raise SchemaError(
            f"Past(time={past.time!r}, gap={past.gap!r}) cannot use a column of type {dtype}. "
            'It takes dates or timestamps with a gap such as "30d", or numbers with a numeric gap.'
        )
    if isinstance(past, WeightedPast) and past.is_temporal != is_temporal:
        expected = 'a duration such as "7d"' if is_temporal else "a number"
        raise SchemaError(
            f"{past.option_name}={past.span!r} does not suit the time column {past.time!r} of type {dtype}. "
            f"Give {expected}."
        )
