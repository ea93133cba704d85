"""Selects the levels of a key at fit, and extends them in an update."""

import numpy as np

from polars_catenc._core.levels.declared import compute_merged_codes, resolve_listed_levels
from polars_catenc._core.levels.level_mapping import (
    RAISE_ERROR,
    RETURN_NULL,
    USE_DEFAULT,
    LevelMapping,
    find_first_index,
)
from polars_catenc._core.levels.policy import LevelPolicy, describe_missing_value, describe_unseen_value
from polars_catenc._core.statistics import (
    FIRST_VALUE_CODE,
    NULL_CODE,
    PARTIAL_NULL_CODE,
    UNSEEN_CODE,
    Array,
    KeyStatistics,
)
from polars_catenc.errors import DataError, RecipeError, format_values

_LEVEL_INDEX_BY_OPTION = {"default": USE_DEFAULT, "null": RETURN_NULL, "error": RAISE_ERROR}


def build_level_mapping(policy: LevelPolicy, statistics: KeyStatistics, row_count: int) -> LevelMapping:
    """Orders the levels as: retained values, implicit levels, *other*, missing."""
    if _keeps_each_value(policy, statistics):
        return _build_identity_mapping(policy, statistics)
    merged_codes = compute_merged_codes(policy, statistics)
    counts = _count_merged_rows(policy, statistics, merged_codes)
    candidates = _find_observed_codes(policy, statistics, merged_codes)
    if policy.levels is not None:
        candidates = _find_listed_codes(policy, statistics, candidates[counts[candidates] > 0])
    mode_code = None
    if policy.missing == "mode":
        candidate_counts = counts[candidates]
        if not np.count_nonzero(candidate_counts):
            raise DataError(f'The {statistics.key} holds only nulls, so it has no mode. Use missing="level".')
        mode_code = candidates[candidate_counts.argmax()]
        counts[mode_code] += counts[NULL_CODE]

    if policy.sorts_by_frequency:
        candidates = candidates[np.argsort(-counts[candidates], kind="stable")]
    is_retained = _apply_pooling_thresholds(policy, counts[candidates], row_count)
    level_codes = candidates[is_retained]
    if policy.levels is None and (implicit_levels := policy.list_implicit_levels(statistics)):
        implicit_codes = statistics.find_codes(statistics.build_value_frame(implicit_levels))
        level_codes = np.append(level_codes, np.setdiff1d(implicit_codes, candidates))
    pooled_codes = candidates[~is_retained]
    if len(pooled_codes):
        level_codes = np.concatenate([level_codes, [UNSEEN_CODE]])
    if policy.missing == "level" and (counts[NULL_CODE] or policy.always_has_missing):
        level_codes = np.concatenate([level_codes, [NULL_CODE]])
    return _assign_level_indices(policy, statistics, merged_codes, level_codes, pooled_codes, mode_code)


def _keeps_each_value(policy: LevelPolicy, statistics: KeyStatistics) -> bool:
    """Whether the levels are exactly the values of `statistics`, in the same order."""
    value_count = statistics.values.height
    return (
        (policy.missing == "level" or (policy.missing == "mode" and len(statistics.types) == 1))
        and policy.levels is None
        and not (policy.merge or policy.pools_rare_levels or policy.sorts_by_frequency)
        and 0 < value_count == np.count_nonzero(statistics.row_counts[FIRST_VALUE_CODE:])
    )


def _build_identity_mapping(policy: LevelPolicy, statistics: KeyStatistics) -> LevelMapping:
    """The result of `build_level_mapping` where `_keeps_each_value`, in a fifth of the passes."""
    code_count, counts = statistics.code_count, statistics.row_counts
    has_missing = policy.missing == "level" and (policy.always_has_missing or bool(counts[NULL_CODE]))
    merged_codes = np.arange(code_count, dtype=np.int32)
    level_codes = np.arange(FIRST_VALUE_CODE, code_count + has_missing, dtype=np.int32)
    level_indices = np.arange(-FIRST_VALUE_CODE, code_count - FIRST_VALUE_CODE, dtype=np.int32)
    level_indices[:FIRST_VALUE_CODE] = _LEVEL_INDEX_BY_OPTION[policy.unseen]
    if has_missing:
        level_codes[-1], level_indices[NULL_CODE] = NULL_CODE, len(level_codes) - 1
    elif policy.missing == "mode":
        merged_codes[PARTIAL_NULL_CODE] = NULL_CODE
        level_indices[NULL_CODE] = level_indices[PARTIAL_NULL_CODE] = counts[FIRST_VALUE_CODE:].argmax()
    return LevelMapping(statistics, level_indices, merged_codes, level_indices >= 0, level_codes)


