"""`Fit.check`: aggregates a batch in its engine, and applies the drift rule to each key."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from numbers import Real

import numpy as np

from polars_catenc._core.key_expressions import translate_polars_errors
from polars_catenc._core.keys import Key, format_level
from polars_catenc._core.statistics import Array
from polars_catenc._drift import rule
from polars_catenc._drift.comparison import Comparison, build_comparisons, group_level_mappings
from polars_catenc._drift.finding import BinFractions, Finding
from polars_catenc._drift.result import Drift
from polars_catenc._drift.spelling import MAX_RESPELLED_FRACTION, SpellingIndex, normalize_strings
from polars_catenc._drift.verdict import EMPTY_LIST_BIN, Bins, evaluate_rule
from polars_catenc._model.display import format_level_row
from polars_catenc._model.fit_state import FitState, require_columns
from polars_catenc.engines.inputs import InMemoryInput, create_source, wrap_input
from polars_catenc.errors import RecipeError, suggest_name

_TOP_UNSEEN_COUNT = 5
_BIN_LABELS = {rule.MISSING_BIN: "missing", rule.NEW_BIN: "new values", EMPTY_LIST_BIN: "no item"}


def check_drift(
    state: FitState,
    data: object,
    columns: str | Iterable[str] | None = None,
    max_unseen: float | None = None,
    max_missing: float | None = None,
    max_psi: float | None = None,
    min_rows: int = 1,
) -> Drift:
    """Compare `data` with the training rows. Only a count per distinct value leaves the data's engine."""
    level_mappings = group_level_mappings(state)
    settings = {
        "max_unseen": _validate_limit("max_unseen", max_unseen, 1, "a fraction from 0 to 1, such as 0.05"),
        "max_missing": _validate_limit("max_missing", max_missing, 1, "a fraction from 0 to 1, such as 0.05"),
        "max_psi": _validate_limit("max_psi", max_psi, np.inf, "a non-negative number, such as 0.25"),
        "min_rows": _validate_limit("min_rows", min_rows, np.inf, "a non-negative row count"),
        "checks": len(level_mappings),
    }
    selected = dict.fromkeys(_resolve_columns(state, columns))
    batch_keys = _select_keys(level_mappings, selected)
    rows = wrap_input(data, selected, state)
    source = create_source(rows)
    require_columns(selected, rows.columns if isinstance(rows, InMemoryInput) else source.schema)
    with translate_polars_errors():
        batch = source.aggregate(dict.fromkeys(batch_keys.values(), False), None)
    findings = []
    for key, batch_key in batch_keys.items():
        statistics = batch.statistics.get(batch_key)
        for comparison in build_comparisons(state, level_mappings[key], statistics, batch.row_count):
            if all(name in selected for name in comparison.columns):
                findings.append(_build_finding(comparison, settings, key.normalize))
    return Drift(list(selected), batch.row_count, findings)


def _validate_limit(name: str, value: object, maximum: float, expected: str) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= maximum:
        raise RecipeError(f"{name} is {value!r}. Expected {expected}.")
    return float(value)


def _resolve_columns(state: FitState, columns: str | Iterable[str] | None) -> Iterable[str]:
    source_columns = state.source_columns
    if columns is None:
        return source_columns
    names = list(columns) if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
    if not names:
        raise RecipeError("columns= is empty. Name a column, or omit it to check every source column.")
    for name in names:
        if not isinstance(name, str) or name not in source_columns:
            raise RecipeError(
                f"The fit encodes no column {name!r}. {suggest_name(str(name), source_columns)}"
            )
    return names


def _select_keys(keys: Collection[Key], columns: Collection[str]) -> dict[Key, Key]:
    """Map each of the fit's keys that is needed for `columns` to the key to count in the batch."""
    batch_keys = {key: key for key in keys if all(name in columns for name in key.columns)}
    uncovered = set(columns) - {name for key in batch_keys for name in key.columns}
    for key in keys:
        if not uncovered.isdisjoint(key.columns):
            batch_keys[key] = replace(key, columns=tuple(name for name in key.columns if name in columns))
    return batch_keys


def _build_finding(
    comparison: Comparison, settings: Mapping[str, float | None], is_normalized: bool
) -> Finding:
    counts = comparison.counts
    verdict = evaluate_rule(counts, settings)
    values, alarms = verdict.values, verdict.alarms
    unseen_indices = np.flatnonzero(~counts.known & ~counts.missing & (counts.batch_rows > 0))
    if settings["max_unseen"] is None and not is_normalized:
        fraction = _compute_respelled_fraction(comparison, unseen_indices)
        if fraction > MAX_RESPELLED_FRACTION:
            values, alarms = values | {"respelled_fraction": fraction}, [*alarms, "respelled"]
    top_unseen = _list_top_unseen(comparison, unseen_indices)
    bin_fractions = _compute_bin_fractions(comparison, verdict.bins)
    return Finding(comparison.columns, values, alarms, top_unseen, bin_fractions)


def _compute_respelled_fraction(comparison: Comparison, unseen_indices: Array) -> float:
    """Return the fraction of rows that are unseen only by spelling, or 0 if it cannot exceed the limit."""
    counts, values = comparison.counts, comparison.values
    unseen_rows, row_count = counts.batch_rows[unseen_indices], counts.batch_rows.sum()
    if unseen_rows.sum() <= MAX_RESPELLED_FRACTION * row_count:
        return 0.0
    index = SpellingIndex(values.filter(counts.known & ~counts.missing))
    is_respelled = index.find_matches(normalize_strings(values[unseen_indices]))
    return float(unseen_rows[is_respelled].sum() / row_count)


def _list_top_unseen(comparison: Comparison, unseen_indices: Array) -> list[str]:
    """Return the most frequent unseen values as text. Ties are broken by value, so that engines agree."""
    batch_rows = comparison.counts.batch_rows
    if len(unseen_indices) > _TOP_UNSEEN_COUNT:
        min_rows = np.partition(batch_rows[unseen_indices], -_TOP_UNSEEN_COUNT)[-_TOP_UNSEEN_COUNT]
        unseen_indices = unseen_indices[batch_rows[unseen_indices] >= min_rows]
    candidates = comparison.values[unseen_indices].with_columns(rank=-batch_rows[unseen_indices])
    sort_columns = ["rank", *comparison.values.columns]
    top_rows = candidates.bottom_k(_TOP_UNSEEN_COUNT, by=sort_columns).sort(sort_columns).drop("rank").rows()
    return [", ".join("null" if part is None else format_level(part) for part in row) for row in top_rows]


def _compute_bin_fractions(comparison: Comparison, bins: Bins) -> list[BinFractions]:
    is_frequent = bins.bin == rule.FREQUENT_BIN  # these bins come first
    labels = [format_level_row(row) for row in comparison.values[bins.value_index[is_frequent]].rows()]
    for bin_id in bins.bin[~is_frequent].tolist():
        labels.append(_BIN_LABELS.get(bin_id, f"rare levels, group {bin_id}"))
    fit_fractions = bins.fit_rows / (bins.fit_rows.sum() or 1)
    batch_fractions = bins.batch_rows / (bins.batch_rows.sum() or 1)
    rows = zip(labels, bins.bin.tolist(), fit_fractions.tolist(), batch_fractions.tolist(), strict=True)
    return [BinFractions(*row) for row in rows]
