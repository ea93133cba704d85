"""Base classes of encodings: options, and a formula from level indices, text or statistics to values.

An encoding is independent of engines, nulls, unseen values, folds and feature names.
"""

import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field, PlainValidator

from polars_catenc._core.formula import Value
from polars_catenc._core.keys import Key, KeyView
from polars_catenc._core.levels import LevelMapping, LevelPolicy
from polars_catenc._core.naming import Label
from polars_catenc._core.statistics import Array
from polars_catenc.encodings.arguments import (
    FLOAT_DTYPE,
    Columns,
    validate_columns,
    validate_cut,
    validate_dtype,
)
from polars_catenc.errors import RecipeError

METHODS: dict[str, type[Encoding]] = {}
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class Output(NamedTuple):
    """One feature: a looked-up value, or a formula over several, which keeps mapping tables narrow."""

    suffix: str | Label = ""
    value_names: tuple[str, ...] = ("value",)
    derive: Callable[..., Value] | None = None
    indicated_level_index: int | None = None  # set if the feature is the 0/1 indicator of one level
    reduction: Literal["mean", "min", "max"] | None = None  # combines the values of a row's items


class Encoding(LevelPolicy):
    """The base class of all encodings, with the options that they share.

    An encoding maps each level of a column to one or more features. A level is a distinct value after
    `normalize`, `merge` and the pooling of rare values. A value that the fit has no level for is unseen.

    To define an encoding, subclass `Positional`, `Rule` or `Statistical`. Its class name in snake case
    becomes its `method` in recipe files. The methods that subclasses override are not a stable interface.

    Args:
        columns: A column name, a list of names or a Polars selector. A nested list, such as
            `[["make", "model"]]`, encodes the combination of its columns. The default is every String,
            Categorical and Enum column that the recipe does not otherwise use.
        normalize: Whether to compare strings after Unicode NFC, lower-casing and collapsing whitespace.
        levels: The levels, in order. Any other value is unseen. The default is the categories of an Enum,
            or else the training values in ascending order.
        merge: A mapping from values to the levels that replace them. A replacement is not mapped again.
        min_count: Pool the levels with fewer than this many training rows into one level, "other".
        min_share: Pool the levels with less than this fraction of the training rows, from 0 to 1.
        max_levels: Keep this many of the most frequent levels, and pool the rest.
        missing: How to encode null: as the last level ("level"), as the most frequent level ("mode"),
            as null features ("null"), or by raising `DataError` ("error").
        unseen: How to encode a value that is not a level. "default" encodes it as "other" if any level was
            pooled, and otherwise with the encoding's default value. "null" gives null features, and "error"
            raises `DataError`.
        cut: Bins a numeric column into ordered intervals `(a, b]`: a list of edges, or a number of bins
            with about equal row counts.
        name: The prefix of the feature names, in place of `<column>_<method>`.
        dtype: The numeric or Boolean Polars type of the features, or its name. It must hold every value.
        note: A comment that `Recipe.to_toml` writes above the encoding.

    Raises:
        RecipeError: If an option is unknown or invalid.

    Examples:
        >>> isinstance(catenc.OneHot("wood", min_count=10), catenc.Encoding)
        True
        >>> catenc.METHODS["one_hot"] is catenc.OneHot
        True
    """

    columns: Annotated[Columns, PlainValidator(validate_columns)] = Field(default=None, kw_only=False)
    name: str | None = Field(default=None, min_length=1)
    dtype: Annotated[Any, PlainValidator(validate_dtype)] = None
    note: str | None = None
    cut: Annotated[int | Sequence[float] | None, PlainValidator(validate_cut)] = None

    output_dtype: ClassVar[pl.DataType | None] = FLOAT_DTYPE  # None: the type of its values
    named_by_level: ClassVar[bool] = False  # features are <column>_<level>, without the method name
    has_level_dependent_columns: ClassVar[bool] = False  # if so, an update adds no level
    single_column: ClassVar[bool] = False
    accepts_lists: ClassVar[bool] = False  # whether a list column becomes a key of items
    invertible: ClassVar[bool] = False
    updatable: ClassVar[bool] = True

    def __init_subclass__(cls, abstract: bool = False, **options: Any) -> None:
        """Register a concrete subclass in `METHODS`."""
        super().__init_subclass__(**options)
        if not abstract:
            cls.method = vars(cls).get("method") or _WORD_BOUNDARY.sub("_", cls.__name__).lower()
            METHODS[cls.method] = cls

    @property
    def class_name(self) -> str:
        """The name of the encoding in messages."""
        return type(self).__name__

    @property
    def default_dtype(self) -> pl.DataType | None:
        """The type of the features if `dtype` is not set. None stands for the type of the key."""
        return self.output_dtype

    @property
    def is_categorical(self) -> bool:
        """Whether the values are unordered integer codes, which a model should treat as categories."""
        return False

    def build_key(self, columns: tuple[str, ...]) -> Key:
        """Return the key that this encoding reads from `columns`."""
        if self.single_column and len(columns) > 1:
            raise RecipeError(
                f"{self.class_name} encodes single columns, not the combined key {list(columns)}."
            )
        if self.cut is None:
            return Key(columns, normalize=self.normalize)
        if len(columns) > 1:
            raise RecipeError(f"cut= bins single columns, not the combined key {list(columns)}.")
        if isinstance(self.cut, int):
            return Key(columns, edges=(), bin_count=self.cut)
        return Key(columns, edges=tuple(map(float, self.cut)))

    def check_item_options(self, key: Key) -> None:
        """Raise for options that cannot apply if each row of `key` holds several items."""
        if key.edges is not None or len(key.columns) > 1:
            raise RecipeError(f"{self.class_name} reads the items of a single column, and takes no cut=.")

    def expand_time_weights(self) -> list[tuple[str, Encoding]]:
        """Return a name suffix and an encoding for each window and half-life, or else this encoding."""
        return [("", self)]

    def get_level_policy(self) -> LevelPolicy:
        """Return the level policy, with the defaults that depend on other options applied."""
        return self

    def build_prior_encoding(self) -> Encoding | None:
        """Return the encoding of another column whose value the outputs read as "prior", if any."""
        return None

    def count_outputs(self, level_mapping: LevelMapping) -> int:
        """Return an upper bound on the number of outputs, to check the limit before they are built."""
        return level_mapping.level_count if self.has_level_dependent_columns else 1

    def estimate_level_cost(self, level_mapping: LevelMapping) -> int:
        """Return the cost of one level in table cells, to check the limit on a mapping table's size."""
        return 1

    def build_outputs(self, level_mapping: LevelMapping) -> list[Output]:
        """Return the features, in order."""
        return [Output()]

    def decode_features(
        self, features: list[pl.Expr], level_mapping: LevelMapping
    ) -> tuple[pl.Expr, pl.Expr]:
        """If `invertible`, return the level index (-1 for none) and whether `features` are well formed."""
        raise NotImplementedError


class Positional(Encoding, abstract=True):
    """An encoding whose values depend only on the ordered levels."""

    def compute_level_values(self, level_mapping: LevelMapping) -> dict[str, Array | pl.Series]:
        """Return the values that the outputs read: one element per level, then the default value."""
        # Every feature reads the indices again, so a narrow type is faster.
        index_dtype = np.int8 if level_mapping.level_count < 127 else np.int32
        return {"position": level_mapping.ordinals.astype(index_dtype)}


class Rule(Encoding, abstract=True):
    """An encoding whose values depend only on a level's text, so unseen values have them too."""

    single_column: ClassVar[bool] = True
    always_has_missing: ClassVar[bool] = True
    is_expensive: ClassVar[bool] = False  # if so, SQL looks a known level up instead of computing it

    def apply_rule(self, key: KeyView, level_mapping: LevelMapping) -> dict[str, Value]:
        """Return the values that the outputs read, as formulas of `key`."""
        raise NotImplementedError
