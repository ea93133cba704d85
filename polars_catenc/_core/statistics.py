"""Sums per raw value of a key. Values are only appended, so a value code never changes."""

from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_catenc._core import limits, thresholds
from polars_catenc._core.keys import Key, KeyType, Level, describe_type_mismatch
from polars_catenc.errors import SchemaError, UnsupportedError

type Array = NDArray[Any]
type Row = tuple[Level | None, ...]

# Reserved value codes: an unseen value, null, and an unseen combined key that has a null part.
UNSEEN_CODE, NULL_CODE, PARTIAL_NULL_CODE, FIRST_VALUE_CODE = range(4)


@dataclass(frozen=True, eq=False)
class KeyStatistics:
    key: Key
    types: tuple[KeyType, ...]
    values: pl.DataFrame  # a column for each part of the key; row i has code FIRST_VALUE_CODE + i
    sums: dict[str, Array]  # by value code: "rows", and the target's sums if an encoding needs them
    # The levels of each Enum part. They set the order of a new level mapping, and are not saved.
    enums: dict[int, pl.Series] = field(default_factory=dict)
    # For a key of items, each of the target's sums over rows. `sums` counts a row once for each item.
    row_totals: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_level_count(self.key, self.values.height)

    @property
    def code_count(self) -> int:
        return FIRST_VALUE_CODE + self.values.height

    @property
    def row_counts(self) -> Array:
        return self.sums["rows"]

    @property
    def baseline_row_counts(self) -> Array:
        """The row counts of the first fit, before any update."""
        return self.sums.get("baseline", self.row_counts)

    def get_total(self, name: str) -> float:
        """The sum `name` over all rows."""
        return self.row_totals[name] if name in self.row_totals else self.sums[name].sum()

    def build_value_frame(self, rows: list[Row]) -> pl.DataFrame:
        return pl.DataFrame(rows, schema=self.values.schema, orient="row")

    def gather_values(self, value_codes: Array) -> pl.DataFrame:
        """The raw values of `value_codes`, with nulls for the reserved codes."""
        row_indices = pl.Series(value_codes.astype(np.int64) - FIRST_VALUE_CODE)
        return self.values[row_indices.cast(pl.UInt32, strict=False)]  # a negative index becomes null

    def find_codes(self, values: pl.DataFrame) -> Array:
        """The value code of each row of `values`, or UNSEEN_CODE."""
        if max(values.height, self.values.height) <= thresholds.MAX_LOOPED_VALUES:
            code_by_row = dict(zip(self.values.rows(), count(FIRST_VALUE_CODE), strict=False))
            return np.array([code_by_row.get(row, UNSEEN_CODE) for row in values.rows()], dtype=np.int32)
        indexed = self.values.with_row_index("code", FIRST_VALUE_CODE)
        joined = values.join(indexed, on=values.columns, how="left", nulls_equal=True, maintain_order="left")
        return joined["code"].fill_null(UNSEEN_CODE).to_numpy().astype(np.int32)

    def add_values(self, values: pl.DataFrame) -> Self:
        """A copy in which each of `values` has a value code. New values have zero sums."""
        is_new = self.find_codes(values) == UNSEEN_CODE
        if not is_new.any():
            return self
        return self._append_values(values.filter(is_new).unique(maintain_order=True))

    def _append_values(self, new_values: pl.DataFrame) -> Self:
        sums = {name: np.pad(column, (0, new_values.height)) for name, column in self.sums.items()}
        return replace(self, values=pl.concat([self.values, new_values], rechunk=True), sums=sums)

    def add_batch(self, batch: KeyStatistics) -> tuple[Self, Array]:
        """A copy that includes the values and sums of `batch`, and its code for each value of `batch`."""
        types = tuple(map(_unify_key_types, self.key.columns, self.types, batch.types, strict=True))
        schema = pl.Schema(zip(self.values.columns, (key_type.dtype for key_type in types), strict=True))
        batch_values = batch.values.cast(schema)
        extended = replace(self, types=types, values=self.values.cast(schema), enums={})
        batch_codes = extended.find_codes(batch_values).astype(np.uint32)
        is_new = batch_codes == UNSEEN_CODE
        extended = extended._append_values(batch_values.filter(is_new))
        batch_codes[is_new] = np.arange(self.code_count, extended.code_count)
        value_codes = np.concatenate([np.arange(FIRST_VALUE_CODE), batch_codes])
        sums = {name: column.copy() for name, column in extended.sums.items()}
        sums["baseline"] = extended.baseline_row_counts
        for name, column in batch.sums.items():
            sums[name][value_codes] += column
        row_totals = {name: total + batch.row_totals[name] for name, total in self.row_totals.items()}
        return replace(extended, sums=sums, row_totals=row_totals), batch_codes

    def sort_codes(self, value_codes: Array) -> Array:
        """`value_codes` in level order: by each key column, with an Enum in its declared order."""
        sort_keys = []
        for index, part in enumerate(self.gather_values(value_codes)):
            if index in self.enums:
                sort_keys.append(_find_category_indices(part, self.enums[index]))
            sort_keys.append(part)
        frame = pl.DataFrame({str(index): sort_key for index, sort_key in enumerate(sort_keys)})
        order = frame.select(pl.arg_sort_by(frame.columns, nulls_last=True)).to_series()
        sorted_codes: Array = value_codes[order.to_numpy()]
        return sorted_codes


def _unify_key_types(column: str, fitted_type: KeyType, batch_type: KeyType) -> KeyType:
    """The key type of `column` after an update. Only an integer can widen."""
    is_compatible = batch_type.is_integer if fitted_type.is_integer else fitted_type.accepts_type(batch_type)
    if not is_compatible and batch_type is not KeyType.ANY:
        prefix, suffix = describe_type_mismatch(column, fitted_type)
        raise SchemaError(f"{prefix}{batch_type} values{suffix}.")
    if fitted_type is KeyType.INTEGER and batch_type is KeyType.WIDE_INTEGER:
        return batch_type
    return fitted_type


def _find_category_indices(values: pl.Series, categories: pl.Series) -> pl.Series:
    indices = range(len(categories))
    return values.replace_strict(categories.cast(values.dtype), indices, default=None, return_dtype=pl.Int64)


def check_level_count(key: Key, level_count: int) -> None:
    if level_count > limits.MAX_LEVELS:
        raise UnsupportedError(
            f"The {key} has at least {level_count:,} levels, past the limit of {limits.MAX_LEVELS:,}. "
            "It is probably a row id: leave it out."
        )
