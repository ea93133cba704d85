"""Unseen values that `normalize=True` would map to a known level."""

from functools import cached_property

import numpy as np
import polars as pl

from polars_catenc._core.normalization import normalize_series
from polars_catenc._core.statistics import FIRST_VALUE_CODE, Array
from polars_catenc._kernels.index import KeyIndex
from polars_catenc._model.display import format_percentage

MAX_RESPELLED_FRACTION = 0.01


class SpellingIndex:
    """The normalized forms of a key's known values. Frames have one column for each part of the key."""

    def __init__(self, known_values: pl.DataFrame) -> None:
        self._known_values = known_values

    @cached_property
    def _index(self) -> KeyIndex:
        non_null = self._known_values.filter(pl.any_horizontal(pl.all().is_not_null()))
        return KeyIndex(normalize_strings(non_null).unique())

    def find_matches(self, normalized: pl.DataFrame) -> Array:
        """Return a mask of the rows of `normalized` that equal the normalized form of a known value."""
        if normalized.is_empty() or pl.String not in self._known_values.dtypes:
            return np.zeros(normalized.height, dtype=bool)
        return self._index.find_codes(normalized.get_columns()) >= FIRST_VALUE_CODE


def normalize_strings(values: pl.DataFrame) -> pl.DataFrame:
    return values.with_columns(
        normalize_series(column) for column in values if column.dtype in (pl.String, pl.Categorical, pl.Enum)
    )


def describe_respelled(fraction: float) -> str:
    return (
        f"{format_percentage(fraction)} of rows differ from a known level only in letter case, "
        "whitespace or Unicode form, which a fit with normalize = true would match"
    )
