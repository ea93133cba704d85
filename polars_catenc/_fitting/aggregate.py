"""Step 2: aggregates the rows by key in the engine, and validates the target from the results."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
import polars as pl

from polars_catenc._core import limits
from polars_catenc._core.key_expressions import translate_polars_errors
from polars_catenc._core.keys import Key, KeyType
from polars_catenc._core.normalization import normalize_series, normalize_text
from polars_catenc._core.statistics import FIRST_VALUE_CODE, KeyStatistics
from polars_catenc._core.targets import TargetColumns, TargetSpec, TargetSpecs
from polars_catenc._fitting.resolve_recipe import EncodingSpec, collect_keys
from polars_catenc._fitting.resolve_target import make_no_labels_error
from polars_catenc._model.recipe_spec import RecipeSpec
from polars_catenc.encodings.statistical import Statistical
from polars_catenc.engines.protocol import Aggregates, Source
from polars_catenc.engines.sql.connections import read_snapshot
from polars_catenc.engines.sql.fitting.source import SqlSource
from polars_catenc.errors import (
    DataError,
    InsufficientDataError,
    RecipeError,
    UnsupportedError,
    format_values,
)


def read_source_snapshot(source: Source) -> AbstractContextManager[None]:
    """A fit runs a query for each key, and all of them must read the same rows."""
    return read_snapshot(source.data if isinstance(source, SqlSource) else None)


def aggregate_rows(
    recipe: RecipeSpec,
    specs: Sequence[EncodingSpec],
    source: Source,
    target_specs: TargetSpecs,
    empty_message: str,
) -> tuple[Aggregates, TargetSpecs]:
    """The statistics of each key, in one pass per target, and `target_specs` with `binary` updated."""
    statistics: dict[Key, KeyStatistics] = {}
    checked_specs, row_count = {}, 0
    for target, target_spec in target_specs.items():
        aggregates, checked_specs[target] = _aggregate_target(
            recipe,
            [spec for spec in specs if spec.key.target == target],
            source.select_target(target),
            target_spec,
            empty_message,
        )
        statistics |= aggregates.statistics
        row_count = aggregates.row_count
    return Aggregates({key: statistics[key] for key in collect_keys(specs)}, row_count, []), checked_specs


def _aggregate_target(
    recipe: RecipeSpec,
    specs: Sequence[EncodingSpec],
    source: Source,
    target_spec: TargetSpec | None,
    empty_message: str,
) -> tuple[Aggregates, TargetSpec | None]:
    keys = collect_keys(specs)
    label_key = None
    if target_spec is not None and target_spec.label_type is KeyType.TEXT and recipe.classes is None:
        label_key = Key((target_spec.column,))  # collects the distinct labels in the same pass
        keys.setdefault(label_key, False)
    # An infinite weight produces NaN sums, and `_check_target_values` rejects it.
    with translate_polars_errors(), np.errstate(invalid="ignore"):
        aggregates = source.aggregate(keys, target_spec)
    if not aggregates.row_count:
        raise InsufficientDataError(f"{empty_message} Check the data, and any filter on it.")
    if target_spec is None:
        return aggregates, None

    if label_key is not None:
        _check_label_variants(target_spec, aggregates.statistics[label_key])
    non_binary_count, *error_counts = aggregates.check_totals
    _check_target_values(target_spec, source, error_counts)
    is_binary = target_spec.binary and not non_binary_count
    for encoding in () if is_binary else (spec.encoding for spec in specs):
        if isinstance(encoding, Statistical) and encoding.needs_both_classes:
            raise DataError(target_spec.describe_non_binary(encoding.class_name) + ".")
    return aggregates, replace(target_spec, binary=is_binary)


def check_statistics_size(
    specs: Sequence[EncodingSpec], source: Source, target_spec: TargetSpec | None
) -> None:
    """With many classes, counts the levels before allocating a sum for each level and class."""
    if target_spec is None or target_spec.class_count * limits.MAX_LEVELS <= limits.MAX_SUMS:
        return
    keys = {spec.key: False for spec in specs if spec.supervised}
    for key, statistics in source.aggregate(keys, None).statistics.items():
        if statistics.values.height * target_spec.class_count > limits.MAX_SUMS:
            raise UnsupportedError(
                f"The {key} has {statistics.values.height:,} levels, "
                f"too many for the {target_spec.class_count:,} classes of "
                f"{target_spec.column!r}. Use positive= for one class, or leave the column out."
            )


def require_labelled_rows(
    recipe: RecipeSpec, target_spec: TargetSpec, statistics: KeyStatistics, source: Source
) -> None:
    """Raises if no row has a target, or if none matches `positive=`, which is nearly always a typo."""
    if not statistics.get_total("n"):
        raise make_no_labels_error(target_spec.column, target_spec.weight)
    if recipe.positive is not None and not statistics.get_total("s0"):
        labels = source.read_distinct_levels(target_spec.column, 6).sort()
        error_class = RecipeError if len(labels) > 1 else InsufficientDataError
        raise error_class(
            f"positive={recipe.positive!r} matches no row of the target {target_spec.column!r}, "
            f"which holds {format_values(labels)}."
        )


def _check_target_values(target_spec: TargetSpec, source: Source, error_counts: Sequence[float]) -> None:
    """Raises for the first of `TargetSpec.build_error_conditions` that a row satisfied."""
    empty = np.zeros(0)  # only the messages are needed
    weight = None if target_spec.weight is None else empty
    messages = target_spec.build_error_conditions(TargetColumns([empty] * target_spec.class_count, weight))
    for message, count in zip(messages, error_counts, strict=True):
        if not count:
            continue
        if message == target_spec.describe_unknown_class():
            labels = source.read_distinct_levels(target_spec.column, limits.MAX_CLASSES + 5).sort()
            unknown_labels = format_values(label for label in labels if label not in target_spec.labels)
            message = target_spec.describe_unknown_class(f"the class {unknown_labels}")
        raise DataError(message + ".")


def _check_label_variants(target_spec: TargetSpec, label_statistics: KeyStatistics) -> None:
    """Raises if a string label differs from a class of the fit only by case or whitespace."""
    labels = label_statistics.values.to_series().filter(label_statistics.row_counts[FIRST_VALUE_CODE:] > 0)
    if labels.dtype != pl.String:
        return
    classes = {normalize_text(str(label)): label for label in target_spec.labels}
    for label in labels.filter(normalize_series(labels).is_in(list(classes))):
        if (expected := classes[normalize_text(label)]) != label:
            raise DataError(
                f"The target {target_spec.column!r} holds {label!r}, another spelling of the class "
                f"{expected!r}, and would count it as a different class. Use one spelling throughout."
            )
