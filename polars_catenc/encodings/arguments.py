"""Validators for the options that every encoding takes: `columns` and `dtype`."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from numbers import Integral, Real

import numpy as np
import polars as pl

from polars_catenc._core import limits

DTYPES: dict[str, pl.DataType] = {
    str(dtype): dtype()
    for dtype in (
        *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
        *(pl.Float32, pl.Float64, pl.Boolean),
    )
}
NUMPY_DTYPES = {
    type(dtype): np.dtype(name.lower().replace("boolean", "bool")) for name, dtype in DTYPES.items()
}
INDICATOR_DTYPE = pl.Int8()
INDEX_DTYPE = pl.Int32()
COUNT_DTYPE = pl.Int64()
FLOAT_DTYPE = pl.Float64()

# Not a `type` statement, so that help() shows the members of the union.
Columns = str | Sequence[str | Sequence[str]] | pl.Expr | None


def validate_columns(columns: object) -> Columns:
    """Return None, a selector, or a tuple of column names and combined keys."""
    if columns is None or isinstance(columns, pl.selectors.Selector):
        return columns
    items = [columns] if isinstance(columns, str) else columns
    if isinstance(items, pl.Expr | set | dict) or not hasattr(items, "__iter__"):
        raise ValueError("give a name, a list of names or a Polars selector")
    keys = tuple(map(_validate_key, items))
    if not keys:
        raise ValueError("no column is selected")
    return keys


def _validate_key(key: object) -> str | tuple[str, ...]:
    names = key if isinstance(key, list | tuple) else [key]
    are_strings = all(isinstance(name, str) for name in names)
    if not are_strings or not 0 < len(set(names)) == len(names) <= limits.MAX_KEY_PARTS:
        raise ValueError(f"each item is a name, or a list of up to {limits.MAX_KEY_PARTS} different names")
    return str(names[0]) if len(names) == 1 else tuple(map(str, names))


def validate_dtype(dtype: object) -> str | None:
    """Return the key in `DTYPES` of a Polars data type, or of its name in any letter case."""
    if dtype is None:
        return None
    for name in DTYPES:
        if name.lower() == str(dtype).lower():
            return name
    raise ValueError(f"choose from {', '.join(DTYPES)}")


def validate_cut(cut: object) -> int | tuple[float, ...] | None:
    """Return a number of bins, or ascending edges."""
    if cut is None:
        return None
    if isinstance(cut, Integral) and not isinstance(cut, bool):
        if not 2 <= int(cut) <= limits.MAX_BINS:
            raise ValueError(f"the number of bins is from 2 to {limits.MAX_BINS:,}")
        return int(cut)
    edges = list(cut) if isinstance(cut, Iterable) and not isinstance(cut, str) else []
    if not 0 < len(edges) < limits.MAX_BINS or not all(isinstance(edge, Real) for edge in edges):
        raise ValueError("give a number of bins, or a list of numeric edges")
    numbers = [float(edge) + 0.0 for edge in edges]
    if not all(map(math.isfinite, numbers)) or any(lower >= upper for lower, upper in pairwise(numbers)):
        raise ValueError("the edges must be finite and ascending; the outer bins are already unbounded")
    return tuple(numbers)
