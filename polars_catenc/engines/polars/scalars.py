"""Key values as Python scalars: the counterpart of `keys.py` for one row."""

import math
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np
import polars as pl

from polars_catenc._core.bins import describe_non_numeric, find_bin_label
from polars_catenc._core.key_texts import count_text_trigrams, hash_text
from polars_catenc._core.keys import (
    PYTHON_TYPES,
    Key,
    KeyType,
    Level,
    convert_level,
    describe_non_integer,
    describe_non_list,
    describe_precision_loss,
    describe_type_mismatch,
    format_level,
    get_level_type,
    is_object_key,
)
from polars_catenc._core.normalization import normalize_text
from polars_catenc.errors import DataError, SchemaError

# Every value of these Python types is a level of that key type without conversion.
EXACT_TYPES: dict[KeyType, type] = {
    KeyType.TEXT: str,
    KeyType.INTEGER: int,
    KeyType.WIDE_INTEGER: int,
    KeyType.BOOLEAN: bool,
    KeyType.DATE: date,
    KeyType.BINARY: bytes,
}


def convert_value(value: Any, key_type: KeyType, column: str, normalize: bool = False) -> Level | None:
    """`value` as a level of `key_type`, or None for null. Raises where `canonicalize_key` would."""
    is_exact = type(value) is EXACT_TYPES.get(key_type)
    level = value if is_exact else _convert_type(value, key_type, column)
    return normalize_text(level) if normalize and isinstance(level, str) else level


def _convert_type(value: object, key_type: KeyType, column: str) -> Level | None:
    builtin = _to_builtin(value, column)
    if builtin is None:
        return None
    if type(builtin) not in PYTHON_TYPES or not key_type.accepts_type(get_level_type(builtin)):
        prefix, suffix = describe_type_mismatch(column, key_type)
        raise SchemaError(f"{prefix}a value of type {type(value).__name__}{suffix}.")
    level = convert_level(builtin, key_type)
    if level is None and key_type.is_integer:
        raise _build_error(describe_non_integer(column), builtin)
    if level is None or (isinstance(level, float) and not _is_same_number(level, builtin)):
        raise _build_error(describe_precision_loss(column, key_type), builtin)
    return level


def convert_to_bin(value: object, key: Key) -> str | None:
    """The label of the bin of a number, or None for null. Raises where `assign_bins` would."""
    number = _to_builtin(value, key.columns[0])
    if number is None:
        return None
    if type(number) not in (int, float, Decimal):
        prefix, suffix = describe_non_numeric(key)
        raise SchemaError(f"{prefix}{type(value).__name__}{suffix}.")
    return find_bin_label(key, float(number))


def convert_items(value: object, key_type: KeyType, key: Key) -> list[Level] | None:
    """`value` as a list of levels without null items or empty substrings, or None for null."""
    column = key.columns[0]
    if key.separator is not None:
        text = convert_value(value, KeyType.TEXT, column)
        if text is None:
            return None
        items = str(text).split(key.separator)
        return list(filter(None, map(normalize_text, items) if key.normalize else items))
    if isinstance(value, list | tuple | np.ndarray | pl.Series):
        levels = (convert_value(item, key_type, column, key.normalize) for item in value)
        return [level for level in levels if level is not None]
    if _to_builtin(value, column) is None:
        return None
    raise SchemaError(f"{describe_non_list(column)}.")


def _to_builtin(value: Any, column: str) -> Any:
    """Converts NumPy and pandas scalars, and subclasses, to the built-in type. NaN and NaT give None."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    match value:
        case Enum():
            return _to_builtin(value.value, column)
        case bool():
            return value
        case np.bool_():
            return bool(value)
        case np.timedelta64():  # a subclass of np.integer, but not a level
            return None if np.isnat(value) else value
        case int() if value.bit_length() > 128:
            raise DataError(f"Column {column!r} holds an integer of over 128 bits, which cannot be a level.")
        case int() | np.integer():
            return int(value)
        case float() | np.floating():
            return None if math.isnan(value) else float(value)
        case Decimal():
            return None if value.is_nan() else value
        case str():
            return str(value)
        case bytes() | bytearray() | memoryview():
            return bytes(value)
        case np.datetime64():
            if not isinstance(value.item(), int):  # item() is an int for a unit below microseconds
                return value.item()
            truncated = value.astype("datetime64[us]")
            if truncated != value:
                raise _build_error(describe_precision_loss(column, KeyType.TIMESTAMP), value)
            return truncated.item()
        case datetime():
            if getattr(value, "nanosecond", 0):
                raise _build_error(describe_precision_loss(column, KeyType.TIMESTAMP), value)
            return datetime.combine(value.date(), value.timetz())
        case date():
            return date(value.year, value.month, value.day)
    return str(value) if is_object_key(value) else value


def _is_same_number(level: float, value: object) -> bool:
    """A float equals a decimal if its shortest decimal digits do."""
    return (Decimal(repr(level)) if isinstance(value, Decimal) else level) == value


def _build_error(message: tuple[str, str], value: object) -> DataError:
    prefix, suffix = message
    return DataError(f"{prefix}{value}{suffix}.")


@dataclass(frozen=True)
class KeyScalar:
    """The `KeyView` of one level. As on NumPy arrays, null is NaN in a number and false in a condition."""

    value: Level | None
    key_type: KeyType

    def contains(self, text: str) -> bool:
        return self.value is not None and text in format_level(self.value)

    def is_in(self, levels: list[Level]) -> bool:
        return self.value is not None and any(
            convert_level(level, self.key_type) == self.value for level in levels
        )

    def compute_hash(self, digits: int, prefix: str = "") -> float:
        return math.nan if self.value is None else hash_text(prefix + format_level(self.value), digits)

    def count_trigrams(self) -> float:
        return math.nan if self.value is None else count_text_trigrams(format_level(self.value))
