"""Encodings computed from a value's text, which also apply to unseen values."""

from functools import partial
from typing import Any, Literal, Self
from weakref import WeakKeyDictionary

import polars as pl
from pydantic import Field, model_validator

from polars_catenc._core.formula import Value, fill_null, to_indicator, where
from polars_catenc._core.keys import KeyView, Level, format_level, resolve_level
from polars_catenc._core.levels import LevelList, LevelMapping
from polars_catenc._core.normalization import normalize_text
from polars_catenc._core.statistics import FIRST_VALUE_CODE
from polars_catenc.encodings.arguments import DTYPES, INDEX_DTYPE, INDICATOR_DTYPE
from polars_catenc.encodings.base import Output, Rule


class Flag(Rule):
    """A 0/1 flag: whether the value's text contains a substring, or the value is in a list.

    The condition also applies to unseen values. Null gets 0.

    Args:
        contains: The substring to find, which is not a regular expression. Exactly one of `contains` and
            `among` is required.
        among: The values that get 1.

    Examples:
        >>> data = pl.DataFrame({"engine": ["dohc", "rotor", "ohcv"]})
        >>> recipe = catenc.Recipe(catenc.Flag("engine", contains="ohc"))
        >>> recipe.fit(data).transform(data).to_dict(as_series=False)
        {'engine_flag': [1, 0, 1]}
    """

    output_dtype = INDICATOR_DTYPE
    contains: str | None = Field(default=None, min_length=1)
    among: LevelList | None = None

    @model_validator(mode="after")
    def _check_condition(self) -> Self:
        if (self.contains is None) == (self.among is None):
            raise ValueError("give either contains= or among=")
        if any(isinstance(level, tuple) for level in self.among or ()):
            raise ValueError("among= is a flat list of levels")
        return self

    def apply_rule(self, key: KeyView, level_mapping: LevelMapping) -> dict[str, Value]:
        if self.contains is not None:
            # The delimiters preserve a space at either end: " inc" must not match "zinc".
            substring = normalize_text(f"|{self.contains}|")[1:-1] if self.normalize else self.contains
            return {"value": where(key.contains(substring), 1, 0)}
        statistics = level_mapping.statistics
        among: Any = self.among
        levels = [resolve_level(level, statistics.types[0], statistics.key, "among=") for level in among]
        return {"value": where(key.is_in(levels), 1, 0)}


class Hash(Rule):
    """Hash encoding: the bucket `int(md5(text).hexdigest()[-8:], 16) % buckets`, the same in every engine.

    The bucket depends only on the value's text, so an unseen value has one too.

    Args:
        buckets: The number of buckets.
        output: "one_hot" gives a 0/1 column for each bucket, with zeros for null. "index" gives one
            column with the bucket's index, or -1 for null.

    Examples:
        >>> data = pl.DataFrame({"wood": ["oak", "elm", None]})
        >>> recipe = catenc.Recipe(catenc.Hash("wood", buckets=100, output="index"))
        >>> recipe.fit(data).transform(data).to_dict(as_series=False)
        {'wood_hash': [92, 62, -1]}
    """

    buckets: int = Field(default=8, ge=1, lt=2**31, kw_only=False)
    output: Literal["one_hot", "index"] = "one_hot"

    @model_validator(mode="after")
    def _check_dtype_range(self) -> Self:
        bounds = pl.Series([-1, self.buckets - 1])
        if self.is_categorical and self.dtype and bounds.cast(DTYPES[self.dtype], strict=False).has_nulls():
            raise ValueError(f"dtype={self.dtype} cannot hold -1 to {self.buckets - 1}")
        return self

    @property
    def is_categorical(self) -> bool:
        return self.output == "index"

    @property
    def default_dtype(self) -> pl.DataType:
        return INDEX_DTYPE if self.is_categorical else INDICATOR_DTYPE

    def count_outputs(self, level_mapping: LevelMapping) -> int:
        return 1 if self.is_categorical else self.buckets

    def build_outputs(self, level_mapping: LevelMapping) -> list[Output]:
        if self.is_categorical:
            return [Output("", ("bucket",))]
        return [
            Output(str(index), ("bucket",), partial(_indicate_bucket, index=index))
            for index in range(self.buckets)
        ]

    def apply_rule(self, key: KeyView, level_mapping: LevelMapping) -> dict[str, Value]:
        return {"bucket": fill_null(key.compute_hash(8) % self.buckets, -1)}


def _indicate_bucket(bucket: Value, index: int) -> Value:
    return to_indicator(bucket == index)


class Similarity(Rule):
    """Similarity encoding: the Jaccard similarity of character trigrams to each of the most frequent levels.

    A trigram is a substring of three characters, and a shorter text counts as one trigram. The comparison is
    case-sensitive. An unseen value is compared like any other, and null gets zeros.

    Args:
        prototypes: The number of levels to compare with. Each gives a column.

    Examples:
        >>> train = pl.DataFrame({"city": ["london", "london", "paris"]})
        >>> fit = catenc.Recipe(catenc.Similarity("city", prototypes=1)).fit(train)
        >>> fit.transform_row({"city": "londonn"})
        {'city_similarity_london': 0.8}
    """

    has_level_dependent_columns = True
    is_expensive = True
    prototypes: int = Field(default=10, ge=1, kw_only=False)

    def count_outputs(self, level_mapping: LevelMapping) -> int:
        return min(self.prototypes, level_mapping.level_count)

    def estimate_level_cost(self, level_mapping: LevelMapping) -> int:
        return self.count_outputs(level_mapping)

    def build_outputs(self, level_mapping: LevelMapping) -> list[Output]:
        level_indices = _get_prototypes(level_mapping, self.prototypes)
        return [Output(level_mapping.get_label(index), (f"like_{index}",)) for index in level_indices]

    def apply_rule(self, key: KeyView, level_mapping: LevelMapping) -> dict[str, Value]:
        prototypes = _get_prototypes(level_mapping, self.prototypes)
        return {f"like_{index}": _compute_jaccard(key, prototype) for index, prototype in prototypes.items()}


_PROTOTYPE_CACHE: WeakKeyDictionary[LevelMapping, dict[int, dict[int, Level]]] = WeakKeyDictionary()


def _get_prototypes(level_mapping: LevelMapping, count: int) -> dict[int, Level]:
    """Return the `count` most frequent levels by index. Cached: `transform_row` applies a rule per row."""
    by_count = _PROTOTYPE_CACHE.setdefault(level_mapping, {})
    if count not in by_count:
        values = level_mapping.statistics.values.to_series()
        by_count[count] = {
            index: values[int(level_mapping.level_codes[index]) - FIRST_VALUE_CODE]
            for index in level_mapping.find_most_frequent(count)
        }
    return by_count[count]


def _compute_jaccard(key: KeyView, prototype: Level) -> Value:
    text = format_level(prototype)
    trigrams = sorted({text[start : start + 3] for start in range(len(text) - 2)})
    if not trigrams:
        return where(key.is_in([prototype]), 1.0, 0.0)
    intersection_size = _sum_pairwise([where(key.contains(trigram), 1.0, 0.0) for trigram in trigrams])
    union_size = key.count_trigrams() + len(trigrams) - intersection_size
    return fill_null(intersection_size / union_size, 0.0)


def _sum_pairwise(terms: list[Value]) -> Value:
    """Sum as a balanced tree, since a linear chain for a long level exceeds the engines' nesting limits."""
    if len(terms) <= 8:
        return sum(terms[1:], terms[0])
    middle = len(terms) // 2
    return _sum_pairwise(terms[:middle]) + _sum_pairwise(terms[middle:])
