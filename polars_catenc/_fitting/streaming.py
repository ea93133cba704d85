"""Decides whether `fit_transform` streams a LazyFrame or collects it."""

import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.key_expressions import select_column, translate_polars_errors
from polars_catenc._core.keys import Key, KeyType, get_key_type
from polars_catenc._fitting.resolve_keys import resolve_list_key
from polars_catenc._fitting.resolve_recipe import build_encoding_specs
from polars_catenc._model.recipe_spec import RecipeSpec
from polars_catenc.holdouts import Folds


def should_stream_folds(recipe: RecipeSpec, folds: Folds, query: pl.LazyFrame, stable_order: bool) -> bool:
    """Whether sums by fold and level suffice for every feature, and need less memory than the rows."""
    if not (stable_order or folds.columns):
        return False
    if any(
        encoding.required_quantiles or recipe.get_key_target(encoding)
        for encoding in recipe.supervised_encodings
    ):
        return False
    schema = query.collect_schema()
    if not {*recipe.key_columns, *recipe.training_columns} <= schema.keys():
        return True  # the streamed fit reports the missing column before it reads a row
    keys = {
        resolve_list_key(spec, schema[spec.key.columns[0]].base_type().__name__).key
        for spec in build_encoding_specs(recipe)
        if spec.supervised
    }
    if any(key.items for key in keys):
        return False  # the totals of a fold are over rows, so the sums by item cannot give them
    if any(schema[name] == pl.Object for name in (*recipe.key_columns, *folds.columns)):
        return True  # Polars cannot hash objects, and the streamed fit reports their type
    with translate_polars_errors():
        has_many_classes = _estimate_class_count(recipe, query) > thresholds.MAX_ALWAYS_STREAMED_CLASSES
        return not (has_many_classes and _has_more_cells_than_rows(query, keys, folds))


def _estimate_class_count(recipe: RecipeSpec, query: pl.LazyFrame) -> int:
    if recipe.classes is not None:
        return len(recipe.classes)
    if recipe.target is None or recipe.positive is not None:
        return 1
    if get_key_type(query.collect_schema()[recipe.target]) is not KeyType.TEXT:
        return 1
    return int(query.select(_estimate_distinct_count((recipe.target,))).collect().item())


def _has_more_cells_than_rows(query: pl.LazyFrame, keys: set[Key], folds: Folds) -> bool:
    """Whether the streamed sums and tables, each with a cell per fold and level, exceed the features."""
    fold_count = pl.lit(folds.n) if folds.column is None else _estimate_distinct_count(folds.columns)
    level_count = pl.mean_horizontal(_estimate_distinct_count(key.columns) for key in keys)
    return bool(query.select(2 * fold_count * level_count > pl.len()).collect().item())


def _estimate_distinct_count(columns: tuple[str, ...]) -> pl.Expr:
    return pl.struct(map(select_column, columns)).hash().approx_n_unique()
