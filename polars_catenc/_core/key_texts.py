"""The operations of rules on Python strings, which need no Polars query."""

import hashlib
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from polars_catenc._core.keys import KeyType, Level, convert_level, format_level
from polars_catenc._core.statistics import Array


def hash_text(text: str, digits: int) -> int:
    """The last `digits` hex digits of the MD5 of `text`, as an integer."""
    return int.from_bytes(hashlib.md5(text.encode(), usedforsecurity=False).digest()) & (
        (1 << 4 * digits) - 1
    )


def count_text_trigrams(text: str) -> int:
    """The number of distinct trigrams in `text`, or 1 if it has fewer than three characters."""
    return max(len({text[start : start + 3] for start in range(len(text) - 2)}), 1)


class KeyList:
    """The `KeyView` of a short column. Results are arrays: null is NaN in a number, false in a condition."""

    def __init__(self, levels: Sequence[Level | None], key_type: KeyType) -> None:
        self.levels, self.key_type = levels, key_type
        self.texts: Sequence[Any] = (
            levels
            if key_type is KeyType.TEXT
            else [None if level is None else format_level(level) for level in levels]
        )

    @property
    def value(self) -> pl.Series:
        return pl.Series("", self.levels, self.key_type.dtype)

    def contains(self, text: str) -> Array:
        return np.array([value is not None and text in value for value in self.texts], dtype=bool)

    def is_in(self, levels: list[Level]) -> Array:
        members = {convert_level(level, self.key_type) for level in levels} - {None}
        return np.array([level in members for level in self.levels], dtype=bool)

    def compute_hash(self, digits: int, prefix: str = "") -> Array:
        return np.array(
            [math.nan if text is None else hash_text(prefix + text, digits) for text in self.texts], float
        )

    def count_trigrams(self) -> Array:
        return self._trigram_counts

    @cached_property
    def _trigram_counts(self) -> Array:
        return np.array(
            [math.nan if text is None else count_text_trigrams(text) for text in self.texts], float
        )
