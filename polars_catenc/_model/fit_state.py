"""The state of a fit: everything that is saved, and that an engine needs to transform data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import polars as pl

from polars_catenc._core.keys import Key
from polars_catenc._core.statistics import KeyStatistics
from polars_catenc._core.targets import TargetSpec
from polars_catenc._model.batch import Batch
from polars_catenc._model.fitted_encoding import Feature, FittedEncoding
from polars_catenc._model.recipe_spec import RecipeSpec
from polars_catenc.errors import RecipeError, SchemaError, suggest_name
from polars_catenc.holdouts import Holdout, Past, WeightedPast


@dataclass(frozen=True)
class Snapshot:
    """The origin of a fit that is frozen at one time."""

    at: str
    parent_id: str


@dataclass(frozen=True, eq=False)
class FitState:
    recipe: RecipeSpec  # with explicit column names
    # In recipe order. A prior directly precedes the encoding that reads it.
    fitted_encodings: tuple[FittedEncoding, ...]
    row_count: int
    baseline_row_count: int  # of the first fit, before any update
    columns: Mapping[str, str]  # each column of the training data, and the name of its Polars dtype
    # The full dtype of each source column at fit. Format 1 did not store it.
    source_dtypes: Mapping[str, pl.DataType] = field(default_factory=dict)
    batches: tuple[Batch, ...] = ()
    first_batch: Batch | None = None  # the rows of the first fit, recorded by the first update
    snapshot: Snapshot | None = None

    @cached_property
    def target_specs(self) -> list[TargetSpec]:
        """The distinct targets of the supervised encodings, in recipe order."""
        return list(
            dict.fromkeys(fitted.target_spec for fitted in self.fitted_encodings if fitted.target_spec)
        )

    @property
    def target_spec(self) -> TargetSpec | None:
        """The first of `target_specs`, which is the only one after `split_by_target`."""
        return next(iter(self.target_specs), None)

    def split_by_target(self) -> dict[str | None, Self]:
        """For each `Key.target`, a copy with only the encodings of such keys."""
        targets = dict.fromkeys(key.target for key in self.statistics)
        if len(targets) == 1:
            return dict.fromkeys(targets, self)
        return {
            target: replace(
                self,
                fitted_encodings=tuple(
                    fitted for fitted in self.fitted_encodings if fitted.key.target == target
                ),
            )
            for target in targets
        }

    @property
    def needs_history(self) -> bool:
        """Whether some features depend on the time of a row, so that the fit has no values for them."""
        return self.snapshot is None and any(map(self.is_time_weighted, self.fitted_encodings))

    def is_time_weighted(self, fitted: FittedEncoding) -> bool:
        return isinstance(self.holdouts.get(fitted), WeightedPast)

    def require_frozen_values(self, call: str) -> None:
        """Raises if `call` would serve a window or a half-life from the training rows."""
        if self.needs_history:
            raise RecipeError(
                f"{call} cannot serve a window or a half-life, whose values depend on the time. Use "
                "transform(data, history=...), or freeze the values with snapshot(history, at=...)."
            )

    def check_history_support(self) -> None:
        """Raises unless the features can be recomputed from a history."""
        if not isinstance(self.recipe.holdout, Past):
            raise RecipeError("history= needs a fit whose recipe has holdout=Past(time=...).")
        self.check_training_options()

    @property
    def fingerprints(self) -> list[Batch]:
        return [batch for batch in (self.first_batch, *self.batches) if batch is not None]

    @cached_property
    def statistics(self) -> dict[Key, KeyStatistics]:
        return {fitted.key: fitted.statistics for fitted in self.fitted_encodings}

    @cached_property
    def features(self) -> list[tuple[FittedEncoding, Feature]]:
        return [(fitted, feature) for fitted in self.fitted_encodings for feature in fitted.features]

    @cached_property
    def feature_names(self) -> list[str]:
        return [name for fitted in self.fitted_encodings for name in fitted.feature_names]

    @cached_property
    def source_columns(self) -> dict[str, None]:
        """The columns that encodings read, as an ordered set."""
        return dict.fromkeys(name for key in self.statistics for name in key.columns)

    @cached_property
    def holdouts(self) -> dict[FittedEncoding, Holdout]:
        """The holdout of each fitted encoding that has one."""
        return {
            fitted: holdout
            for fitted in self.fitted_encodings
            if fitted.statistical and (holdout := fitted.statistical.resolve_holdout(self.recipe.holdout))
        }

    @property
    def training_columns(self) -> list[str]:
        """The columns needed to encode training rows, besides the keys."""
        target_columns = [name for target_spec in self.target_specs for name in target_spec.columns]
        holdout_columns = [name for holdout in self.holdouts.values() for name in holdout.columns]
        return list(dict.fromkeys(target_columns + holdout_columns))

    @cached_property
    def _features_by_folded_name(self) -> dict[str, str]:
        return {name.casefold(): name for name in self.feature_names}

    def get_text_levels(self, column: str) -> list[str]:
        """The string levels of every key that reads `column`."""
        levels = []
        for key, statistics in self.statistics.items():
            for name, part in zip(key.columns, statistics.values, strict=True):
                if name == column and part.dtype == pl.String:
                    levels += part.drop_nulls().to_list()
        return levels

    def find_nullable_features(self) -> set[str]:
        """The names of the features that can be null for some input."""
        names: set[str] = set()
        for fitted in self.fitted_encodings:
            tables = fitted.lookup_tables.values() if fitted.array_tables is None else ()
            if fitted.level_mapping.can_return_null or any(table.has_nulls() for table in tables):
                names.update(fitted.feature_names)
        return names

    def select_encoding(self, fitted: FittedEncoding) -> Self:
        """A copy that contains only `fitted` and its prior."""
        return replace(self, fitted_encodings=(fitted,) if fitted.prior is None else (fitted.prior, fitted))

    def select_passthrough_columns(self, columns: Sequence[str]) -> list[str]:
        """The input `columns` that remain in the output. Raises for a missing column or a name collision."""
        require_columns(self.source_columns, columns)
        removed = {*self.recipe.drop, *(() if self.recipe.keep_source else self.source_columns)}
        return self.check_name_collisions(name for name in columns if name not in removed)

    def check_training_options(self) -> None:
        """Raises for options that cannot encode training rows. Release 0.1.0 saved fits that have them."""
        if self.snapshot is not None:
            raise RecipeError(
                f"This fit is a snapshot at {self.snapshot.at}, which has only frozen values. "
                f"Use its parent, the fit {self.snapshot.parent_id}."
            )
        for fitted in self.fitted_encodings:
            if fitted.statistical is not None:
                fitted.statistical.check_time_order(self.recipe.holdout)

    def check_name_collisions(self, columns: Iterable[str]) -> list[str]:
        """Returns `columns` as a list. Raises if one equals a feature name, ignoring case."""
        names = list(columns)
        for name in names:
            if (feature := self._features_by_folded_name.get(name.casefold())) is not None:
                raise SchemaError(
                    f"The feature {feature!r} would overwrite the column {name!r}. "
                    "Drop or rename that column, or give the encoding a name=."
                )
        return names


def require_columns(required: Iterable[str], columns: Iterable[str]) -> None:
    available = dict.fromkeys(columns)
    for name in required:
        if name not in available:
            raise SchemaError(f"The data has no column {name!r}. {suggest_name(name, available)}")
