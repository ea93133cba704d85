"""Features of a DataFrame.

The expressions of `lookup` can compute every feature. Four kinds have a faster path: table values, formulas
of non-null table values, indicators of levels, and the items of long string columns.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.key_expressions import canonicalize_items, select_column
from polars_catenc._core.keys import Key
from polars_catenc._core.levels import RAISE_ERROR
from polars_catenc._core.statistics import UNSEEN_CODE, Array
from polars_catenc._kernels.arrays import gather_array, gather_series
from polars_catenc._kernels.dictionary_encoder import DictionaryEncoder
from polars_catenc._kernels.index import get_key_index
from polars_catenc._kernels.threads import parallel_map
from polars_catenc._model.fit_state import FitState
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.engines.polars.aggregate import find_value_codes
from polars_catenc.engines.polars.derived_columns import (
    CHEAP_PASS_RATIO,
    compute_formula_columns,
    compute_indicator_columns,
    has_only_indicators,
    scatter_indicators,
)
from polars_catenc.engines.polars.lookup import QueryStages

# Each named value of each fitted encoding, for every row. For a key of items, each feature by its name.
type RowValues = Mapping[FittedEncoding, Mapping[str, Array | pl.Series]]


def compute_feature_columns(
    state: FitState,
    frame: pl.DataFrame,
    known_codes: Mapping[Key, Array] | None = None,
    holdout_values: RowValues | None = None,
) -> list[pl.Series]:
    """Every feature, in order. Training passes the value codes that it has, and the values under holdout."""
    codes = _find_all_codes(state, frame, known_codes or {})
    values = dict(holdout_values or {})
    columns: dict[FittedEncoding, list[pl.Series]] = {}
    gathered = []
    for fitted in state.fitted_encodings:
        if fitted in values:
            continue
        if fitted.key.items:
            if (item_columns := _compute_item_columns(fitted, frame)) is not None:
                columns[fitted] = item_columns
        elif is_tabulated(fitted, key_codes := codes[fitted.key]):
            if has_only_indicators(fitted):
                columns[fitted] = compute_indicator_columns(fitted, key_codes)
            else:
                gathered.append(fitted)
    results = parallel_map(
        lambda fitted: _gather_values(fitted, codes[fitted.key]), gathered, frame.height // CHEAP_PASS_RATIO
    )
    values.update(zip(gathered, results, strict=True))

    for fitted in values:
        if (value_columns := _convert_values(fitted, values, codes)) is not None:
            columns[fitted] = value_columns
    if remaining := [fitted for fitted in state.fitted_encodings if fitted not in columns]:
        columns |= _evaluate_expressions(remaining, frame, codes, values)
    return [column for fitted in state.fitted_encodings for column in columns[fitted]]


def _find_all_codes(
    state: FitState, frame: pl.DataFrame, known_codes: Mapping[Key, Array]
) -> Mapping[Key, Array]:
    if not (keys := [key for key in state.statistics if not key.items and key not in known_codes]):
        return known_codes
    # High-cardinality keys take longest, so they start first.
    keys.sort(key=lambda key: -state.statistics[key].code_count)
    codes = parallel_map(lambda key: find_value_codes(frame, state.statistics[key]), keys, frame.height)
    return {**known_codes, **dict(zip(keys, codes, strict=True))}


def is_tabulated(fitted: FittedEncoding, codes: Array) -> bool:
    """False if some row needs its key: as the input of a rule, or for an error message."""
    level_mapping = fitted.level_mapping
    if (
        level_mapping.can_raise_error
        and gather_array(level_mapping.level_indices == RAISE_ERROR, codes).any()
    ):
        return False
    return not (fitted.applies_rule_to_unseen and codes.min(initial=UNSEEN_CODE + 1) == UNSEEN_CODE)


def _gather_values(fitted: FittedEncoding, codes: Array) -> Mapping[str, Array | pl.Series]:
    if (arrays := fitted.array_tables) is not None:
        return {name: gather_array(table, codes) for name, table in arrays.items()}
    return {name: gather_series(table, codes) for name, table in fitted.lookup_tables.items()}


def _convert_values(
    fitted: FittedEncoding, values: RowValues, codes: Mapping[Key, Array]
) -> list[pl.Series] | None:
    """The features of `fitted` from its `values`. None if a formula needs an expression to handle null."""
    own_values, features = values[fitted], fitted.features
    if fitted.key.items:
        return [_to_column(feature.name, own_values[feature.name]) for feature in features]
    arrays = {}
    for owner, name in {source for feature in features if feature.output.derive for source in feature.inputs}:
        column = values.get(owner, {}).get(name)
        if column is None or (isinstance(column, pl.Series) and column.has_nulls()):
            return None
        arrays[owner, name] = column.to_numpy() if isinstance(column, pl.Series) else column
    derived = iter(compute_formula_columns(fitted, arrays, codes[fitted.key]) if arrays else ())
    return [
        _to_column(feature.name, own_values[feature.value_name]) if feature.is_direct else next(derived)
        for feature in features
    ]


def _to_column(name: str, values: Array | pl.Series) -> pl.Series:
    return values.alias(name) if isinstance(values, pl.Series) else pl.Series(name, values)


def _compute_item_columns(fitted: FittedEncoding, frame: pl.DataFrame) -> list[pl.Series] | None:
    """The features of a key of items. None if they have no faster path than their expressions."""
    column = frame.get_column(fitted.key.columns[0])
    if len(column) >= thresholds.MIN_DEDUPLICATED_ROWS and column.dtype == pl.String:
        encoder = DictionaryEncoder()
        ids = encoder.encode_batch(column)
        if 2 * len(encoder.values) <= len(column):
            return _gather_item_columns(fitted, encoder.values.alias(column.name), ids)
    return _compute_item_indicators(fitted, column)


def _gather_item_columns(fitted: FittedEncoding, strings: pl.Series, ids: Array) -> list[pl.Series]:
    """Splits each of the distinct `strings` once. `ids` has the index in `strings` of each row."""
    tables = _compute_item_indicators(fitted, strings)
    if tables is None:
        tables = _evaluate_expressions([fitted], strings.to_frame(), {}, {})[fitted]
    return parallel_map(lambda table: gather_series(table, ids), tables, len(ids))


def _compute_item_indicators(fitted: FittedEncoding, column: pl.Series) -> list[pl.Series] | None:
    if fitted.level_mapping.can_raise_error or not has_only_indicators(fitted):
        return None
    items = canonicalize_items(select_column("key"), column.dtype, fitted.statistics.types[0], fitted.key)
    lists = column.to_frame("key").select(items).to_series()
    # A null row becomes one null item.
    row_indices = np.repeat(np.arange(len(lists)), lists.list.len().fill_null(1).to_numpy())
    codes = get_key_index(fitted.statistics).find_codes([lists.explode(empty_as_null=False)])
    return scatter_indicators(fitted, codes, row_indices, len(lists))


def _evaluate_expressions(
    fitted_encodings: Sequence[FittedEncoding],
    frame: pl.DataFrame,
    codes: Mapping[Key, Array],
    values: RowValues,
) -> dict[FittedEncoding, list[pl.Series]]:
    """Runs the features' expressions, reusing the `codes` and `values` that are already computed."""
    stages = QueryStages(frame.schema)
    builder = stages.create_builder()
    computed: dict[object, Array | pl.Series] = dict(codes.items())
    for fitted, named_values in values.items():
        computed |= {(fitted, name): column for name, column in named_values.items()}
    inputs = []
    for index, (cache_key, column) in enumerate(computed.items()):
        name = f"{stages.prefix}_{index}"
        inputs.append(_to_column(name, column))
        builder.cache[cache_key] = pl.col(name)
    expressions = [
        builder.build_feature(fitted, feature) for fitted in fitted_encodings for feature in fitted.features
    ]
    columns = iter(stages.add_columns(frame.hstack(inputs).lazy()).select(expressions).collect())
    return {fitted: [next(columns) for _ in fitted.features] for fitted in fitted_encodings}
