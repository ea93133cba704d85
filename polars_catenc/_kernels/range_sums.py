"""Sums over the events that each query of a timeline may read: all earlier ones, a window, or with decay.

No result depends on an event that the query may not read, not even through floating-point error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from polars_catenc._core import thresholds
from polars_catenc._core.statistics import Array
from polars_catenc._core.targets import TargetColumns
from polars_catenc._kernels.arrays import Summands, make_chunk_slices
from polars_catenc._kernels.lazy_mapping import LazyMapping
from polars_catenc._kernels.quantiles import compute_range_quantiles
from polars_catenc._kernels.threads import parallel_map
from polars_catenc._kernels.timeline import Timeline
from polars_catenc._model.fitted_encoding import FittedEncoding

type Sums = dict[str, Array]

# Decayed sums restart after this many half-lives, so no weight overflows. Earlier periods than the previous
# one are dropped: relative to the latest event, their weights are below 2 ** -128.
_PERIOD_HALF_LIVES = 128
# These first rows reveal most fractional summands without a full pass.
_SAMPLE_ROWS = 64


class RangeSums:
    """The sums of one timeline, in the queries' row order. Prefix sums are shared between its windows."""

    def __init__(self, timeline: Timeline, summands: Summands) -> None:
        self.timeline, self.summands = timeline, summands
        # Two entries cover the weights and one class. Further classes would each retain an array.
        self._get_prefix_sums = lru_cache(2)(partial(_build_prefix_sums, timeline, summands))

    def sum_preceding(self, name: str, stops: Array, starts: Array | None = None) -> Array:
        """For each query, the sum over the positions `starts:stops`. `starts` defaults to its group's.

        Sums of integers may be int32, which halves the memory traffic. Convert them before arithmetic.
        """
        group_starts = self.timeline.group_starts
        if (prefix_sums := self._get_prefix_sums(name)) is None:
            first = group_starts if starts is None else starts
            return self.compute_by_query(lambda chunk: stops[chunk] - first[chunk])
        return self.compute_by_query(
            lambda chunk: prefix_sums.sum_ranges(
                group_starts[chunk], None if starts is None else starts[chunk], stops[chunk]
            )
        )

    def sum_decayed(
        self, names: list[str], stops: Array, half_life: float, reference_times: Array
    ) -> LazyMapping[Array]:
        """For each query, the sums before `stops`, with the weights at its entry of `reference_times`.

        `reference_times` is in sorted query order, and none is earlier than an event that its query reads.
        """
        timeline, times = self.timeline, self.timeline.event_times
        if not len(times):
            return LazyMapping(names, lambda _: np.zeros(timeline.query_count))
        decay = _Decay.from_times(times, timeline.event_bounds, half_life)
        has_events = stops > timeline.group_starts
        ages = np.where(has_events, reference_times - times[stops - 1], 0)
        weights = compute_decay_weights(ages, half_life) * has_events

        def compute_sum(name: str) -> Array:
            summand = self.summands[name]
            running_sums = decay.accumulate(None if summand is None else timeline.events.sort_values(summand))
            return self.compute_by_query(lambda chunk: running_sums.take(stops[chunk] - 1) * weights[chunk])

        return LazyMapping(names, compute_sum)

    def compute_quantiles(self, fitted: FittedEncoding, targets: TargetColumns, stops: Array) -> Sums:
        """The quantiles that `fitted` requires, if any, over each query's group before `stops`."""
        if fitted.statistical is None or not fitted.statistical.required_quantiles:
            return {}
        events = self.timeline.events
        order = events.sort_values(np.arange(len(events.keys)))
        quantiles = compute_range_quantiles(fitted, targets, order, self.timeline.group_starts, stops)
        return {name: self.restore_order(values) for name, values in quantiles.items()}

    def restore_order(self, sorted_values: Array) -> Array:
        return self.compute_by_query(lambda chunk: sorted_values[chunk])

    def compute_by_query(self, compute_chunk: Callable[[slice], Array]) -> Array:
        """Computes the values of each chunk of the sorted queries, and returns them in row order."""
        results = np.empty(self.timeline.query_count, compute_chunk(slice(0)).dtype)

        def fill_chunk(chunk: slice) -> None:
            results[self.timeline.queries.get_row_indices(chunk)] = compute_chunk(chunk)

        parallel_map(fill_chunk, make_chunk_slices(len(results)), len(results))
        return results


