"""Encodes rows from a history: each gets what a training row at its time would get."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from polars_catenc._core.key_expressions import select_column, translate_polars_errors
from polars_catenc._core.keys import Key
from polars_catenc._core.levels import USE_DEFAULT, LevelMapping, add_declared_values, extend_level_mapping
from polars_catenc._core.statistics import NULL_CODE, KeyStatistics
from polars_catenc._fitting.aggregate import aggregate_rows
from polars_catenc._fitting.evaluate import attach_priors
from polars_catenc._fitting.resolve_recipe import EncodingSpec, build_encoding_specs
from polars_catenc._fitting.resolve_target import check_target_dtypes
from polars_catenc._kernels.index import recode_rows
from polars_catenc._model.fit_state import FitState
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.engines.inputs import InMemoryInput, Input, create_source
from polars_catenc.engines.polars.aggregate import PolarsSource
from polars_catenc.engines.polars.eager import compute_feature_columns
from polars_catenc.engines.polars.history import RowValues, compute_past_columns, select_past_holdouts
from polars_catenc.engines.polars.query import transform_query
from polars_catenc.engines.polars.time_axis import check_time_dtypes
from polars_catenc.engines.sql.connections import SqlData
from polars_catenc.engines.sql.features import query_with_history
from polars_catenc.errors import SchemaError, UnsupportedError, suggest_name
from polars_catenc.holdouts import Past


def get_past(state: FitState) -> Past:
    """The recipe's holdout. Raises unless the fit can be served from a history."""
    state.check_history_support()
    assert isinstance(state.recipe.holdout, Past)
    return state.recipe.holdout


def list_query_columns(state: FitState) -> list[str]:
    """The columns that a row to encode must have."""
    return list(dict.fromkeys([*state.source_columns, get_past(state).time]))


def list_history_columns(state: FitState) -> list[str]:
    """The columns that a history must have."""
    key_columns = [name for fitted in state.holdouts for name in fitted.key.columns]
    return list(dict.fromkeys([*key_columns, get_past(state).time, *state.training_columns]))


def transform_with_history(state: FitState, data: Input, history: Input) -> Any:
    """Returns the same type of frame as `data`."""
    past, schema = get_past(state), create_source(data).schema
    passthrough = state.select_passthrough_columns(
        data.columns if isinstance(data, InMemoryInput) else list(schema)
    )
    if past.time not in schema:
        raise SchemaError(f"The data has no column {past.time!r}, the time at which history= is read.")
    history_dtype = check_history_columns(state, history)
    check_time_dtypes([past, *select_past_holdouts(state).values()], history_dtype, schema[past.time])

    if isinstance(data, InMemoryInput):
        features = _compute_features(state, data.frame, read_history(state, history))
        return data.assemble_output(passthrough, features, lambda: _find_nullable_features(state))
    if not isinstance(data, pl.LazyFrame):
        return _transform_sql(state, data, history)

    def collect_features() -> pl.DataFrame:
        frame = data.collect()
        features = _compute_features(state, frame, read_history(state, history))
        return frame.hstack(features).select(map(select_column, [*passthrough, *state.feature_names]))

    return pl.defer(collect_features, schema=transform_query(state, data, passthrough).collect_schema())


def _transform_sql(state: FitState, data: SqlData, history: Input) -> Any:
    if isinstance(history, InMemoryInput | pl.LazyFrame) or history.dialect is not data.dialect:
        raise UnsupportedError(
            "The data is in a database, so history= must be in the same one. Load the history there, or "
            "pass the data as a frame."
        )
    return query_with_history(state, data, history)


def check_history_columns(state: FitState, history: Input) -> pl.DataType:
    """Raises if `history` lacks a column or has a target of the wrong type. Returns its time's dtype."""
    source = create_source(history)
    columns = history.columns if isinstance(history, InMemoryInput) else list(source.schema)
    for name in list_history_columns(state):
        if name not in columns:
            raise SchemaError(f"history= has no column {name!r}. {suggest_name(name, columns)}")
    for target_spec in state.target_specs:
        check_target_dtypes(target_spec, source)
    return source.schema[get_past(state).time]


def read_history(state: FitState, history: Input) -> pl.DataFrame:
    """The columns of `history` that the statistics need, in memory."""
    names = list_history_columns(state)
    if isinstance(history, InMemoryInput):
        return history.frame
    if isinstance(history, pl.LazyFrame):
        return history.select(map(select_column, names)).collect()
    columns = ", ".join(map(history.dialect.quote, names))
    return history.fetch_frame(f"SELECT {columns} FROM {history.name} AS history")


def _find_nullable_features(state: FitState) -> set[str]:
    """A mean is null where the history has no earlier row. A count is not, and stays an integer."""
    means = [fitted for fitted in state.holdouts if fitted.dtype.is_float()]
    return state.find_nullable_features().union(*(fitted.feature_names for fitted in means))


