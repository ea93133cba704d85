"""The transform of a LazyFrame, as elementwise steps that leave pushdown intact."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.key_expressions import select_column
from polars_catenc._model.fit_state import FitState
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.engines.polars.eager import compute_feature_columns
from polars_catenc.engines.polars.lookup import VALUE_STAGE, FeatureExpressionBuilder, FoldTables, QueryStages


def transform_query(
    state: FitState,
    query: pl.LazyFrame,
    passthrough_columns: list[str],
    fold_tables: FoldTables | None = None,
    build_observer: Callable[[FeatureExpressionBuilder], pl.Expr] | None = None,
) -> pl.LazyFrame:
    """`build_observer` builds an always-true expression that runs on every row for its side effect."""
    stages = QueryStages(query.collect_schema())
    builder = stages.create_builder(fold_tables)
    observer = build_observer(builder) if build_observer else None  # first, so that features reuse its codes
    features = _build_features(state, builder)
    query = stages.add_columns(query)
    if observer is not None:
        # The optimizer would prune an unused column, and could merge a bare predicate with earlier filters.
        query = query.with_columns(observer.alias(stages.prefix)).filter(pl.col(stages.prefix))
    if not passthrough_columns and not features:
        return query.drop(pl.selectors.all())
    return query.select(*map(select_column, passthrough_columns), *features)


def _build_features(state: FitState, builder: FeatureExpressionBuilder) -> list[pl.Expr]:
    structs = {
        fitted: builder.share_expression(_build_feature_struct(state, fitted), VALUE_STAGE)
        for fitted in state.fitted_encodings
        if _uses_struct(fitted)
    }
    others = [(fitted, feature) for fitted, feature in state.features if fitted not in structs]
    expressions = iter(builder.build_features(others))
    return [
        structs[fitted].struct.field(feature.name) if fitted in structs else next(expressions)
        for fitted, feature in state.features
    ]


def _uses_struct(fitted: FittedEncoding) -> bool:
    """Whether one callback computes all indicators of items, instead of a search of the lists for each.

    A query that selects one field computes them all, so the number of features is limited.
    """
    is_indicator = fitted.key.items and fitted.statistical is None
    return is_indicator and 0 < len(fitted.features) <= thresholds.MAX_STRUCT_FEATURES


def _build_feature_struct(state: FitState, fitted: FittedEncoding) -> pl.Expr:
    dtype = pl.Struct(dict.fromkeys(fitted.feature_names, fitted.dtype))
    callback = partial(_compute_feature_struct, state.select_encoding(fitted))
    return pl.map_batches([select_column(fitted.key.columns[0])], callback, dtype, is_elementwise=True)


def _compute_feature_struct(state: FitState, columns: Sequence[pl.Series]) -> pl.Series:
    frame = pl.DataFrame(dict(zip(state.source_columns, columns, strict=True)))
    return pl.DataFrame(compute_feature_columns(state, frame)).to_struct()