def compute_decay_weights(ages: Array, half_life: float) -> Array:
    with np.errstate(under="ignore", over="ignore"):
        weights: Array = np.exp2(ages.astype(np.float64) / -half_life)
    return weights


@dataclass(frozen=True)
class _ExactPrefixSums:
    """Integers have no rounding error, so one prefix sum can run across all groups."""

    sums: Array

    def sum_ranges(self, group_starts: Array, starts: Array | None, stops: Array) -> Array:
        sums: Array = self.sums.take(stops, mode="wrap")
        sums -= self.sums.take(group_starts if starts is None else starts, mode="wrap")
        return sums


class _FloatPrefixSums:
    """Restarts at each group: otherwise another group's later targets would leak through rounding."""

    def __init__(self, timeline: Timeline, summand: Array) -> None:
        self.bounds, self.read_values = timeline.event_bounds, partial(timeline.events.read_chunk, summand)
        self.sums = _accumulate_by_group(self.read_values, self.bounds)

    @cached_property
    def errors(self) -> Array:
        """The rounding error of each prefix sum. A window needs it, since a difference cancels digits."""
        previous_sums = np.where(_mark_group_starts(self.bounds), 0.0, np.roll(self.sums, 1))

        def compute_errors(chunk: slice) -> Array:
            rounded, errors = _add_exactly(previous_sums[chunk], self.read_values(chunk))
            total_errors: Array = errors + (rounded - self.sums[chunk])
            return total_errors

        return _accumulate_by_group(compute_errors, self.bounds)

    def sum_ranges(self, group_starts: Array, starts: Array | None, stops: Array) -> Array:
        def read_prefix(sums: Array, positions: Array) -> Array:
            prefix_sums: Array = np.where(
                positions > group_starts, sums.take(positions - 1, mode="wrap"), 0.0
            )
            return prefix_sums

        if starts is None:
            return read_prefix(self.sums, stops)
        errors = self.errors
        rounded, error = _add_exactly(read_prefix(self.sums, stops), -read_prefix(self.sums, starts))
        sums: Array = rounded + (error + (read_prefix(errors, stops) - read_prefix(errors, starts)))
        return sums


def _build_prefix_sums(
    timeline: Timeline, summands: Summands, name: str
) -> _ExactPrefixSums | _FloatPrefixSums | None:
    """None if the sum is a row count."""
    if (summand := summands[name]) is None:
        return None
    if (integers := _narrow_to_integers(summand)) is None:
        return _FloatPrefixSums(timeline, summand)
    is_small = -int(np.iinfo(integers.dtype).min) * len(integers) < 2**31
    sums = np.zeros(len(integers) + 1, np.int32 if is_small else np.int64)
    for chunk in make_chunk_slices(len(integers)):
        values = timeline.events.read_chunk(integers, chunk).astype(sums.dtype)
        values[0] += sums[chunk.start]
        values.cumsum(dtype=sums.dtype, out=sums[1:][chunk])
    return _ExactPrefixSums(sums)


def narrow_summands(summands: Summands) -> Summands:
    """Converts integral summands once, for the `RangeSums` of several keys."""
    integers = {name: _narrow_to_integers(values) for name, values in summands.items() if values is not None}
    return {**summands, **{name: values for name, values in integers.items() if values is not None}}


def _narrow_to_integers(values: Array) -> Array | None:
    """`values` in the smallest integer type, which is the fastest to gather. None if sums are inexact."""
    if values.dtype.kind in "bi":
        return values.view(np.int8) if values.dtype == bool else values
    if values[:_SAMPLE_ROWS].round().tolist() != values[:_SAMPLE_ROWS].tolist():
        return None
    largest = max(values.max(initial=0), -values.min(initial=0))
    if largest * len(values) >= 2**53:
        return None
    integers = values.astype(np.min_scalar_type(-int(largest) - 1))
    return integers if (integers == values).all() else None