def _compute_features(state: FitState, frame: pl.DataFrame, history: pl.DataFrame) -> list[pl.Series]:
    source = PolarsSource(history)
    with translate_polars_errors():
        extended = extend_to_history(state, source)
        for fitted in extended.holdouts:
            if fitted.level_mapping.can_raise_error:  # a plain lookup applies missing= and unseen=
                compute_feature_columns(extended.select_encoding(fitted), frame)
        values: RowValues = {}
        for target, part in extended.split_by_target().items():
            values |= compute_past_columns(part, source.select_target(target), frame)
        return compute_feature_columns(extended, frame, None, values)


def extend_to_history(state: FitState, history: PolarsSource) -> FitState:
    """`state` with the sums of `history`, whose new values become levels of the statistical encodings.

    Their learned values are placeholders. `history` retains its summands, and value codes of the result.
    """
    recipe_specs = zip(build_encoding_specs(state.recipe), state.fitted_encodings, strict=True)
    specs = [replace(spec, key=fitted.key, name=fitted.name) for spec, fitted in recipe_specs]
    statistics = dict(state.statistics)
    for key, batch in _aggregate_history(state, specs, history).items():
        statistics[key] = _replace_sums(statistics[key], batch, history.select_target(key.target))
    for spec in [*specs, *(spec for spec in specs if spec.encoding.merge)]:
        statistics[spec.key] = add_declared_values(spec.encoding, statistics[spec.key])
    fitted_encodings = [_extend_encoding(fitted, statistics[fitted.key]) for fitted in state.fitted_encodings]
    return replace(state, fitted_encodings=attach_priors(specs, fitted_encodings))


def _aggregate_history(
    state: FitState, specs: list[EncodingSpec], history: PolarsSource
) -> dict[Key, KeyStatistics]:
    """Validates the history's keys and targets as a fit would. Unlike training rows, it may be empty."""
    statistical_specs = [
        spec for spec, fitted in zip(specs, state.fitted_encodings, strict=True) if fitted in state.holdouts
    ]
    targets = {spec.key.target for spec in statistical_specs}
    parts = state.split_by_target()
    target_specs = {target: part.target_spec for target, part in parts.items() if target in targets}
    if history.frame.height:
        return aggregate_rows(state.recipe, statistical_specs, history, target_specs, "")[0].statistics
    for target, target_spec in target_specs.items():
        history.select_target(target).aggregate({}, target_spec)
    return {spec.key: _clear_sums(state.statistics[spec.key]) for spec in statistical_specs}


def _clear_sums(statistics: KeyStatistics) -> KeyStatistics:
    sums = {name: np.zeros_like(column) for name, column in statistics.sums.items() if name != "baseline"}
    return replace(statistics, sums=sums, row_totals=dict.fromkeys(statistics.row_totals, 0.0))


def _replace_sums(fitted: KeyStatistics, batch: KeyStatistics, history: PolarsSource) -> KeyStatistics:
    """The sums of `batch` under the value codes of `fitted`, which remains the baseline for drift."""
    cleared = _clear_sums(fitted)
    cleared = replace(cleared, sums=cleared.sums | {"baseline": fitted.baseline_row_counts})
    merged, new_codes = cleared.add_batch(batch)
    if (codes := history.value_codes.get(batch.key)) is not None:
        history.value_codes[batch.key] = recode_rows(codes, new_codes)
    return merged


def _extend_encoding(fitted: FittedEncoding, statistics: KeyStatistics) -> FittedEncoding:
    if statistics is fitted.statistics:
        return fitted
    policy, previous = fitted.encoding.get_level_policy(), fitted.level_mapping
    if fitted.statistical is None:
        # With the fit's own counts no value is new, so the codes and the columns stay the fit's.
        counts = np.pad(previous.statistics.row_counts, (0, statistics.code_count - len(previous.is_known)))
        unchanged = extend_level_mapping(policy, previous, replace(statistics, sums={"rows": counts}), True)
        return replace(fitted, level_mapping=replace(unchanged, statistics=statistics))
    level_mapping = _extend_statistical_levels(fitted, statistics)
    placeholders = dict.fromkeys(fitted.learned_values, np.zeros(level_mapping.level_count + 1))
    return replace(fitted, level_mapping=level_mapping, learned_values=placeholders)


def _extend_statistical_levels(fitted: FittedEncoding, statistics: KeyStatistics) -> LevelMapping:
    """A training row is unseen only if `levels=` excludes it. Any other value is a level without rows."""
    policy = fitted.encoding.get_level_policy()
    if policy.levels is None:
        policy = policy.model_copy(update={"unseen": "default"})
    level_mapping = extend_level_mapping(policy, fitted.level_mapping, statistics, is_frozen=False)
    if policy.missing == "level" and level_mapping.missing_index is None:
        level_mapping.level_indices[NULL_CODE] = USE_DEFAULT
    return level_mapping
