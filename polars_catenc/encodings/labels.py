"""Encodings with one column that identifies the level: its index, its text or a replacement."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from polars_catenc._core.formula import Value
from polars_catenc._core.keys import PYTHON_TYPES, KeyView, Level, format_level, resolve_level
from polars_catenc._core.levels import LevelMapping, LevelPolicy, format_level_keys
from polars_catenc._core.levels.policy import freeze_mapping
from polars_catenc._core.statistics import FIRST_VALUE_CODE, Array, KeyStatistics, Row
from polars_catenc.encodings.arguments import FLOAT_DTYPE, INDEX_DTYPE
from polars_catenc.encodings.base import Positional, Rule
from polars_catenc.errors import RecipeError, format_values


class Ordinal(Positional):
    """Ordinal (label) encoding: the level's index, from `start`.

    An unseen value gets `start - 1`.

    Args:
        order: "level" numbers the levels in level order, and "frequency" from the most frequent, with ties
            in level order.
        start: The code of the first level.

    Examples:
        >>> data = pl.DataFrame({"size": ["M", "S", "XL"]})
        >>> recipe = catenc.Recipe(catenc.Ordinal("size", levels=["S", "M", "L"]))
        >>> recipe.fit(data).transform(data).to_dict(as_series=False)
        {'size_ordinal': [1, 0, -1]}
    """

    output_dtype = INDEX_DTYPE
    invertible = True
    order: Literal["level", "frequency"] = "level"
    start: int = Field(default=0, gt=-(2**30), lt=2**30)

    @property
    def sorts_by_frequency(self) -> bool:
        return self.order == "frequency"

    @property
    def is_categorical(self) -> bool:
        return True

    def compute_level_values(self, level_mapping: LevelMapping) -> dict[str, Array | pl.Series]:
        return {"value": level_mapping.ordinals + self.start}

    def decode_features(
        self, features: list[pl.Expr], level_mapping: LevelMapping
    ) -> tuple[pl.Expr, pl.Expr]:
        return features[0] - self.start, pl.lit(True)


class Impute(Rule):
    """Mode imputation: the value itself, with null replaced by the most frequent level.

    An unseen value is returned unchanged.

    Examples:
        >>> data = pl.DataFrame({"wood": ["oak", "oak", "elm", None]})
        >>> catenc.Recipe(catenc.Impute("wood")).fit(data).transform(data).to_dict(as_series=False)
        {'wood_impute': ['oak', 'oak', 'elm', 'oak']}
    """

    output_dtype = None
    missing: Literal["level", "mode", "null", "error"] = "mode"

    def apply_rule(self, key: KeyView, level_mapping: LevelMapping) -> dict[str, Value]:
        return {"value": key.value}


class RareLabel(Positional):
    """Rare-label grouping: the level as a string, with rare and unseen values replaced by `other`.

    Unless `min_count`, `min_share` or `max_levels` is set, a level is rare if it has under 5% of the
    training rows. Null stays null.

    Args:
        other: The string for rare and unseen values.

    Examples:
        >>> data = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
        >>> recipe = catenc.Recipe(catenc.RareLabel("wood", min_count=2))
        >>> recipe.fit(data).transform(data).to_dict(as_series=False)
        {'wood_rare_label': ['oak', 'oak', 'other']}
    """

    output_dtype = pl.String()
    single_column = True
    always_has_missing: ClassVar[bool] = True
    other: str = "other"

    def get_level_policy(self) -> LevelPolicy:
        return self if self.pools_rare_levels else self.model_copy(update={"min_share": 0.05})

    def compute_level_values(self, level_mapping: LevelMapping) -> dict[str, Array | pl.Series]:
        return {"value": pl.Series([*_format_levels(level_mapping, self.other), self.other], dtype=pl.String)}


def _format_levels(level_mapping: LevelMapping, pooled_text: str) -> list[str | None]:
    """Return each level's text, with None for missing. Avoids Polars' thread pool, for `transform_row`."""
    column = level_mapping.statistics.values.to_series()
    # Indexing a Series costs as much as converting about 16 of its values.
    values = column if 16 * level_mapping.level_count < len(column) else column.to_list()
    texts = [
        format_level(values[value_code - FIRST_VALUE_CODE]) if value_code >= FIRST_VALUE_CODE else None
        for value_code in level_mapping.level_codes.tolist()
    ]
    if level_mapping.other_index is not None:
        texts[level_mapping.other_index] = pooled_text
    return texts


def _validate_replacement(value: object) -> str | float:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    raise ValueError("a replacement is text, a Boolean or a finite number")


Replacement = Annotated[str | float, PlainValidator(_validate_replacement)]
Replacements = Annotated[
    Mapping[Any, Replacement], BeforeValidator(format_level_keys), AfterValidator(freeze_mapping)
]


class Replace(Positional):
    """Dictionary replacement: `values.get(level, default)`.

    Null stays null.

    Args:
        values: A mapping from levels to replacements, which are all strings, all numbers or all Booleans.
            The key "other" stands for the pooled level. It is required.
        default: The replacement for any other value. If it is None, fitting raises on a level that
            `values` lacks, and an unseen value gets null.

    Examples:
        >>> data = pl.DataFrame({"doors": ["two", "four", "unknown"]})
        >>> recipe = catenc.Recipe(catenc.Replace("doors", {"two": 2, "four": 4}, default=0))
        >>> recipe.fit(data).transform(data).to_dict(as_series=False)
        {'doors_replace': [2, 4, 0]}
    """

    output_dtype = None
    single_column = True
    always_has_missing: ClassVar[bool] = True
    values: Replacements = Field(min_length=1, kw_only=False)  # type: ignore[misc]
    default: Replacement | None = Field(default=None, kw_only=False)

    @model_validator(mode="after")
    def _check_replacement_types(self) -> Self:
        types = self._replacement_types
        if len(types) > 1 and types != {int, float}:
            raise ValueError("values= and default= must be all text, all numbers or all Booleans")
        return self

    @property
    def _replacement_types(self) -> set[type]:
        return {type(value) for value in [*self.values.values(), self.default] if value is not None}

    @property
    def default_dtype(self) -> pl.DataType:
        if float in self._replacement_types:
            return FLOAT_DTYPE
        return PYTHON_TYPES[type(next(iter(self.values.values())))].dtype

    def _parse_values(self, statistics: KeyStatistics) -> dict[Level, str | float]:
        """Return `values` by level. Several keys can denote one level: "Oak" and "oak" under `normalize`."""
        replacements: dict[Level, str | float] = {}
        for text, replacement in self.values.items():
            if self.pools_rare_levels and text == "other":
                continue  # the pooled level's value, for a column of any type
            level = resolve_level(text, statistics.types[0], statistics.key, "values=", True)
            if replacements.setdefault(level, replacement) != replacement:
                raise RecipeError(
                    f"values= maps the spellings of {format_level(level)!r} to different values. Keep one."
                )
        return replacements

    def list_implicit_levels(self, statistics: KeyStatistics) -> list[Row]:
        return [(level,) for level in self._parse_values(statistics)]

    def compute_level_values(self, level_mapping: LevelMapping) -> dict[str, Array | pl.Series]:
        statistics = level_mapping.statistics
        texts = _format_levels(level_mapping, "other")
        by_text = {format_level(level): value for level, value in self._parse_values(statistics).items()}
        if "other" in self.values:
            by_text["other"] = self.values["other"]
        unmapped = [text for text in texts if text is not None and text not in by_text]
        if unmapped and self.default is None:
            raise RecipeError(
                f"Replace has no value for {format_values(unmapped)} in {statistics.key}. "
                "Add it to values=, or give default=."
            )
        replacements = [None if text is None else by_text.get(text, self.default) for text in texts]
        return {"value": pl.Series([*replacements, self.default], dtype=self.default_dtype, strict=False)}
