"""Values under `Past`: each query row reads the history rows before its cutoff."""

from collections.abc import Mapping
from dataclasses import dataclass
from threading import Lock

import numpy as np

from polars_catenc._core.statistics import Array
from polars_catenc._core.targets import TargetColumns
from polars_catenc._kernels.arrays import Summands
from polars_catenc._kernels.lazy_mapping import LazyMapping, map_values
from polars_catenc._kernels.range_sums import (
    RangeSums,
    Sums,
    compute_decay_weights,
    narrow_summands,
)
from polars_catenc._kernels.timeline import GroupedTimeline, Timeline
from polars_catenc._model.evaluation import RECENT_PREFIX, list_sum_names
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.engines.polars.row_levels import RowLevels, evaluate_entries
from polars_catenc.engines.polars.time_axis import TimeAxis
from polars_catenc.holdouts import DecayedPast, Past, WeightedPast, WindowedPast

# The weight that all of a query's events share is kept above this, so that a ratio of decayed sums does not
# underflow to 0 / 0. Afterwards, values of that magnitude are flushed to zero.
_MIN_SHARED_WEIGHT = 2.0**-900
_MIN_DECAYED_VALUE = 2.0**-850


def flush_decayed_values(values: Mapping[str, Array]) -> None:
    """Sets the values to zero that are nonzero only because of `_MIN_SHARED_WEIGHT`."""
    for column in values.values():
        column[np.abs(column) < _MIN_DECAYED_VALUE] = 0.0


@dataclass(frozen=True)
class _Anchors:
    """A decayed weight is the weight at the query's anchor, times one that all of its events share."""

    times: Array  # by query row: the time of the latest event of any level before its cutoff
    shared_weights: Array  # by query row: the decay from that time to the cutoff


class PastEvaluator:
    """Sorts the rows by time once, and shares the totals over all levels between keys. It is thread-safe."""

    def __init__(
        self,
        axis: TimeAxis,
        holdouts: Mapping[FittedEncoding, Past],
        summands: Summands,
        targets: TargetColumns,
        group_ids: Array | None = None,
    ) -> None:
        """With `group_ids`, a training row's totals cover only the rows of its group."""
        self.axis, self.holdouts, self.summands, self.targets = (
            axis,
            holdouts,
            narrow_summands(summands),
            targets,
        )
        self.timeline = Timeline(axis.event_times, axis.query_times)
        totals_timeline = self.timeline if group_ids is None else GroupedTimeline(self.timeline, group_ids)
        self._global_sums = RangeSums(totals_timeline, self.summands)
        self._totals: dict[object, Sums] = {}
        self._anchors: dict[Past, _Anchors] = {}
        self._lock = Lock()

    def compute_values(
        self, encodings: list[FittedEncoding], events: RowLevels, queries: RowLevels | None = None
    ) -> list[dict[str, Array]]:
        """The values of each query entry, for encodings that have the same levels and so share one sort."""
        timeline, query_levels = self.timeline, queries or events
        if query_levels.row_indices is not None:
            query_times = self.axis.query_times
            timeline = Timeline(
                events.expand_to_entries(self.axis.event_times),
                None if query_times is None else query_levels.expand_to_entries(query_times),
            )
        grouped = GroupedTimeline(timeline, events.group_ids, None if queries is None else queries.group_ids)
        range_sums = RangeSums(grouped, events.expand_summands(self.summands))
        return [self._evaluate_encoding(fitted, range_sums, query_levels) for fitted in encodings]

    def _evaluate_encoding(
        self, fitted: FittedEncoding, range_sums: RangeSums, queries: RowLevels
    ) -> dict[str, Array]:
        values = evaluate_entries(fitted, queries, *self.compute_sums(fitted, range_sums, queries))
        if isinstance(self.holdouts[fitted], DecayedPast):
            flush_decayed_values(values)
        return values

    def compute_sums(
        self, fitted: FittedEncoding, range_sums: RangeSums, queries: RowLevels
    ) -> tuple[LazyMapping[Array], Sums]:
        """The sums of each query entry's level, and the totals of each query row."""
        holdout = self.holdouts[fitted]
        level_sums = self._sum_timeline(fitted, holdout, range_sums, queries)
        totals = self._get_totals(fitted, Past(holdout.time, holdout.gap))
        if isinstance(holdout, WeightedPast):
            recent_totals = self._get_totals(fitted, holdout)
            totals = totals | {RECENT_PREFIX + name: sums for name, sums in recent_totals.items()}
        return level_sums, totals

    def _get_totals(self, fitted: FittedEncoding, holdout: Past) -> Sums:
        assert fitted.statistical is not None
        names = list_sum_names(fitted.statistical, fitted.target_spec)
        cache_key = (holdout, *names, *fitted.statistical.required_quantiles)
        with self._lock:
            if cache_key not in self._totals:
                self._totals[cache_key] = dict(self._sum_timeline(fitted, holdout, self._global_sums, None))
        return self._totals[cache_key]

    def _sum_timeline(
        self, fitted: FittedEncoding, holdout: Past, range_sums: RangeSums, queries: RowLevels | None
    ) -> LazyMapping[Array]:
        """The sums under `holdout` for each entry of `queries`, or for each query row if it is None."""
        assert fitted.statistical is not None
        timeline, names = range_sums.timeline, list_sum_names(fitted.statistical, fitted.target_spec)
        stops = timeline.find_positions(*self.axis.convert_delays(holdout.numeric_gap))
        if isinstance(holdout, DecayedPast):
            anchors = self._get_anchors(holdout)
            times, weights = anchors.times, anchors.shared_weights
            if queries is not None:
                times, weights = queries.expand_to_entries(times), queries.expand_to_entries(weights)
            sums = range_sums.sum_decayed(
                names, stops, self._get_half_life(holdout), timeline.queries.sort_values(times)
            )
            return map_values(lambda column: column * weights, sums)
        starts = None
        if isinstance(holdout, WindowedPast):
            starts = timeline.find_positions(
                *self.axis.convert_delays(holdout.numeric_gap, holdout.numeric_span)
            )
        sums = LazyMapping(names, lambda name: range_sums.sum_preceding(name, stops, starts))
        return sums | range_sums.compute_quantiles(fitted, self.targets, stops)

    def _get_half_life(self, holdout: DecayedPast) -> float:
        return holdout.numeric_span * self.axis.ticks_per_unit

    def _get_anchors(self, holdout: DecayedPast) -> _Anchors:
        if holdout in self._anchors:
            return self._anchors[holdout]
        timeline, (delay,) = self._global_sums.timeline, self.axis.convert_delays(holdout.numeric_gap)
        cutoffs, stops = timeline.query_times - delay, timeline.find_positions(delay)
        latest_times = cutoffs.copy()
        has_events = stops > timeline.group_starts
        latest_times[has_events] = timeline.event_times[stops[has_events] - 1]
        ages = (cutoffs - latest_times).astype(np.float64) - self.axis.get_truncation(holdout.numeric_gap)
        weights = compute_decay_weights(ages.clip(0), self._get_half_life(holdout)).clip(_MIN_SHARED_WEIGHT)
        times = np.empty_like(latest_times)
        times[timeline.queries.get_row_indices(slice(None))] = latest_times
        self._anchors[holdout] = _Anchors(times, self._global_sums.restore_order(weights))
        return self._anchors[holdout]
