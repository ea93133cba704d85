"""Runs the fitting steps in order."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_catenc._core.key_expressions import translate_polars_errors
from polars_catenc._core.keys import KeyType, get_key_type
from polars_catenc._core.targets import TargetSpecs
from polars_catenc._fitting.aggregate import (
    aggregate_rows,
    check_statistics_size,
    read_source_snapshot,
    require_labelled_rows,
)
from polars_catenc._fitting.choose_levels import choose_levels
from polars_catenc._fitting.evaluate import evaluate_encodings
from polars_catenc._fitting.resolve_keys import resolve_keys
from polars_catenc._fitting.resolve_recipe import EncodingSpec, build_encoding_specs
from polars_catenc._fitting.resolve_target import resolve_target
from polars_catenc._model.fit_state import FitState, require_columns
from polars_catenc._model.recipe_spec import RecipeSpec
from polars_catenc.encodings.statistical import Statistical
from polars_catenc.engines.protocol import Source


def fit_recipe(recipe: RecipeSpec, source: Source, columns: Sequence[str] | None = None) -> FitState:
    """Fits a recipe with explicit column names. `columns` lists all input columns, if `source` omits some."""
    specs = build_encoding_specs(recipe)
    with read_source_snapshot(source):
        schema = source.schema
        columns = columns or list(schema)
        _check_recipe(recipe, columns)
        with translate_polars_errors():
            specs = resolve_keys(specs, source)
            target_recipes = _split_by_target(recipe, specs, schema)
            target_specs = _resolve_targets(target_recipes, specs, source)

        empty_message = "There are no rows to fit on."
        aggregates, target_specs = aggregate_rows(recipe, specs, source, target_specs, empty_message)
        supervised_keys = {spec.key.target: spec.key for spec in specs if spec.supervised}
        for target, target_spec in target_specs.items():
            if target_spec is not None:
                statistics = aggregates.statistics[supervised_keys[target]]
                require_labelled_rows(target_recipes[target], target_spec, statistics, source)

        with_levels = choose_levels(specs, aggregates, target_specs, schema)
        fitted_encodings = evaluate_encodings(specs, with_levels, source)

    state = FitState(
        recipe,
        fitted_encodings,
        row_count=aggregates.row_count,
        baseline_row_count=aggregates.row_count,
        columns={name: str(schema[name].base_type()) if name in schema else "Unknown" for name in columns},
        source_dtypes={name: schema[name] for spec in specs for name in spec.key.columns},
    )
    state.select_passthrough_columns(columns)  # raises if a feature name collides with an input column
    return state


def _split_by_target(
    recipe: RecipeSpec, specs: Sequence[EncodingSpec], schema: Mapping[str, pl.DataType]
) -> dict[str | None, RecipeSpec]:
    """The part of `recipe` for each `Key.target`."""
    return {
        target: recipe.select_target(
            target, target is not None and get_key_type(schema[target]) is KeyType.TEXT
        )
        for target in dict.fromkeys(spec.key.target for spec in specs)
    }


def _resolve_targets(
    target_recipes: Mapping[str | None, RecipeSpec], specs: Sequence[EncodingSpec], source: Source
) -> TargetSpecs:
    target_specs: TargetSpecs = {}
    for target, target_recipe in target_recipes.items():
        target_specs[target] = resolve_target(target_recipe, source)
        check_statistics_size(
            [spec for spec in specs if spec.key.target == target], source, target_specs[target]
        )
    return target_specs


def _check_recipe(recipe: RecipeSpec, columns: Sequence[str]) -> None:
    """Raises for a missing column, or for an option that the holdout forbids."""
    weight = recipe.weight if recipe.supervised_encodings else None
    target_columns = [name for name in (*recipe.target_columns, weight) if name is not None]
    require_columns([*recipe.key_columns, *target_columns, *recipe.drop], columns)
    for encoding in recipe.encode:
        if isinstance(encoding, Statistical):
            encoding.check_time_order(recipe.holdout)