def _add_exactly(left: Array, right: Array) -> tuple[Array, Array]:
    """Knuth's TwoSum: the rounded sum, and its exact rounding error."""
    rounded = left + right
    right_part = rounded - left
    return rounded, (left - (rounded - right_part)) + (right - right_part)


def _accumulate_by_group(read_values: Callable[[slice], Array], bounds: Array) -> Array:
    """The inclusive prefix sums within each range `bounds[i]:bounds[i + 1]`, added in order."""
    sums = np.empty(bounds[-1])
    for chunk in make_chunk_slices(len(sums)):
        values = read_values(chunk).astype(np.float64)
        first, last = np.searchsorted(bounds, [chunk.start + 1, chunk.stop])
        if bounds[first - 1] < chunk.start:
            values[0] += sums[chunk.start - 1]
        _accumulate_runs(
            values, bounds[first - 1 : last + 1].clip(chunk.start, chunk.stop) - chunk.start, sums[chunk]
        )
    return sums


def _accumulate_runs(values: Array, bounds: Array, sums: Array) -> None:
    sums[:] = values
    starts, stops = bounds[:-1], bounds[1:]
    is_long = stops - starts > thresholds.MAX_INTERLEAVED_RUN_ROWS
    for start, stop in zip(starts[is_long].tolist(), stops[is_long].tolist(), strict=True):
        np.add.accumulate(values[start:stop], out=sums[start:stop])
    # Short runs advance together, one row at a time. The order of the additions is the same.
    positions, stops = starts[~is_long] + 1, stops[~is_long]
    while (is_active := positions < stops).any():
        positions, stops = positions[is_active], stops[is_active]
        sums[positions] += sums[positions - 1]
        positions += 1


def _mark_group_starts(bounds: Array) -> Array:
    """Whether each position is the first of its group."""
    is_start = np.zeros(bounds[-1] + 1, bool)
    is_start[bounds] = True
    return is_start[:-1]


@dataclass(frozen=True)
class _Decay:
    """Running sums with exponential decay. A segment is a run of events of one group and one period."""

    segment_ids: Array  # of each event
    segment_bounds: Array  # the position of each segment's first event, then the event count
    growth: Array  # each event's weight, relative to the first event of its segment
    carry_weights: Array  # at each segment's first event, the weight of the previous event of its group

    @classmethod
    def from_times(cls, times: Array, group_bounds: Array, half_life: float) -> _Decay:
        period = _PERIOD_HALF_LIVES * half_life
        periods = times // (period if times.dtype.kind == "f" else min(max(int(period), 1), 2**62))
        is_group_start = _mark_group_starts(group_bounds)
        is_start = is_group_start | np.append(True, periods[1:] != periods[:-1])
        starts, segment_ids = np.flatnonzero(is_start), np.cumsum(is_start) - 1
        growth = compute_decay_weights(times[starts][segment_ids] - times, half_life)
        has_previous = ~is_group_start[starts]
        distances = np.where(has_previous, times[starts] - times[starts - 1], 0)
        carry_weights = compute_decay_weights(distances, half_life) * has_previous
        return cls(segment_ids, np.append(starts, len(times)), growth, carry_weights)

    def accumulate(self, values: Array | None) -> Array:
        """At each event, the decayed sum of its group's values up to and including it."""
        weighted = self.growth if values is None else values * self.growth
        sums = _accumulate_by_group(weighted.__getitem__, self.segment_bounds)
        segment_ends = self.segment_bounds[1:] - 1
        segment_totals = sums[segment_ends] / self.growth[segment_ends]
        carries = np.roll(segment_totals, 1) * self.carry_weights
        running_sums: Array = (sums + carries[self.segment_ids]) / self.growth
        return running_sums
