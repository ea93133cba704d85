"""The keyword options that the methods of `pl.col(...).catenc` share: their types and documentation."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, get_args

import polars as pl

from polars_catenc._core.introspection import format_docstring, parse_docstring, select_argument_entries
from polars_catenc._core.keys import Level
from polars_catenc.encodings.base import Encoding
from polars_catenc.encodings.statistical import Duration
from polars_catenc.holdouts import Folds, Past

_SHARED_DOCSTRING = """
Args:
    target: The target, as a column name or an expression.
    positive: The target value that counts as 1. All others count as 0.
    classes: The values of a multiclass target. Each gets a field of the resulting struct.
    weight: Non-negative row weights, as a column name or an expression.
    holdout: The rule for which rows each row may learn from, as in `Recipe`.
    by: A column name, an expression or a list of them. Each group of rows with equal values gets its own
        fit, as under `over`.

Returns:
    An expression with the input column's name. If the encoding has several features, it is a struct.

Raises:
    RecipeError: If an option is unknown or invalid.
"""


class EncodingOptions(TypedDict, total=False):
    levels: Sequence[Level]
    normalize: bool
    merge: Mapping[Any, Level]
    min_count: int
    min_share: float
    max_levels: int
    missing: Literal["level", "mode", "null", "error"]
    unseen: Literal["default", "null", "error"]
    cut: int | Sequence[float]
    name: str
    dtype: Any
    by: str | pl.Expr | Sequence[str | pl.Expr]


class TimeWeightOptions(TypedDict, total=False):
    window: Duration | Sequence[Duration]
    half_life: Duration | Sequence[Duration]


class CountOptions(EncodingOptions, TimeWeightOptions, total=False):
    holdout: Past


class SupervisedOptions(EncodingOptions, total=False):
    positive: Level
    classes: Sequence[Level]
    weight: str | pl.Expr
    holdout: Folds | Past | None


class TimeWeightedSupervisedOptions(SupervisedOptions, TimeWeightOptions, total=False):
    pass


def document_options[Method: Callable[..., pl.Expr]](encoding: type[Encoding]) -> Callable[[Method], Method]:
    """Add `Args:`, `Returns:` and `Raises:` to the docstring of the namespace method for `encoding`."""

    def update_docstring(method: Method) -> Method:
        _, *parameters, options = inspect.signature(method).parameters.values()
        [options_type] = get_args(options.annotation)
        names = [*(parameter.name for parameter in parameters), *options_type.__annotations__]
        sections = parse_docstring(_SHARED_DOCSTRING) | parse_docstring(method.__doc__)
        sections["Args"] = select_argument_entries(names, [encoding.__doc__, _SHARED_DOCSTRING])
        method.__doc__ = format_docstring(sections)
        return method

    return update_docstring
