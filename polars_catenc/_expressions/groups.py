"""A fit for each group of `by=` or `over`. Most encodings fit all groups at once, and the others loop."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from polars_catenc._core.key_expressions import select_column, translate_polars_errors
from polars_catenc._core.statistics import NULL_CODE
from polars_catenc._expressions.frame_encoder import FrameEncoder
from polars_catenc._expressions.group_labels import encode_labels
from polars_catenc._expressions.group_levels import GroupLevels
from polars_catenc._expressions.group_sums import compute_group_values, needs_cell_table
from polars_catenc._expressions.partition import Partition
from polars_catenc._fitting.pipeline import fit_recipe
from polars_catenc._kernels.arrays import gather_series
from polars_catenc._model.fit_state import FitState
from polars_catenc.encodings import Flag, Hash, Impute, Ordinal, RareLabel, Replace, TargetRank
from polars_catenc.encodings.base import Encoding
from polars_catenc.encodings.statistical import Statistical
from polars_catenc.engines.polars.aggregate import PolarsSource
from polars_catenc.engines.polars.eager import compute_feature_columns
from polars_catenc.errors import CatencError, RecipeError


def build_group_key(by: object) -> pl.Expr | None:
    """Return a struct with a field for each item of `by`. Each is a struct too, as it may be a selector."""
    if by is None:
        return None
    items: Sequence[Any] = by if isinstance(by, list | tuple) else [by]
    if not items or not all(isinstance(item, str | pl.Expr) for item in items):
        raise RecipeError(f"by= takes a column name, an expression or a list of them, not {by!r}.")
    expressions = [select_column(item) if isinstance(item, str) else item for item in items]
    return pl.struct(pl.struct(item).alias(str(index)) for index, item in enumerate(expressions))


def is_group_independent(encoding: Encoding, key_dtypes: Sequence[pl.DataType]) -> bool:
    """Return whether a row's features are the same whichever rows the encoding is fitted on."""
    if _selects_levels_by_count(encoding):
        return False
    if isinstance(encoding, Ordinal):
        return encoding.order == "level" and _has_declared_levels(encoding, key_dtypes)
    return isinstance(encoding, Flag | Hash | Replace) or (
        isinstance(encoding, Impute) and not encoding.levels
    )


def _selects_levels_by_count(encoding: Encoding) -> bool:
    policy = encoding.get_level_policy()
    return policy.pools_rare_levels or policy.missing == "mode" or isinstance(encoding.cut, int)


def _has_declared_levels(encoding: Encoding, key_dtypes: Sequence[pl.DataType]) -> bool:
    """Return whether a value is a level of every fit, even one on rows that lack it."""
    is_enum = len(key_dtypes) == 1 and isinstance(key_dtypes[0], pl.Enum)
    return is_enum or encoding.levels is not None or encoding.cut is not None


def encode_by_groups(encoder: FrameEncoder, frame: pl.DataFrame, group_key: pl.Series) -> pl.Series:
    """Return what `encoder` gives for each group of `by=`, in the original row order."""
    if not frame.height:
        return encoder.encode_frame(frame)
    groups = Partition.from_columns(
        [column for item in group_key.struct.unnest() for column in item.struct.unnest()]
    )
    [encoding] = encoder.recipe.encode
    # For the plain encodings, `levels=` and `positive=` need only match a row of the whole column.
    is_plain = isinstance(encoding, Statistical) and not needs_cell_table(encoding)
    checks_groups = _selects_levels_by_count(encoding) or not is_plain
    return _encode_groups(encoder, frame, groups, checks_groups)


def encode_window_groups(encoder: FrameEncoder, frame: pl.DataFrame, groups: Partition | None) -> pl.Series:
    """Return what `encoder` gives for each group of `over` or `group_by`."""
    if groups is None:
        return encoder.encode_frame(frame)
    return _encode_groups(encoder, frame, groups, checks_groups=True)


def _encode_groups(
    encoder: FrameEncoder, frame: pl.DataFrame, groups: Partition, checks_groups: bool
) -> pl.Series:
    # An error on all rows may not apply to any one group. If it does, the loop raises it again.
    with suppress(CatencError), translate_polars_errors():
        if (features := _encode_all_groups(encoder, frame, groups, checks_groups)) is not None:
            return features
    return _encode_each_group(encoder, frame, groups)


