"""Features under `Past`, for training rows, for new rows with a history, and for each level at one time."""

from collections import defaultdict

import numpy as np
import polars as pl

from polars_catenc._core.levels import USE_DEFAULT
from polars_catenc._core.statistics import Array
from polars_catenc._kernels.threads import parallel_map
from polars_catenc._model.fit_state import FitState
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.engines.polars.aggregate import PolarsSource
from polars_catenc.engines.polars.past import PastEvaluator
from polars_catenc.engines.polars.row_levels import RowLevels, build_row_values
from polars_catenc.engines.polars.time_axis import build_time_axis
from polars_catenc.holdouts import Past

type RowValues = dict[FittedEncoding, dict[str, pl.Series]]


def select_past_holdouts(state: FitState) -> dict[FittedEncoding, Past]:
    return {fitted: holdout for fitted, holdout in state.holdouts.items() if isinstance(holdout, Past)}


def compute_past_columns(
    state: FitState, history: PolarsSource, rows: pl.DataFrame | None = None
) -> RowValues:
    """The values of `rows`, or of the rows of `history`. Its value codes must be those of `state`."""
    holdouts = select_past_holdouts(state)
    if not holdouts:
        return {}
    time_column = next(iter(holdouts.values())).time
    evaluator = _create_evaluator(holdouts, history, None if rows is None else rows.get_column(time_column))

    def compute_group(encodings: list[FittedEncoding]) -> RowValues:
        first = encodings[0]
        events = RowLevels.from_frame(first, history.frame, history.value_codes.get(first.key))
        queries = None if rows is None else RowLevels.from_frame(first, rows)
        values = evaluator.compute_values(encodings, events, queries)
        return {
            fitted: build_row_values(fitted, queries or events, entry_values)
            for fitted, entry_values in zip(encodings, values, strict=True)
        }

    groups = parallel_map(compute_group, _group_by_levels(holdouts), history.frame.height)
    return {fitted: values for group in groups for fitted, values in group.items()}


def compute_level_values(
    state: FitState, history: PolarsSource, time: pl.Series
) -> dict[FittedEncoding, dict[str, Array]]:
    """The learned values of each encoding under `Past`, for a row at the single `time`."""
    holdouts = select_past_holdouts(state)
    if not holdouts:
        return {}
    evaluator = _create_evaluator(holdouts, history, time)
    values: dict[FittedEncoding, dict[str, Array]] = {}
    for encodings in _group_by_levels(holdouts):
        first = encodings[0]
        events = RowLevels.from_frame(first, history.frame, history.value_codes.get(first.key))
        # The one query row holds every level, as if they were its items.
        level_indices = np.append(np.arange(first.level_mapping.level_count), USE_DEFAULT)
        queries = RowLevels(level_indices, np.zeros(len(level_indices), np.intp))
        values |= zip(encodings, evaluator.compute_values(encodings, events, queries), strict=True)
    return values


def _create_evaluator(
    holdouts: dict[FittedEncoding, Past], history: PolarsSource, query_times: pl.Series | None
) -> PastEvaluator:
    distinct_holdouts = list(dict.fromkeys(holdouts.values()))
    axis = build_time_axis(
        distinct_holdouts, history.frame.get_column(distinct_holdouts[0].time), query_times
    )
    return PastEvaluator(axis, holdouts, history.summands, history.target_columns)


def _group_by_levels(holdouts: dict[FittedEncoding, Past]) -> list[list[FittedEncoding]]:
    """The encodings that map every row to the same level, such as the windows of one key."""
    groups = defaultdict(list)
    for fitted in holdouts:
        groups[fitted.key, fitted.encoding.missing, fitted.level_mapping.level_indices.tobytes()].append(
            fitted
        )
    # High-cardinality keys take longest, so they start first.
    return sorted(groups.values(), key=lambda group: -group[0].level_mapping.level_count)
