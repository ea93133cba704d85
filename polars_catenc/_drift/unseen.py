"""Each key's unseen fraction, counted one batch at a time: memory depends on the fit, not on the data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.key_expressions import canonicalize_items, select_column, translate_polars_errors
from polars_catenc._core.keys import Key
from polars_catenc._core.levels import LevelMapping
from polars_catenc._core.statistics import FIRST_VALUE_CODE, NULL_CODE, Array
from polars_catenc._drift.comparison import group_level_mappings
from polars_catenc._drift.spelling import MAX_RESPELLED_FRACTION, SpellingIndex, normalize_strings
from polars_catenc._kernels.factorize import canonicalize_series
from polars_catenc._model.fit_state import FitState
from polars_catenc.engines.polars.aggregate import find_value_codes
from polars_catenc.engines.polars.lookup import FeatureExpressionBuilder
from polars_catenc.engines.polars.query import transform_query
from polars_catenc.engines.sql.columns.source import SourceColumns
from polars_catenc.engines.sql.connections import SqlData


@dataclass(frozen=True, order=True)
class UnseenFractions:
    """Fractions of a key's rows or, for a list key, of its items."""

    respelled: (
        float  # unseen, but equal to a known level after normalization; 0 if `unseen` is within its limit
    )
    unseen: float


class UnseenCounter:
    """Running counts for one key under one level mapping. Threads may add batches concurrently."""

    def __init__(self, level_mapping: LevelMapping) -> None:
        statistics = level_mapping.statistics
        self.key, self._statistics = statistics.key, statistics
        merged_codes, is_known = level_mapping.merged_codes, level_mapping.is_known
        self._is_unseen = ~is_known[merged_codes] & (merged_codes != NULL_CODE)
        self._spellings = SpellingIndex(statistics.values.filter(is_known[FIRST_VALUE_CODE:]))
        self._lock = Lock()
        self._counts: Counter[str] = Counter()
        # Normalized unseen values and their weights. Few of them may never need the spelling index.
        self._pending: list[tuple[pl.DataFrame, Array]] = []

    @property
    def row_count(self) -> int:
        return self._counts["rows"]

    def compute_fractions(self) -> UnseenFractions:
        value_count = self._counts["values"] or 1
        unseen_fraction = self._counts["unseen"] / value_count
        if unseen_fraction <= MAX_RESPELLED_FRACTION:
            return UnseenFractions(0.0, unseen_fraction)
        self._count_respelled()
        return UnseenFractions(self._counts["respelled"] / value_count, unseen_fraction)

    def add_batch(self, parts: Sequence[pl.Series], weights: Array, value_codes: Array | None = None) -> None:
        """Count a batch of rows.

        Args:
            parts: The key's source columns.
            weights: The number of data rows that each row represents.
            value_codes: Each row's value code, if it is already computed.
        """
        row_count = value_count = int(weights.sum())
        if self.key.items:
            parts, weights = self._explode_items(parts[0], weights)
            value_count = int(weights.sum())
        frame = pl.DataFrame(dict(zip(self.key.columns, parts, strict=True)))
        unseen_count = 0
        if value_count:
            if value_codes is None:
                with translate_polars_errors():
                    value_codes = find_value_codes(frame, self._statistics)
            unseen_indices = np.flatnonzero(self._is_unseen.take(value_codes))
            unseen_count = int(weights[unseen_indices].sum())
            if unseen_count and not self.key.normalize and self.key.edges is None:
                self._add_pending(frame[unseen_indices], weights[unseen_indices])
        with self._lock:
            self._counts.update(rows=row_count, values=value_count, unseen=unseen_count)

    def _add_pending(self, unseen_rows: pl.DataFrame, weights: Array) -> None:
        parts = map(canonicalize_series, unseen_rows, self._statistics.types, strict=True)
        # Normalizing copies the strings, so that they do not retain the buffers of their whole batch.
        normalized = normalize_strings(pl.DataFrame({str(index): part for index, part in enumerate(parts)}))
        with self._lock:
            self._pending.append((normalized, weights))
            self._counts["pending"] += len(weights)
            is_full = self._counts["pending"] > thresholds.MAX_PENDING_UNSEEN_ROWS
        if is_full:
            self._count_respelled()

    def _count_respelled(self) -> None:
        with self._lock:
            pending, self._pending, self._counts["pending"] = self._pending, [], 0
        count = sum(int(weights[self._spellings.find_matches(values)].sum()) for values, weights in pending)
        with self._lock:
            self._counts["respelled"] += count

    def _explode_items(self, lists: pl.Series, weights: Array) -> tuple[list[pl.Series], Array]:
        items = canonicalize_items(pl.col("item"), lists.dtype, self._statistics.types[0], self.key)
        with translate_polars_errors():
            frame = pl.DataFrame({"item": lists, "weight": weights}).with_columns(item=items.list.unique())
        frame = frame.explode("item", empty_as_null=False, keep_nulls=True)
        return [frame["item"]], frame["weight"].to_numpy()


