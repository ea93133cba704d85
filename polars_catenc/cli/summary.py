"""Prints, for `build` and `fit`, the columns that a recipe skips, drops and merges."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from polars_catenc._core.normalization import normalize_series
from polars_catenc._core.statistics import FIRST_VALUE_CODE
from polars_catenc._model.display import escape_unprintable
from polars_catenc._suggest import Suggestion
from polars_catenc._suggest.spellings import find_spelling_groups
from polars_catenc.cli.terminal import print_stderr, print_stdout
from polars_catenc.errors import format_values
from polars_catenc.fit import Fit

_MAX_PRINTED_GROUPS = 3


def print_summary(fit: Fit, suggestion: Suggestion | None) -> None:
    """`suggestion` is None for a recipe from --recipe."""
    print(fit, end="\n\n")
    if suggestion is not None:
        print(*map(escape_unprintable, _describe_suggestion(fit, suggestion)), sep="\n", end="\n\n")
    elif fit.state.recipe.drop:
        print_stdout(f"Dropped: {format_values(fit.state.recipe.drop, 20)}")
    for name, groups in _find_unmerged_spellings(fit).items():
        print_stderr(
            f"Warning: column {name!r} has levels that differ only by spelling: {_format_groups(groups)}. "
            "To merge them, set `normalize = true` on its encodings."
        )


def describe_fit(fit: Fit) -> dict[str, object]:
    """The JSON fields of a command that creates or shows a fit."""
    return {
        "features": fit.feature_names,
        "categorical_features": fit.categorical_features,
        "snapshot_time": fit.snapshot_time,
        "parent_id": fit.parent_id,
    }


def _describe_suggestion(fit: Fit, suggestion: Suggestion) -> Iterator[str]:
    merged = {name: _format_groups(groups) for name, groups in suggestion.merged.items()}
    sections = [
        ("Skipped", "passed through unencoded", suggestion.skipped),
        ("Dropped", "omitted from the output", suggestion.dropped),
        ("Merged", "spellings that normalization makes one level", merged),
    ]
    for title, description, details in sections:
        yield f"{title} ({description}):" if details else f"{title}: nothing"
        yield from (f"  {name!r}: {detail}" for name, detail in details.items())
    state = fit.state
    reported_columns = {
        *state.source_columns,
        *state.recipe.training_only_columns,
        *suggestion.skipped,
        *state.recipe.drop,
        *fit.recipe.target_columns,
    }
    if unchanged := [name for name in state.columns if name not in reported_columns]:
        yield f"Not categorical, passed through: {format_values(unchanged, 20)}"
    if suggestion.fold_key:
        yield f"Fold key that keeps duplicate rows in one fold: {format_values(suggestion.fold_key)}"


def _format_groups(groups: Sequence[Sequence[str]]) -> str:
    formatted_groups = "; ".join(format_values(group) for group in groups[:_MAX_PRINTED_GROUPS])
    remaining_count = len(groups) - _MAX_PRINTED_GROUPS
    return f"{formatted_groups}; and {remaining_count:,} more" if remaining_count > 0 else formatted_groups


def _find_unmerged_spellings(fit: Fit) -> dict[str, list[list[str]]]:
    """By column, the groups of levels that `normalize` would merge and `merge` does not."""
    levels_by_column: dict[str, list[pl.Series]] = {}
    for fitted in fit.state.fitted_encodings:
        if fitted.key.normalize:
            continue
        code_counts = np.bincount(fitted.level_mapping.merged_codes, minlength=fitted.statistics.code_count)
        values = fitted.statistics.values.filter(code_counts[FIRST_VALUE_CODE:] > 0)
        for name, levels in zip(fitted.key.columns, values, strict=True):
            if levels.dtype == pl.String:
                levels_by_column.setdefault(name, []).append(levels)
    groups = {}
    for name, parts in levels_by_column.items():
        levels = pl.concat(parts)
        normalized = normalize_series(levels)
        if not normalized.equals(levels) and normalized.n_unique() < levels.n_unique():
            groups[name] = find_spelling_groups(levels.unique())
    return groups
