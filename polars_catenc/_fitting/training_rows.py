"""Detects the training rows of a supervised fit, whose features would contain their own targets."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from polars_catenc._core.key_expressions import translate_polars_errors
from polars_catenc._core.keys import Key
from polars_catenc._core.statistics import KeyStatistics
from polars_catenc._fitting.fingerprints import compute_fingerprint, describe_batch, is_distinctive
from polars_catenc._fitting.resolve_target import check_target_dtypes
from polars_catenc._fitting.snapshot import has_labelled_row_before_cutoff
from polars_catenc._model.fit_state import FitState
from polars_catenc.engines.inputs import InMemoryInput, create_source, wrap_input
from polars_catenc.errors import CatencError, LeakageError


def can_leak(state: FitState, columns: Iterable[str]) -> bool:
    """Whether the fit is supervised, has a holdout, and a target is among `columns`."""
    if state.recipe.holdout is None:
        return False
    return not {target_spec.column for target_spec in state.target_specs}.isdisjoint(columns)


def make_in_sample_error(description: str) -> LeakageError:
    return LeakageError(
        f"The input is {description}, so each row's features would be computed from its own target. "
        "Use fit_transform to encode training rows, or pass in_sample=True to allow it."
    )


def reject_training_rows(state: FitState, data: object, row_count: int) -> None:
    """Raises if `data`, which has `row_count` rows, is the whole training set or one of its batches."""
    if state.snapshot is not None:
        _reject_rows_before_cutoff(state, data)
    candidates = [batch for batch in state.fingerprints if batch.row_count == row_count]
    if not state.target_specs or (row_count != state.row_count and not candidates):
        return
    columns = {*state.source_columns, *(name for spec in state.target_specs for name in spec.columns)}
    source = create_source(wrap_input(data, columns, state))
    if not can_leak(state, source.schema) or not state.source_columns.keys() <= source.schema.keys():
        return

    statistics: dict[Key, KeyStatistics] = {}
    for part in state.split_by_target().values():
        if (part_statistics := _aggregate_input(part, data)) is None:
            continue
        statistics |= part_statistics
        is_comparable = part.target_spec is not None and row_count == state.row_count
        if is_comparable and _matches_training_set(part, part_statistics):
            raise make_in_sample_error("the fit's own training set")

    # The fingerprint of a batch covers the keys of all targets.
    if not candidates or statistics.keys() != state.statistics.keys():
        return
    fingerprint = compute_fingerprint("", row_count, (statistics[key] for key in state.statistics))
    for batch in candidates:
        if batch.holds_same_rows(fingerprint) and is_distinctive(statistics.values()):
            raise make_in_sample_error(f"{describe_batch(batch)} that the fit learned from")


def _reject_rows_before_cutoff(state: FitState, data: object) -> None:
    """A snapshot holds the targets of the rows before its cutoff, however few of them `data` has."""
    rows = wrap_input(data, state.training_columns)
    query = rows.frame.lazy() if isinstance(rows, InMemoryInput) else rows
    if isinstance(query, pl.LazyFrame) and has_labelled_row_before_cutoff(state, query):
        raise make_in_sample_error("labelled rows from before the snapshot's cutoff")


def _aggregate_input(state: FitState, data: object) -> dict[Key, KeyStatistics] | None:
    """The statistics of `data` for a fit with at most one target. None if they cannot be computed."""
    target_spec = state.target_spec
    target_columns = target_spec.columns if target_spec else ()
    source = create_source(wrap_input(data, {*state.source_columns, *target_columns}, state))
    if target_spec is not None and target_spec.column not in source.schema:
        return None
    if target_spec is not None and target_spec.weight is not None and target_spec.weight not in source.schema:
        target_spec = None  # the target sums cannot be recomputed, so only row counts are compared
    keys = {key: target_spec is not None and "n" in fitted.sums for key, fitted in state.statistics.items()}
    try:
        if target_spec is not None:
            check_target_dtypes(target_spec, source)
        with translate_polars_errors():
            aggregates = source.aggregate(keys, target_spec)
    except CatencError:
        return None  # the training rows were aggregated without an error, so these are other rows
    return {key: aggregates.statistics[key] for key in keys}


def _matches_training_set(state: FitState, input_statistics: dict[Key, KeyStatistics]) -> bool:
    training_statistics = [
        fitted if "n" in input_statistics[key].sums else replace(fitted, sums={"rows": fitted.row_counts})
        for key, fitted in state.statistics.items()
    ]
    fingerprint = compute_fingerprint("", state.row_count, input_statistics.values())
    return compute_fingerprint("", state.row_count, training_statistics).holds_same_rows(fingerprint)