def build_counters(state: FitState) -> list[UnseenCounter]:
    """Return a counter for each distinct level mapping of each key."""
    return [
        UnseenCounter(mapping) for mappings in group_level_mappings(state).values() for mapping in mappings
    ]


def transform_and_count(
    state: FitState, rows: pl.LazyFrame, counters: Sequence[UnseenCounter]
) -> pl.LazyFrame:
    """Return the transform of `rows`, as a query that adds each batch to `counters`. Execute it only once."""
    coded = {fitted.key: fitted for fitted in state.fitted_encodings if not fitted.key.items}
    names = list(state.source_columns)

    def count_batch(inputs: Sequence[pl.Series]) -> pl.Series:
        columns = dict(zip(names, inputs, strict=False))
        value_codes = {key: codes.to_numpy() for key, codes in zip(coded, inputs[len(names) :], strict=True)}
        weights = np.ones(len(inputs[0]), dtype=np.int8)
        for counter in counters:
            parts = [columns[name] for name in counter.key.columns]
            counter.add_batch(parts, weights, value_codes.get(counter.key))
        return pl.Series(weights.view(bool))

    def build_observer(builder: FeatureExpressionBuilder) -> pl.Expr:
        inputs = [*map(select_column, names), *map(builder.get_code, coded.values())]
        return pl.map_batches(inputs, count_batch, pl.Boolean, is_elementwise=True)

    passthrough_columns = state.select_passthrough_columns(rows.collect_schema().names())
    return transform_query(state, rows, passthrough_columns, build_observer=build_observer)


def build_group_query(data: SqlData, key: Key) -> str:
    """Return a query for each distinct value of the key's columns, followed by its `row_count`."""
    source = SourceColumns(data.dialect, data.schema)
    is_list = key.items and key.separator is None
    parts = [source.read_raw(name) if is_list else source.read_key(name).value for name in key.columns]
    aliases = ", ".join(f"part_{index}" for index in range(len(parts)))
    selected = ", ".join(f"{part} AS part_{index}" for index, part in enumerate(parts))
    rows = f"(SELECT {selected} FROM {data.name} AS src) AS parts"
    # A list is not grouped, since its items would be compared under the column's collation.
    if is_list:
        return f"SELECT {aliases}, 1 AS row_count FROM {rows}"
    return f"SELECT {aliases}, COUNT(*) AS row_count FROM {rows} GROUP BY {aliases}"


def count_groups(counter: UnseenCounter, groups: pl.LazyFrame) -> None:
    """Add the result of `build_group_query` to `counter`."""
    for batch in groups.collect_batches():
        *parts, weights = batch.get_columns()
        counter.add_batch(parts, weights.to_numpy())


def collect_fractions(counters: Sequence[UnseenCounter]) -> dict[tuple[str, ...], UnseenFractions]:
    """Return the fractions by key columns; the highest, where encodings of the same columns differ."""
    fractions: dict[tuple[str, ...], UnseenFractions] = {}
    for counter in counters:
        columns = counter.key.columns
        current = counter.compute_fractions()
        fractions[columns] = max(current, fractions.get(columns, current))
    return fractions
