"""Samples the data, and finds its spellings, duplicates and the role of each column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from polars_catenc._core import limits
from polars_catenc._core.key_expressions import translate_polars_errors
from polars_catenc._core.keys import KeyType, get_key_type
from polars_catenc._core.normalization import normalize_series
from polars_catenc._core.targets import TargetSpec
from polars_catenc._fitting.resolve_recipe import resolve_columns
from polars_catenc._model.fit_state import require_columns
from polars_catenc._suggest.duplicates import Duplicates, find_duplicates
from polars_catenc._suggest.labelled_sample import LabelledSample
from polars_catenc._suggest.sample import Sample, add_recent_rows, draw_sample
from polars_catenc._suggest.screening import Screening, screen_columns
from polars_catenc._suggest.spellings import find_spelling_groups
from polars_catenc.encodings import Target
from polars_catenc.engines.inputs import create_source, get_declared_schema, wrap_input
from polars_catenc.errors import DataError, InsufficientDataError, RecipeError, SchemaError, UnsupportedError
from polars_catenc.holdouts import Past, format_holdout_null_message, validate_time_dtype
from polars_catenc.recipe import Recipe

MAX_CLASSES = 20  # for supervised encodings
MAX_COLUMNS = limits.MAX_ENCODINGS // 4


class NoColumnsError(SchemaError):
    """No column of the data is suitable for encoding."""


@dataclass(frozen=True)
class Profile:
    """What the sample shows about the data."""

    column_names: list[str]  # every column of the data
    sample_size: str  # as text, before duplicates were removed
    sample: Sample  # normalized and deduplicated
    history: Sample | None  # under Past: `sample`, with all of the most recent rows
    labelled: LabelledSample | None
    duplicates: Duplicates | None
    screening: Screening
    spellings: dict[str, list[list[str]]]  # for the columns to encode


def profile_data(data: object, base: Recipe, has_columns: bool) -> Profile:
    """`base` holds the caller's target, holdout and, if `has_columns`, columns."""
    rows, target = wrap_input(data), base.target
    past = base.holdout if isinstance(base.holdout, Past) else None
    schema, declared = create_source(rows).schema, get_declared_schema(rows)
    requested = _resolve_requested_columns(base, declared) if has_columns else []
    require_columns([*base.training_columns, *requested], schema)
    if past:
        validate_time_dtype(past, schema[past.time])
    eligible = [name for name in schema if name not in base.training_columns and _is_sampled(declared[name])]
    names = [name for name in schema if name in requested or name in eligible]
    if not names:
        raise _make_no_columns_error(Screening())
    text_names = [name for name in names if get_key_type(declared[name]) is KeyType.TEXT]
    keys = requested or [name for name in text_names if declared[name] != schema[name]]
    sampled_names = [*names, target, base.weight, past.time if past else None]
    sampled_schema = {name: schema[name] for name in sampled_names if name is not None}
    with translate_polars_errors():
        sample = draw_sample(rows, sampled_schema, keys)
        _validate_sample(sample, past)
        history = add_recent_rows(sample, rows, sampled_schema, keys, past.time) if past else None
    sample_size = f"{sample.total_row_count:,}"
    if sample.row_count != sample.total_row_count:
        sample_size = f"{sample.row_count:,} of {sample_size}"

    spellings = {name: groups for name in names if (groups := find_spelling_groups(sample.columns[name]))}
    sample = _normalize_columns(sample, list(spellings))
    history = history and _normalize_columns(history, list(spellings))

    candidates = requested or [name for name in names if name in text_names or schema[name].is_integer()]
    if not candidates:
        raise _make_no_columns_error(Screening())
    labelled = duplicates = None
    if target is not None:
        labelled = LabelledSample(sample, _resolve_target(base, data, sample, candidates))
        # Past already hides a row's copies from it, since they have the same time.
        if labelled.is_sufficient and not past and (duplicates := find_duplicates(sample, names, target)):
            # Duplicates would make chance patterns significant, and a row id resemble a copy of the target.
            sample = sample.filter_rows(duplicates.is_original)
            labelled = LabelledSample(sample, labelled.target_spec)

    usable_labels = labelled if labelled and labelled.is_sufficient else None
    allows_words = usable_labels is not None and usable_labels.target_spec.class_count <= MAX_CLASSES
    screening = screen_columns(sample, usable_labels, names, requested, text_names, allows_words)
    if not screening.encoded:
        raise _make_no_columns_error(screening)
    if len(screening.encoded) > MAX_COLUMNS:
        raise UnsupportedError(
            f"Found {len(screening.encoded):,} columns to encode, above the limit of {MAX_COLUMNS:,}. "
            "Select fewer with columns=."
        )
    spellings = {name: groups for name, groups in spellings.items() if name in screening.encoded}
    return Profile(list(schema), sample_size, sample, history, labelled, duplicates, screening, spellings)


def _make_no_columns_error(screening: Screening) -> NoColumnsError:
    reasons = list((screening.dropped | screening.skipped).items())[:5]
    skipped = "".join(f" Skipped {name!r}: {reason}." for name, reason in reasons)
    return NoColumnsError(
        f"Found no column to encode: none has categorical strings or integer ids.{skipped} "
        "Name the columns with columns= (--columns on the command line)."
    )


def _is_sampled(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or get_key_type(dtype) in (KeyType.TEXT, KeyType.BOOLEAN)


def _resolve_requested_columns(base: Recipe, schema: Mapping[str, pl.DataType]) -> list[str]:
    names = resolve_columns(base, schema).key_columns
    if base.target in names:
        raise RecipeError(f"columns= includes the target {base.target!r}, which would leak it. Remove it.")
    if isinstance(base.holdout, Past) and base.holdout.time in names:
        raise RecipeError(
            f"columns= includes the time column {base.holdout.time!r}, whose levels have no earlier rows. "
            "Remove it."
        )
    return names


def _validate_sample(sample: Sample, past: Past | None) -> None:
    if not sample.total_row_count:
        raise InsufficientDataError(
            "There are no rows to suggest a recipe from. Check the data and its filters."
        )
    if past:
        times = sample.columns[past.time]
        if times.has_nulls() or (times.dtype.is_float() and times.is_nan().any()):
            raise DataError(f"{format_holdout_null_message(past)}.")


def _normalize_columns(sample: Sample, names: Sequence[str]) -> Sample:
    normalized = {name: normalize_series(sample.columns[name]) for name in names}
    return replace(sample, columns={**sample.columns, **normalized})


def _resolve_target(base: Recipe, data: Any, sample: Sample, candidates: Sequence[str]) -> TargetSpec:
    """Validate the target and find its classes with a small fit on all rows; a sample could miss a class."""
    name = min(candidates, key=lambda name: sample.columns[name].n_unique())
    probe = base.with_options(encode=[Target([name], name="catenc_probe")], holdout=None)
    target_spec = probe.fit(data).state.target_spec
    assert target_spec is not None
    return target_spec
