"""One row's features, from dicts and NumPy.

Nothing here may run a Polars query or gather, even on the first call: Polars' thread pool does not survive
`fork`, so that would hang the workers of a pre-forking web server.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.keys import Key, KeyType
from polars_catenc._core.levels import (
    RAISE_ERROR,
    RETURN_NULL,
)
from polars_catenc._core.statistics import (
    FIRST_VALUE_CODE,
    NULL_CODE,
    UNSEEN_CODE,
    Array,
)
from polars_catenc._model.fit_state import FitState, require_columns
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.encodings.base import Positional, Rule
from polars_catenc.engines.polars.row_items import ItemsScorer, ItemValuesScorer
from polars_catenc.engines.polars.row_keys import KeyLookup, Row
from polars_catenc.engines.polars.row_scorer import EncodingScorer, FeatureValues
from polars_catenc.engines.polars.scalars import KeyScalar
from polars_catenc.errors import UnsupportedError


class CodeScorer(EncodingScorer):
    """For a key with one level in each row. Features are cached by code where they depend on nothing else."""

    def __init__(self, fitted: FittedEncoding, lookup: KeyLookup) -> None:
        super().__init__(fitted, lookup)
        value_count = (fitted.level_mapping.level_count + 1) * len(fitted.feature_names)
        self.is_cacheable = value_count <= thresholds.MAX_CACHED_ROW_VALUES
        self.cache: list[FeatureValues | None] = [None] * fitted.statistics.code_count

    def score_row(self, row: Row) -> FeatureValues:
        code = self.lookup.find_code(row)
        if (cached := self.cache[code]) is not None:
            return cached
        level_mapping = self.fitted.level_mapping
        level_index = int(level_mapping.level_indices[code])
        if level_index == RAISE_ERROR:
            raise self.build_policy_error(
                level_mapping.merged_codes[code] == NULL_CODE, self.lookup.convert_parts(row)
            )
        return self.nulls if level_index == RETURN_NULL else self.compute_features(code, row)

    def compute_features(self, code: int, row: Row) -> FeatureValues:
        raise NotImplementedError


class TableScorer(CodeScorer):
    """For positional and statistical encodings, whose values are tables with a row for each level."""

    def __init__(self, fitted: FittedEncoding, lookups: Mapping[Key, KeyLookup]) -> None:
        super().__init__(fitted, lookups[fitted.key])
        self.lookups = {
            source: lookups[source.key] for source in (fitted, fitted.prior) if source is not None
        }
        self.tables = {source: _build_tables(source) for source in self.lookups}
        if self.is_cacheable and fitted.prior is None:
            level_mapping = fitted.level_mapping
            columns = map(self.cast_column, self.derive_columns({fitted: slice(None)}))
            rows = list(zip(*columns, strict=True))
            self.cache = [rows[index] for index in level_mapping.group_indices.tolist()]
            for code in np.flatnonzero(np.isin(level_mapping.level_indices, (RETURN_NULL, RAISE_ERROR))):
                self.cache[code] = None

    def compute_features(self, code: int, row: Row) -> FeatureValues:
        indices = {
            source: source.level_mapping.group_indices[lookup.find_code(row)]
            for source, lookup in self.lookups.items()
        }
        return tuple(map(self.cast_value, self.derive_columns(indices)))

    def derive_columns(self, indices: Mapping[FittedEncoding, Any]) -> list[Any]:
        """Each feature, at the given index or slice of each fitted encoding's tables."""
        columns = []
        for feature in self.fitted.features:
            inputs = [self.tables[source][name][indices[source]] for source, name in feature.inputs]
            derive = feature.output.derive
            columns.append(derive(*inputs) if derive else inputs[0])
        return columns

    def cast_column(self, column: Array) -> list[Any]:
        if column.dtype == object or np.isnan(column).any():
            return list(map(self.cast_value, column.tolist()))
        return list(column.astype(self.numpy_type).tolist())


def _build_tables(fitted: FittedEncoding) -> Mapping[str, Array]:
    if not isinstance(fitted.encoding, Positional):
        return fitted.learned_values
    return {
        name: np.array(table.to_list(), dtype=object) if isinstance(table, pl.Series) else table
        for name, table in fitted.encoding.compute_level_values(fitted.level_mapping).items()
    }


class RuleScorer(CodeScorer):
    """For encodings that apply a rule to the level. A known level is cached when it first occurs."""

    def __init__(self, fitted: FittedEncoding, lookup: KeyLookup, encoding: Rule) -> None:
        super().__init__(fitted, lookup)
        self.encoding = encoding
        # Different levels often give the same values, such as one hash bucket.
        max_size = min(2**12, thresholds.MAX_CACHED_ROW_VALUES // len(fitted.feature_names))
        self.derive_features: Callable[..., FeatureValues] = lru_cache(max_size)(self._derive_features)

    def compute_features(self, code: int, row: Row) -> FeatureValues:
        fitted, key_type = self.fitted, self.lookup.types[0]
        if code == UNSEEN_CODE and fitted.applies_rule_to_unseen:
            return self.apply_rule(KeyScalar(self.lookup.convert_parts(row)[0], key_type))
        if fitted.level_mapping.level_indices[code] == fitted.level_mapping.other_index:
            features = self.apply_rule(KeyScalar("other", KeyType.TEXT))
        else:
            index = fitted.representative_codes[code] - FIRST_VALUE_CODE
            features = self.apply_rule(KeyScalar(self.lookup.levels[index] if index >= 0 else None, key_type))
        if self.is_cacheable:
            self.cache[code] = features
        return features

    def apply_rule(self, key: KeyScalar) -> FeatureValues:
        values = self.encoding.apply_rule(key, self.fitted.level_mapping)
        scalars = {
            name: value.item() if isinstance(value, np.ndarray) else value for name, value in values.items()
        }
        return self.derive_features(**scalars)

    def _derive_features(self, **values: Any) -> FeatureValues:
        features = []
        for feature in self.fitted.features:
            inputs = [values[name] for _, name in feature.inputs]
            derive = feature.output.derive
            features.append(self.cast_value(derive(*map(np.asarray, inputs)) if derive else inputs[0]))
        return tuple(features)


def _build_scorer(fitted: FittedEncoding, lookups: Mapping[Key, KeyLookup]) -> EncodingScorer:
    if fitted.key.items:
        return (ItemValuesScorer if fitted.statistical else ItemsScorer)(fitted, lookups[fitted.key])
    if isinstance(fitted.encoding, Rule):
        return RuleScorer(fitted, lookups[fitted.key], fitted.encoding)
    return TableScorer(fitted, lookups)


class RowScorer:
    """Thread-safe: its only mutable state is caches, and every thread computes the same entries."""

    def __init__(self, state: FitState) -> None:
        self.state = state
        lookups = {key: KeyLookup(statistics) for key, statistics in state.statistics.items()}
        self.scorers = [
            _build_scorer(fitted, lookups) for fitted in state.fitted_encodings if fitted.feature_names
        ]

    def score_row(self, row: Row) -> dict[str, Any]:
        values: list[Any] = []
        try:
            for scorer in self.scorers:
                values += scorer.score_row(row)
        except KeyError:
            require_columns(self.state.source_columns, map(str, row.keys()))
            raise
        except TypeError, IndexError:
            if hasattr(row, "keys"):
                raise
            raise UnsupportedError(
                f"transform_row takes a dict of one row, not a {type(row).__name__}."
            ) from None
        return dict(zip(self.state.feature_names, values, strict=True))
