"""Classification of an integer column as ids or measurements.

Adjacent values of a measurement have similar counts and target means. Those of adjacent ids are independent.
"""

import re

import numpy as np
import polars as pl

from polars_catenc._core.statistics import Array

_ID_PATTERN = re.compile(
    r"id|key|code|zip|sku|category|type|uid|(zip|post|user|item|product|customer)(code|id)"
)
_MEASUREMENT_PATTERN = re.compile(
    r"(age|amount|area|balance|cost|count|date|day|distance|duration|height|hour|income|length|minute|month"
    r"|price|qty|quantity|salary|score|second|size|time|timestamp|total|week|weight|width|year)s?"
)
_WORD_PATTERN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
MIN_VALUES = 10  # to estimate roughness
MIN_ROWS = 300


def explain_id_column(name: str, column: pl.Series, target: Array | None) -> str | None:
    """Return the reason to classify the integers as ids, or None for a measurement."""
    tokens = [token.lower() for token in _WORD_PATTERN.findall(name)]
    if any(_ID_PATTERN.fullmatch(token) for token in tokens[-1:]) or tokens[:1] == ["id"]:
        return "the column's name indicates an id"
    if any(_MEASUREMENT_PATTERN.fullmatch(token) for token in tokens):
        return None
    levels = _aggregate_by_value(column, target)
    if (levels["value"] < -1).any():
        return None
    levels = _remove_sentinels(levels)
    row_counts, values = levels["row_counts"].to_numpy(), levels["value"].to_numpy()
    if len(row_counts) < 3 or row_counts.sum() < max(MIN_ROWS, 1.5 * len(row_counts)):
        return None

    noise_variance = float(levels["sum_of_squares"].sum()) / (row_counts.sum() - len(row_counts))
    target_roughness = _compute_roughness(levels["mean"].to_numpy(), row_counts, noise_variance)
    if target_roughness is not None and target_roughness < 0.4:
        return None
    if target_roughness is not None and target_roughness > 0.6:
        return "adjacent values have unrelated target means"
    # The square root of a count has a variance near 1/4, for any mean.
    count_roughness = _compute_roughness(np.sqrt(row_counts), np.ones(len(row_counts)), 0.25)
    if count_roughness is not None and count_roughness > 0.45:
        return "adjacent values have unrelated row counts"
    if row_counts.mean() >= 5 and np.median(np.diff(values)) > 20:
        return "widely spaced values repeat exactly"
    return None


def _aggregate_by_value(column: pl.Series, target: Array | None) -> pl.DataFrame:
    """Return statistics per value, sorted. Round numbers are excluded: rounding inflates their counts."""
    frame = pl.DataFrame({"value": column}).with_columns(y=0.0 if target is None else pl.Series(target))
    y = pl.col("y")
    return (
        frame.filter(pl.col("value") % 4 != 0, pl.col("value") % 5 != 0)
        .group_by("value")
        .agg(row_counts=pl.len(), mean=y.mean(), sum_of_squares=y.var(ddof=0) * pl.len())
        .sort("value")
        .cast(pl.Float64)
    )


def _remove_sentinels(levels: pl.DataFrame) -> pl.DataFrame:
    """Remove codes for "not applicable", whose counts and targets would dominate a measurement's curve.

    They are -1, the largest value if it holds most rows, and 97 to 99, 997 to 999 and so on above the rest.
    """
    value, row_counts = pl.col("value"), pl.col("row_counts")
    power_of_ten = 10 ** value.max().clip(10).log10().ceil().clip(2)
    is_dominant = (value == value.max()) & (row_counts > row_counts.sum() / 2)
    return levels.filter(value >= 0, value < power_of_ten - 3, ~is_dominant)


def _compute_roughness(means: Array, weights: Array, noise_variance: float) -> float | None:
    """Return the von Neumann ratio of `means`: near 0 for a smooth sequence, near 1 for a shuffled one.

    A mean's sampling variance is `noise_variance / weight`. Return None if that explains the differences.
    """
    pair_count = len(means) - 1
    total_variation = (
        float(weights @ (means - np.average(means, weights=weights)) ** 2) - noise_variance * pair_count
    )
    if len(means) < MIN_VALUES or total_variation <= noise_variance * (
        8 * np.sqrt(2 * pair_count) + 0.2 * pair_count
    ):
        return None
    precision = 1 / (1 / weights[1:] + 1 / weights[:-1])
    adjacent_variation = float(precision @ np.diff(means) ** 2) - noise_variance * pair_count
    return float(adjacent_variation / (2 * precision.sum()) / (total_variation / weights.sum()))
