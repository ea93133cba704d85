"""Key statistics from a Polars DataFrame or LazyFrame."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from threading import Lock

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.key_expressions import select_column
from polars_catenc._core.keys import Key
from polars_catenc._core.statistics import Array, KeyStatistics
from polars_catenc._core.targets import TargetColumns, TargetSpec
from polars_catenc._kernels.aggregation import aggregate_by_key, aggregate_groups
from polars_catenc._kernels.dictionary_encoder import DictionaryEncoder
from polars_catenc._kernels.factorize import (
    Factorization,
    canonicalize_series,
    factorize_column,
    normalize_column,
)
from polars_catenc._kernels.index import ValueIndex, get_key_index
from polars_catenc._kernels.quantiles import Quantiles, SortedTargets
from polars_catenc._kernels.running_sums import RunningSums
from polars_catenc._kernels.short_columns import factorize_short_frame
from polars_catenc._kernels.threads import parallel_map, run_pipeline
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.engines.polars.batches import (
    COUNT_ONLY,
    Batch,
    build_summands,
    check_target,
    stream_batches,
)
from polars_catenc.engines.polars.columns import (
    build_key_view,
    read_key_column,
    read_target_columns,
)
from polars_catenc.engines.protocol import Aggregates

_CARDINALITY_SAMPLE_ROWS = 2048


class PolarsSource:
    """Reads the rows once, batch by batch.

    A DataFrame is one batch. Its value codes and targets are retained, so training hashes nothing twice.
    A LazyFrame accumulates running sums. Polars' own streaming GROUP BY retains the rows of rare levels,
    so its memory would grow with the row count.

    Args:
        rows: The training rows.
        orders: The level order of each ordered categorical column that is not an Enum.
        fold: For a LazyFrame, the fold label of each row. The target's sums are then also kept per fold.
        is_training: False if no holdout will read the retained rows, which allows smaller batches.
    """

    def __init__(
        self,
        rows: pl.DataFrame | pl.LazyFrame,
        orders: Mapping[str, pl.Series] | None = None,
        fold: pl.Expr | None = None,
        *,
        is_training: bool = True,
    ) -> None:
        self.rows, self.orders, self.fold, self.is_training = rows, orders or {}, fold, is_training
        self._target_sources: dict[str, PolarsSource] = {}
        # Retained from a single batch.
        self.value_codes: dict[Key, Array] = {}
        self.target_columns = TargetColumns([], None)
        self.summands = COUNT_ONLY
        # Retained from streamed batches: the fold labels, and each key's group codes and per-fold sums.
        self.fold_encoder = DictionaryEncoder()
        self.fold_sums: dict[Key, tuple[Array, RunningSums]] = {}

    @cached_property
    def schema(self) -> Mapping[str, pl.DataType]:
        return self.rows.collect_schema()

    @property
    def frame(self) -> pl.DataFrame:
        assert isinstance(self.rows, pl.DataFrame)
        return self.rows

    @cached_property
    def sorted_targets(self) -> SortedTargets:
        return SortedTargets(self.target_columns)

    def select_target(self, target: str | None) -> PolarsSource:
        """A source retains the columns of one target, so an encoding's own target gets another source."""
        if target is None:
            return self
        if target not in self._target_sources:
            self._target_sources[target] = PolarsSource(self.rows, self.orders, is_training=self.is_training)
        return self._target_sources[target]

    def read_distinct_levels(self, name: str, max_count: int) -> pl.Series:
        levels = self.rows.lazy().select(build_key_view(name, self.schema).value).drop_nulls()
        return levels.unique().head(max_count).collect().to_series()

    def sample_numbers(self, name: str) -> pl.Series:
        numbers = self.rows.lazy().select(select_column(name).cast(pl.Float64).fill_nan(None)).drop_nulls()
        return numbers.head(1001).collect().to_series()

    def aggregate(self, keys: Mapping[Key, bool], target_spec: TargetSpec | None) -> Aggregates:
        if not self._is_single_batch(target_spec):
            return self._aggregate_batches(keys, target_spec)
        check_totals = [] if target_spec is None else self._retain_target(target_spec)
        statistics = self._aggregate_frame({key: keys[key] for key in keys if not key.items})
        # Splitting a whole column into items at once is slower and needs more memory.
        if item_keys := {key: keys[key] for key in keys if key.items}:
            statistics |= self._aggregate_batches(item_keys, target_spec).statistics
        return Aggregates(statistics, self.frame.height, check_totals)

    def _is_single_batch(self, target_spec: TargetSpec | None) -> bool:
        if isinstance(self.rows, pl.LazyFrame):
            return False
        # Smaller batches avoid a full-length indicator column per class.
        is_per_class = target_spec is not None and target_spec.per_class
        return self.is_training or bool(self.orders) or not is_per_class

    def _retain_target(self, target_spec: TargetSpec) -> list[float]:
        """Reads the target of the whole frame, and returns the totals of its checks."""
        self.target_columns = read_target_columns(target_spec, self.frame)
        self.summands = build_summands(target_spec, self.target_columns)
        check_totals: list[float] = check_target(target_spec, self.target_columns).tolist()
        is_binary = self.summands["n"] is None and not check_totals[0]
        if is_binary and self.frame.height > thresholds.CHUNK_ROWS:
            self.summands = {**self.summands, "s0": self.target_columns.values[0] != 0}  # faster to sum
        return check_totals

    def _aggregate_batches(self, keys: Mapping[Key, bool], target_spec: TargetSpec | None) -> Aggregates:
        running_sums = {key: RunningSums(key) for key in keys}
        row_count, check_totals = 0, np.zeros(1)

        def list_tasks(batch: Batch) -> tuple[int, dict[Key, Callable[[], None]]]:
            nonlocal row_count, check_totals
            row_count += batch.row_count
            summands, fold_ids = COUNT_ONLY, None
            if target_spec is not None and batch.target_columns is not None:
                summands = build_summands(target_spec, batch.target_columns)
                check_totals = check_totals + check_target(target_spec, batch.target_columns)
            if batch.fold_labels is not None:
                fold_ids = self.fold_encoder.encode_batch(batch.fold_labels) - 1
            tasks: dict[Key, Callable[[], None]] = {}
            for key, levels in batch.levels.items():
                arguments = (summands, fold_ids) if keys[key] else (COUNT_ONLY, None)
                tasks[key] = partial(running_sums[key].add_batch, levels, *arguments)
            return batch.row_count, tasks

        run_pipeline(
            map(list_tasks, stream_batches(self.rows, self.schema, list(keys), target_spec, self.fold))
        )
        results = parallel_map(self._build_statistics, running_sums.values(), row_count) if row_count else []
        return Aggregates(dict(zip(keys, results, strict=False)), row_count, check_totals.tolist())

    def _build_statistics(self, sums: RunningSums) -> KeyStatistics:
        groups = sums.build_groups()
        statistics, group_codes = aggregate_groups(sums.key, groups, self.schema, is_distinct=True)
        if sums.has_fold_sums:
            self.fold_sums[sums.key] = group_codes, sums
        return replace(statistics, row_totals=sums.row_totals)

    def _aggregate_frame(self, keys: Mapping[Key, bool]) -> dict[Key, KeyStatistics]:
        """Aggregates keys in parallel. A column is factorized once, however many keys include it."""
        frame, schema = self.frame, self.schema
        locks = {name: Lock() for key in keys for name in key.columns}
        factorize_once = cache(self._factorize_column)
        stacked = factorize_short_frame(frame, (name for name in locks if name not in self.orders))

        def factorize_shared(name: str) -> Factorization:
            if name in stacked:
                return stacked[name]
            with locks[name]:
                return factorize_once(name)

        def aggregate_key(key: Key) -> KeyStatistics:
            if key.edges is None:
                parts = list(map(factorize_shared, key.columns))
                is_ordered = [
                    name in self.orders or isinstance(schema[name], pl.Enum) for name in key.columns
                ]
            else:
                parts, is_ordered = [factorize_column(read_key_column(frame, key.columns[0], key))], [True]
            summands = self.summands if keys[key] else COUNT_ONLY
            statistics, self.value_codes[key] = aggregate_by_key(key, parts, is_ordered, summands)
            return statistics

        scheduled_keys = list(keys)
        if frame.height >= thresholds.MIN_PARALLEL_ROWS:
            # High-cardinality keys take longest, so they start first.
            sample = frame.head(_CARDINALITY_SAMPLE_ROWS)
            cardinalities = {name: sample.get_column(name).alias("key").n_unique() for name in locks}
            scheduled_keys.sort(key=lambda key: -sum(cardinalities[name] for name in key.columns))
        results = parallel_map(aggregate_key, scheduled_keys, frame.height)
        return dict(zip(scheduled_keys, results, strict=True))

    def _factorize_column(self, name: str) -> Factorization:
        column = canonicalize_series(self.frame.get_column(name))
        if name not in self.orders:
            return factorize_column(column)
        order = canonicalize_series(self.orders[name].alias(name))
        return order, ValueIndex(order).find_codes(column)

    def compute_quantiles(self, fitted: FittedEncoding) -> Quantiles:
        if fitted.key in self.value_codes and self.target_columns.values:
            return self.sorted_targets.compute_quantiles(fitted, self.value_codes[fitted.key])
        assert fitted.target_spec is not None
        names = dict.fromkeys([*fitted.key.columns, *fitted.target_spec.columns])
        frame = self.rows.lazy().select(map(select_column, names)).collect()
        sorted_targets = SortedTargets(read_target_columns(fitted.target_spec, frame))
        return sorted_targets.compute_quantiles(fitted, find_value_codes(frame, fitted.statistics))


def find_value_codes(frame: pl.DataFrame, statistics: KeyStatistics) -> Array:
    """The value code of each row's key."""
    parts = [
        canonicalize_series(read_key_column(frame, name, statistics.key), key_type)
        for name, key_type in zip(statistics.key.columns, statistics.types, strict=True)
    ]
    if statistics.key.normalize:
        parts = [normalize_column(part) for part in parts]
    return get_key_index(statistics).find_codes(parts)
