"""The base class of encodings that are computed from sums over rows, and the inputs of their formulas."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, ClassVar, Protocol, Self

from pydantic import PlainValidator, model_validator

from polars_catenc._core.formula import Value
from polars_catenc.encodings.base import Encoding
from polars_catenc.errors import LeakageError
from polars_catenc.holdouts import (
    DecayedPast,
    Folds,
    Holdout,
    Past,
    WindowedPast,
    parse_duration,
    validate_duration,
)


class FormulaInputs(Protocol):
    """The statistics that are visible to a level, or to a training row under its holdout.

    The default value, which unseen values get, is the formula's result for a level with no rows.
    """

    @property
    def row_count(self) -> Value:
        """The number of rows with the level."""

    @property
    def total_row_count(self) -> Value:
        """The number of rows with any level."""

    @property
    def weight_sum(self) -> Value:
        """The total weight of the level's labelled rows, or their count if there is no weight column."""

    @property
    def target_sum(self) -> Value:
        """The weighted sum of the level's targets."""

    @property
    def global_mean(self) -> Value:
        """The weighted target mean over all levels."""

    @property
    def binary(self) -> bool:
        """Whether the target is 0 or 1."""

    def get_level_quantile(self, quantile: float, /) -> Value:
        """Return one of the `required_quantiles` of the level's targets."""

    def get_global_quantile(self, quantile: float, /) -> Value:
        """Return one of the `required_quantiles` of all targets."""

    # Available if the encoding sets `needs_variance`.

    @property
    def centered_sum(self) -> Value:
        """The weighted sum of `target - center`, for a constant center."""

    @property
    def centered_square_sum(self) -> Value:
        """The weighted sum of `(target - center) ** 2`."""

    # Available if the encoding sets `compares_levels`. Values then have one element for each level,
    # and a last one for the default value.

    @property
    def is_level(self) -> Value:
        """False for the default value's element."""

    def cache_value(self, value: Value, /) -> Value:
        """Return `value`, computed once however often it is used."""

    def sum_over_levels(self, value: Value, /) -> Value:
        """Return the sum of `value` over the levels."""

    def min_over_levels(self, value: Value, /) -> Value:
        """Return the minimum of `value` over the levels, ignoring nulls."""

    def rank_levels(self, value: Value, /) -> Value:
        """Return each level's rank by `value`, from 0, with ties in level order."""


class Statistical(Encoding, abstract=True):
    """An encoding whose values are computed from sums over rows."""

    supervised: ClassVar[bool] = True
    compares_levels: ClassVar[bool] = False  # the formula aggregates over levels
    runs_in_sql: ClassVar[bool] = True  # False if the formula needs NumPy
    needs_variance: ClassVar[bool] = False
    needs_both_classes: ClassVar[bool] = False
    leakage_warning: ClassVar[str | None] = None  # issued when training rows are encoded

    @property
    def required_quantiles(self) -> Sequence[float]:
        """The target quantiles that the formula reads."""
        return ()

    def compute_value(self, inputs: FormulaInputs) -> Value:
        """Return the feature as a formula of `inputs`, which hold NumPy arrays or SQL terms."""
        raise NotImplementedError

    def compute_values(self, inputs: FormulaInputs) -> dict[str, Value]:
        """Return the values that the outputs read, by name."""
        return {"value": self.compute_value(inputs)}

    def check_time_order(self, holdout: Folds | Past | None) -> None:
        """Raise if an option would let later rows change the features of earlier rows under `Past`."""
        if not isinstance(holdout, Past):
            return
        pooling_options = ("min_count", "min_share", "max_levels")
        options = [f"{name}=" for name in pooling_options if getattr(self, name) is not None]
        if self.missing == "mode":
            options.append('missing="mode"')
        if isinstance(self.cut, int):
            options.append(f"cut={self.cut}")
        if options:
            raise LeakageError(
                f"{self.class_name} cannot use {options[0]} under Past: it counts all rows, so later rows "
                "would change earlier features. Remove the option, or fix the levels with levels=, merge= "
                "or a list of edges."
            )

    @property
    def own_target(self) -> str | None:
        """The target column that replaces the recipe's, if any."""
        return None

    @property
    def prior_weight(self) -> float:
        """The weight of the global mean in the formula, as a number of rows."""
        return 0.0

    def get_builtin_holdout(self) -> Holdout | None:
        """Return the holdout that is part of the method and replaces the recipe's default, if any."""
        return None

    def resolve_holdout(self, recipe_holdout: Folds | Past | None) -> Holdout | None:
        """Return the holdout for this encoding's training rows, or None if they may use every row."""
        if builtin_holdout := self.get_builtin_holdout():
            return builtin_holdout
        return recipe_holdout if self.supervised or isinstance(recipe_holdout, Past) else None


class Supervised(Statistical, abstract=True):
    """An encoding that learns from a target.

    Args:
        target: A target column for this encoding, in place of the recipe's. It is appended to the
            feature names.
    """

    target: str | None = None

    @property
    def own_target(self) -> str | None:
        return self.target


type Duration = str | float | timedelta


def _validate_spans(spans: object) -> tuple[str | int | float, ...] | None:
    if spans is None:
        return None
    durations = tuple(map(validate_duration, spans if isinstance(spans, list | tuple) else [spans]))
    lengths = [parse_duration(duration) for duration in durations]
    if not lengths or min(lengths) <= 0 or len(set(lengths)) < len(lengths):
        raise ValueError("give one or more different durations, each above zero")
    return durations


class TimeWeighted(Statistical, abstract=True):
    """An encoding that can weight earlier rows by their age under a `Past` holdout.

    Args:
        window: A duration such as "7d", in the format of the `gap` of `Past`, or a list of durations. Each
            gives one feature, computed from the rows in the window that ends at the row's time minus `gap`.
        half_life: A duration, or a list of durations. Each gives one feature, in which the weight of an
            earlier row halves for each half-life that it lies before the row's time minus `gap`.
    """

    window: Annotated[Duration | Sequence[Duration] | None, PlainValidator(_validate_spans)] = None
    half_life: Annotated[Duration | Sequence[Duration] | None, PlainValidator(_validate_spans)] = None

    @model_validator(mode="after")
    def _check_half_life(self) -> Self:
        if self.half_life is not None and self.supervised and not self.prior_weight:
            raise ValueError("half_life= needs smoothing above 0, since the weight of old rows tends to 0")
        return self

    @property
    def windows(self) -> tuple[str | int | float, ...]:
        return self.window if isinstance(self.window, tuple) else ()

    @property
    def half_lives(self) -> tuple[str | int | float, ...]:
        return self.half_life if isinstance(self.half_life, tuple) else ()

    def expand_time_weights(self) -> list[tuple[str, Encoding]]:
        variants = [(f"{span}", {"window": (span,), "half_life": None}) for span in self.windows]
        variants += [(f"ewm_{span}", {"window": None, "half_life": (span,)}) for span in self.half_lives]
        return [(suffix, self.model_copy(update=options)) for suffix, options in variants] or [("", self)]

    def resolve_holdout(self, recipe_holdout: Folds | Past | None) -> Holdout | None:
        """The result describes the first window or half-life, so call `expand_time_weights` before."""
        spans = self.windows or self.half_lives
        if not spans or not isinstance(recipe_holdout, Past):
            return super().resolve_holdout(recipe_holdout)
        holdout_class = WindowedPast if self.windows else DecayedPast
        return holdout_class(recipe_holdout.time, recipe_holdout.gap, span=spans[0])