def extend_level_mapping(
    policy: LevelPolicy, previous: LevelMapping, statistics: KeyStatistics, is_frozen: bool
) -> LevelMapping:
    """The level mapping after an update. Levels are only appended, and none are if `is_frozen`."""
    merged_codes = compute_merged_codes(policy, statistics)
    counts = _count_merged_rows(policy, statistics, merged_codes)
    is_new = counts > 0
    is_new[:FIRST_VALUE_CODE] = False
    is_new[previous.merged_codes[previous.is_known]] = False
    new_codes = np.flatnonzero(is_new)
    new_codes = statistics.sort_codes(new_codes) if policy.levels is None else new_codes[:0]
    pooled_codes = np.unique(previous.merged_codes[previous.is_pooled])
    pooled_codes = pooled_codes[pooled_codes >= FIRST_VALUE_CODE]

    level_codes = previous.level_codes
    has_other = previous.other_index is not None
    if policy.pools_rare_levels and len(new_codes) and (has_other or not is_frozen):
        pooled_codes = np.append(pooled_codes, new_codes)
        if not has_other:
            level_codes = np.append(level_codes, [UNSEEN_CODE])
    elif not is_frozen:
        level_codes = np.append(level_codes, new_codes)
    if policy.missing == "level" and counts[NULL_CODE] and previous.missing_index is None and not is_frozen:
        level_codes = np.append(level_codes, [NULL_CODE])
    mode_code = None
    if policy.missing == "mode":
        mode_index = previous.level_indices[NULL_CODE]
        mode_code = pooled_codes[0] if mode_index == previous.other_index else level_codes[mode_index]
    return _assign_level_indices(policy, statistics, merged_codes, level_codes, pooled_codes, mode_code)


def _count_merged_rows(policy: LevelPolicy, statistics: KeyStatistics, merged_codes: Array) -> Array:
    """The row count of each value code after merging. Raises for nulls under `missing="error"`."""
    counts = np.bincount(merged_codes, statistics.row_counts, statistics.code_count)
    if policy.missing == "error" and counts[NULL_CODE]:
        raise DataError(describe_missing_value(statistics) + ".")
    return counts


def _find_observed_codes(policy: LevelPolicy, statistics: KeyStatistics, merged_codes: Array) -> Array:
    """The merged codes of the values that occur in a row or in an Enum dtype, in level order."""
    is_observed = statistics.row_counts > 0
    if len(statistics.types) == 1 and statistics.enums:
        is_observed[FIRST_VALUE_CODE : FIRST_VALUE_CODE + len(statistics.enums[0])] = True
    observed_codes: Array = merged_codes[is_observed & (merged_codes >= FIRST_VALUE_CODE)].astype(np.intp)
    return statistics.sort_codes(np.unique(observed_codes)) if policy.merge else observed_codes


def _find_listed_codes(policy: LevelPolicy, statistics: KeyStatistics, observed_codes: Array) -> Array:
    """The value codes of `levels=`, validated against `observed_codes`."""
    listed_codes = statistics.find_codes(resolve_listed_levels(policy, statistics))
    unlisted_codes = observed_codes[~np.isin(observed_codes, listed_codes)]
    example_rows = statistics.gather_values(unlisted_codes[:6]).rows()
    examples = format_values(row[0] if len(row) == 1 else row for row in example_rows)
    if len(unlisted_codes) == len(observed_codes):
        raise RecipeError(
            f"levels= matches no row of {statistics.key}, which holds {examples or 'only nulls'}. "
            "Levels compare exactly, letter case included."
        )
    if len(unlisted_codes) and policy.unseen == "error":
        prefix, suffix = describe_unseen_value(statistics)
        raise DataError(f"{prefix}{examples}{suffix}.")
    return listed_codes


def _apply_pooling_thresholds(policy: LevelPolicy, counts: Array, row_count: int) -> Array:
    """A mask of the `counts` that satisfy `min_count=`, `min_share=` and `max_levels=`."""
    is_retained: Array = counts >= (policy.min_count or 0)
    if policy.min_share is not None:
        is_retained &= counts / row_count >= policy.min_share
    if policy.max_levels is not None:
        is_retained[np.argsort(-counts, kind="stable")[policy.max_levels :]] = False
    return is_retained


def _assign_level_indices(
    policy: LevelPolicy,
    statistics: KeyStatistics,
    merged_codes: Array,
    level_codes: Array,
    pooled_codes: Array,
    mode_code: int | None,
) -> LevelMapping:
    other_index = find_first_index(level_codes, UNSEEN_CODE)
    unseen_index = _LEVEL_INDEX_BY_OPTION[policy.unseen]
    if unseen_index == USE_DEFAULT and other_index is not None:
        unseen_index = other_index

    level_indices = np.full(len(merged_codes), unseen_index, dtype=np.int32)
    level_indices[level_codes] = np.arange(len(level_codes))
    if other_index is not None:
        level_indices[pooled_codes] = other_index
    level_indices[UNSEEN_CODE] = unseen_index
    if mode_code is not None:
        level_indices[NULL_CODE] = level_indices[mode_code]
    elif policy.missing != "level":
        level_indices[NULL_CODE] = _LEVEL_INDEX_BY_OPTION[policy.missing]

    is_known = np.zeros(len(merged_codes), dtype=bool)
    is_known[level_codes] = is_known[pooled_codes] = True
    is_known[UNSEEN_CODE] = False
    if policy.missing != "level":
        is_known[NULL_CODE] = True
    return LevelMapping(
        statistics,
        level_indices[merged_codes],
        merged_codes,
        is_known[merged_codes],
        level_codes.astype(np.int32),
    )
