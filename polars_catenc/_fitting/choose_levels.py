"""Step 3: applies each encoding's level policy to the statistics of its key."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from polars_catenc._core.keys import Key
from polars_catenc._core.levels import (
    LevelMapping,
    add_declared_values,
    build_level_mapping,
    extend_level_mapping,
)
from polars_catenc._core.statistics import KeyStatistics
from polars_catenc._core.targets import TargetSpec, TargetSpecs
from polars_catenc._fitting.name_features import build_feature_names
from polars_catenc._fitting.resolve_recipe import EncodingSpec
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.engines.protocol import Aggregates
from polars_catenc.errors import RecipeError


def choose_levels(
    specs: Sequence[EncodingSpec],
    aggregates: Aggregates,
    target_specs: TargetSpecs,
    schema: Mapping[str, pl.DataType],
) -> list[FittedEncoding]:
    """Fitted encodings that have level mappings and feature names, but no learned values yet."""
    statistics = _add_declared_levels(specs, aggregates.statistics)
    for key, key_statistics in statistics.items():
        if key_statistics is not aggregates.statistics[key]:  # a policy declared a value that no row has
            _check_float32_levels(key_statistics, schema)
    fitted_encodings = []
    for spec in specs:
        policy = spec.encoding.get_level_policy()
        level_mapping = build_level_mapping(policy, statistics[spec.key], aggregates.row_count)
        fitted_encodings.append(create_fitted_encoding(spec, target_specs[spec.key.target], level_mapping))
    feature_names = build_feature_names(specs, fitted_encodings)
    return [
        create_fitted_encoding(spec, fitted.target_spec, fitted.level_mapping, names)
        for spec, fitted, names in zip(specs, fitted_encodings, feature_names, strict=True)
    ]


def extend_levels(
    specs: Sequence[EncodingSpec],
    previous_encodings: Sequence[FittedEncoding],
    statistics: Mapping[Key, KeyStatistics],
    target_specs: TargetSpecs,
) -> list[FittedEncoding]:
    """`choose_levels` for an update: existing level indices and feature names are preserved."""
    statistics = _add_declared_levels(specs, statistics)
    fitted_encodings = []
    for spec, previous in zip(specs, previous_encodings, strict=True):
        policy, is_frozen = spec.encoding.get_level_policy(), spec.encoding.has_level_dependent_columns
        level_mapping = extend_level_mapping(policy, previous.level_mapping, statistics[spec.key], is_frozen)
        fitted_encodings.append(
            create_fitted_encoding(spec, target_specs[spec.key.target], level_mapping, previous.feature_names)
        )
    return fitted_encodings


def create_fitted_encoding(
    spec: EncodingSpec,
    target_spec: TargetSpec | None,
    level_mapping: LevelMapping,
    feature_names: tuple[str, ...] = (),
) -> FittedEncoding:
    return FittedEncoding(
        spec.name,
        spec.encoding,
        level_mapping,
        target_spec if spec.supervised else None,
        feature_names=feature_names,
    )


def _add_declared_levels(
    specs: Sequence[EncodingSpec], observed: Mapping[Key, KeyStatistics]
) -> dict[Key, KeyStatistics]:
    """The `observed` statistics, with a value code for every value that any policy declares."""
    statistics = dict(observed)
    # Merge rules are applied a second time, to cover the values that later policies added.
    for spec in [*specs, *(spec for spec in specs if spec.encoding.merge)]:
        statistics[spec.key] = add_declared_values(spec.encoding, statistics[spec.key])
    return statistics


def _check_float32_levels(statistics: KeyStatistics, schema: Mapping[str, pl.DataType]) -> None:
    """Raises if the recipe names a level, such as 0.1, that no value of a Float32 column can equal."""
    for name, levels in zip(statistics.key.columns, statistics.values, strict=True):
        if schema[name] != pl.Float32 or levels.dtype != pl.Float64:
            continue
        inexact = levels.filter(levels.cast(pl.Float32).cast(pl.Float64) != levels)
        if len(inexact):
            raise RecipeError(
                f"The recipe names {inexact[0]!r}, which the Float32 column {name!r} cannot hold exactly. "
                f"Write it as {float(np.float32(inexact[0]))!r}, or read the column as Float64."
            )