def _encode_each_group(encoder: FrameEncoder, frame: pl.DataFrame, groups: Partition) -> pl.Series:
    sorted_rows = frame[groups.order]
    results = [
        encoder.encode_frame(sorted_rows.slice(start, size))
        for start, size in zip(groups.starts.tolist(), groups.sizes.tolist(), strict=True)
        if size
    ]
    return gather_series(pl.concat(results, rechunk=True), groups.starts[groups.ids] + groups.positions)


def _encode_all_groups(
    encoder: FrameEncoder, frame: pl.DataFrame, groups: Partition, checks_groups: bool
) -> pl.Series | None:
    """Return the features, or None if each group needs its own fit.

    One fit on all rows, without pooling, validates them and maps their values to levels.
    """
    recipe = encoder.recipe
    [encoding] = recipe.encode
    key_dtypes = [frame.schema[name] for name in recipe.key_columns]
    is_independent = is_group_independent(encoding, key_dtypes)
    if is_independent and encoding.levels is None:
        return encoder.encode_frame(frame)
    if not is_independent and not _can_fit_all_groups(encoding, key_dtypes):
        return None
    if isinstance(encoding, Statistical):
        encoding.check_time_order(recipe.holdout)

    source = PolarsSource(frame)
    state = fit_recipe(recipe.with_options(encode=[_remove_pooling(encoding)]), source)
    if state.feature_names != list(encoder.schema) or any(key.items for key in state.statistics):
        return None
    fitted = state.fitted_encodings[-1]
    source = source.select_target(fitted.key.target)
    if checks_groups and _has_unmatched_group(state, source, groups):
        return None
    if is_independent:
        return encoder.pack_features(compute_feature_columns(state, frame, source.value_codes))

    levels = {
        item: GroupLevels.select_levels(
            (item.encoding if item is fitted.prior else encoding).get_level_policy(),
            item.level_mapping,
            source.value_codes[item.key],
            groups,
        )
        for item in state.fitted_encodings
    }
    if not isinstance(encoding, Statistical):
        return encoder.pack_features([encode_labels(encoding, fitted, levels[fitted])])
    if (values := compute_group_values(state, source, levels)) is None:
        return None
    return encoder.pack_features(
        [
            feature.derive_value([values[owner][name] for owner, name in feature.inputs])
            for _, feature in state.features
        ]
    )


def _can_fit_all_groups(encoding: Encoding, key_dtypes: Sequence[pl.DataType]) -> bool:
    if isinstance(encoding.cut, int) or (encoding.levels is not None and _selects_levels_by_count(encoding)):
        return False
    if isinstance(encoding, Ordinal | TargetRank):  # a declared level has a rank even where it has no rows
        return not _has_declared_levels(encoding, key_dtypes)
    if isinstance(encoding, Statistical):
        return encoding.runs_in_sql  # the others are iterative
    if isinstance(encoding, Impute):
        return encoding.missing == "mode" and not encoding.pools_rare_levels
    return isinstance(encoding, RareLabel)


def _remove_pooling(encoding: Encoding) -> Encoding:
    """Also removes the order by frequency, so that the levels are in level order."""
    if isinstance(encoding, Ordinal):
        encoding = encoding.with_options(order="level")
    if not encoding.get_level_policy().pools_rare_levels:
        return encoding
    return encoding.with_options(min_count=None, min_share=0, max_levels=None)


def _has_unmatched_group(state: FitState, source: PolarsSource, groups: Partition) -> bool:
    """Return whether `levels=` or `positive=` may match no row of some group, which its own fit reports."""
    fitted = state.fitted_encodings[-1]
    if fitted.encoding.levels is not None:
        level_mapping = fitted.level_mapping
        is_listed = (level_mapping.level_indices >= 0) & (level_mapping.merged_codes != NULL_CODE)
        if groups.find_groups_without(is_listed.take(source.value_codes[fitted.key])).any():
            return True
    if state.recipe.positive is None or fitted.target_spec is None:
        return False
    # A group with a single label is too small to learn from, which is no error.
    positive_weights = source.summands["s0"]
    assert positive_weights is not None
    lacks_positive = groups.find_groups_without(positive_weights > 0).take(groups.ids)
    return (
        source.frame.get_column(fitted.target_spec.column).filter(lacks_positive).drop_nulls().n_unique() > 1
    )
