"""Encodings of a level's target mean, shrunk towards the global mean."""

from dataclasses import replace

from pydantic import Field

from polars_catenc._core.formula import Value, ln, where
from polars_catenc._core.keys import Key
from polars_catenc._core.levels import LevelMapping
from polars_catenc._core.options import Seed, Smoothing
from polars_catenc.encodings.base import Encoding, Output
from polars_catenc.encodings.statistical import FormulaInputs, Supervised, TimeWeighted
from polars_catenc.errors import RecipeError
from polars_catenc.holdouts import Holdout, OtherRows, Shuffle


def compute_smoothed_mean(inputs: FormulaInputs, smoothing: Value) -> Value:
    """Return the level's target mean as if it had `smoothing` more rows at the global mean."""
    smoothed_mean = (inputs.target_sum + smoothing * inputs.global_mean) / (inputs.weight_sum + smoothing)
    return where(inputs.weight_sum > 0, smoothed_mean, inputs.global_mean)


class Smoothed(Supervised, abstract=True):
    """An encoding derived from the smoothed target mean.

    Args:
        smoothing: The weight of the global mean, as a number of rows. 0 gives the level's plain mean.
    """

    smoothing: Smoothing = 5.0

    @property
    def prior_weight(self) -> float:
        return self.smoothing

    def compute_value(self, inputs: FormulaInputs) -> Value:
        return compute_smoothed_mean(inputs, self.smoothing)


class Target(Smoothed, TimeWeighted):
    """Target encoding: `(sum + smoothing * global_mean) / (count + smoothing)`.

    Each level gets the mean of its rows' targets, shrunk towards the mean of all rows (`global_mean`). `sum`
    and `count` are taken over the targets of the level's rows. An unseen value gets the global mean.
    `Recipe.fit_transform` encodes training rows under the recipe's holdout. A multiclass target gives
    one feature per class.

    Args:
        parent: A coarser column, such as the state of a city. The row's target encoding of that column
            replaces `global_mean`.
        separator: The substring on which to split each string into items, such as words. A row then counts
            once for each distinct item, and gets the mean, minimum and maximum of its items' values. A list
            column is encoded in the same way without a separator.

    Examples:
        >>> train = pl.DataFrame({"wood": ["elm", "elm", "oak", "oak"], "price": [1, 3, 5, 7]})
        >>> fit = catenc.Recipe(catenc.Target("wood", smoothing=2), target="price").fit(train)
        >>> fit.transform(pl.DataFrame({"wood": ["elm", "oak", "yew"]})).to_dict(as_series=False)
        {'wood_target': [3.0, 5.0, 4.0]}
    """

    accepts_lists = True
    parent: str | None = None
    separator: str | None = Field(default=None, min_length=1)

    def build_key(self, columns: tuple[str, ...]) -> Key:
        key = super().build_key(columns)
        if self.separator is None:
            return key
        self.check_item_options(key)
        return replace(key, items=True, separator=self.separator)

    def check_item_options(self, key: Key) -> None:
        super().check_item_options(key)
        if self.parent is not None or self.missing == "mode":
            raise RecipeError(f'Target of the items in {key} takes neither parent= nor missing="mode".')

    def build_prior_encoding(self) -> Encoding | None:
        if self.parent is None:
            return None
        return Target(
            self.parent,
            smoothing=self.smoothing,
            normalize=self.normalize,
            target=self.target,
            window=self.window,
            half_life=self.half_life,
        )

    def compute_values(self, inputs: FormulaInputs) -> dict[str, Value]:
        if self.parent is None:
            return super().compute_values(inputs)
        # The parent depends on the row, not on the level, so the mean is stored as `own + pull * prior`.
        has_rows = inputs.weight_sum > 0
        denominator = inputs.weight_sum + self.smoothing
        return {
            "own": where(has_rows, inputs.target_sum / denominator, 0.0),
            "pull": where(has_rows, self.smoothing / denominator, 1.0),
        }

    def build_outputs(self, level_mapping: LevelMapping) -> list[Output]:
        if level_mapping.statistics.key.items:
            return [Output(reduction, reduction=reduction) for reduction in ("mean", "min", "max")]
        if self.parent is None:
            return super().build_outputs(level_mapping)
        return [Output("", ("own", "pull", "prior"), lambda own, pull, prior: own + pull * prior)]


class MEstimate(Supervised, TimeWeighted):
    """M-estimate encoding: `(sum + m * global_mean) / (count + m)`.

    It equals `Target` with `smoothing=m`. An unseen value gets the global mean.

    Args:
        m: The weight of the global mean, as a number of rows.

    Examples:
        >>> train = pl.DataFrame({"wood": ["elm", "elm", "oak", "oak"], "price": [1, 3, 5, 7]})
        >>> fit = catenc.Recipe(catenc.MEstimate("wood", m=2), target="price").fit(train)
        >>> fit.transform_row({"wood": "oak"})
        {'wood_m_estimate': 5.0}
    """

    m: Smoothing = 1.0

    @property
    def prior_weight(self) -> float:
        return self.m

    def compute_value(self, inputs: FormulaInputs) -> Value:
        return compute_smoothed_mean(inputs, self.m)


class LeaveOneOut(Smoothed):
    """Leave-one-out encoding: `(sum - target + smoothing * global_mean) / (count - 1 + smoothing)`.

    A training row gets the target mean of the other rows of its level, in place of the recipe's holdout.
    New rows are encoded as by `Target`.
    A tree model can recover a training row's target from its feature, so `Recipe.fit_transform` issues a
    `LeakageWarning`.

    Examples:
        >>> import warnings
        >>> train = pl.DataFrame({"wood": ["elm", "elm", "oak", "oak"], "price": [1, 3, 5, 7]})
        >>> recipe = catenc.Recipe(catenc.LeaveOneOut("wood"), target="price")
        >>> with warnings.catch_warnings(action="ignore", category=catenc.LeakageWarning):
        ...     fit, features = recipe.fit_transform(train)
        >>> features["wood_leave_one_out"].to_list()
        [3.0, 1.0, 7.0, 5.0]
    """

    leakage_warning = (
        "LeaveOneOut lets a tree read each training row's target back from its feature. "
        "Prefer Target, which is encoded out of fold."
    )
    smoothing: Smoothing = 0.0

    def get_builtin_holdout(self) -> Holdout:
        return OtherRows()


class CatBoost(Smoothed):
    """Ordered target encoding: `(sum + smoothing * global_mean) / (count + smoothing)` over preceding rows.

    The training rows are shuffled, and each uses only the rows that precede it, in place of the recipe's
    holdout. New rows are encoded as by `Target`.

    Args:
        key: A column whose hash orders the rows, in the same way in every engine. By default, the hash of
            the row index orders them.
        seed: The seed of the shuffle.

    Examples:
        >>> train = pl.DataFrame({"wood": ["elm", "elm", "oak", "oak"], "price": [2, 2, 6, 6]})
        >>> fit, features = catenc.Recipe(catenc.CatBoost("wood"), target="price").fit_transform(train)
        >>> sorted(features["wood_catboost"])  # the first row of each level gets the global mean
        [3.0, 4.0, 4.0, 5.0]
    """

    method = "catboost"
    smoothing: Smoothing = 1.0
    key: str | None = None
    seed: Seed = 0

    def get_builtin_holdout(self) -> Holdout:
        return Shuffle(key=self.key, seed=self.seed)


class JamesStein(Supervised):
    """James-Stein encoding: `Target` with `smoothing = within_level_variance / between_level_variance`.

    A one-way analysis of variance estimates both. If the between-level variance is not positive, every
    level gets the global mean, as an unseen value does. It does not support `Past`.

    Examples:
        >>> train = pl.DataFrame({"wood": ["elm", "elm", "oak", "oak"], "price": [1, 3, 5, 7]})
        >>> fit = catenc.Recipe(catenc.JamesStein("wood"), target="price").fit(train)
        >>> round(fit.transform_row({"wood": "oak"})["wood_james_stein"], 3)
        5.75
    """

    compares_levels = True
    needs_variance = True

    def compute_value(self, inputs: FormulaInputs) -> Value:
        weight, centered_sum = inputs.weight_sum, inputs.centered_sum
        total_weight = inputs.sum_over_levels(weight)
        level_count = inputs.sum_over_levels(where(weight > 0, 1.0, 0.0))
        explained_squares = inputs.sum_over_levels(
            where(weight > 0, centered_sum * centered_sum / weight, 0.0)
        )
        total_sum = inputs.sum_over_levels(centered_sum)
        total_squares = inputs.sum_over_levels(inputs.centered_square_sum)

        tolerance = 1e-13 * total_squares  # rounding error on a constant target must not count as variance
        within_squares = _zero_if_negligible(total_squares - explained_squares, tolerance)
        between_squares = _zero_if_negligible(
            explained_squares - total_sum * total_sum / total_weight, tolerance
        )
        within_variance = inputs.cache_value(within_squares / (total_weight - level_count))
        between_mean_square = between_squares / (level_count - 1)
        squared_weights = inputs.sum_over_levels(weight * weight)
        effective_level_size = (total_weight - squared_weights / total_weight) / (level_count - 1)
        between_variance = inputs.cache_value((between_mean_square - within_variance) / effective_level_size)

        is_estimable = (level_count > 1) & (total_weight > level_count) & (between_variance > 0)
        smoothed_mean = compute_smoothed_mean(inputs, within_variance / between_variance)
        return where(is_estimable, smoothed_mean, inputs.global_mean)


def _zero_if_negligible(value: Value, tolerance: Value) -> Value:
    return where(value > tolerance, value, 0.0)


def compute_odds(probability: Value) -> Value:
    return probability / (1 - probability)


class Odds(Smoothed, TimeWeighted, abstract=True):
    """An encoding derived from the odds of a binary target."""

    needs_both_classes = True


class ProbabilityRatio(Odds):
    """Probability ratio encoding: `p / (1 - p)`, where `p` is the smoothed target mean, as in `Target`.

    The target must be binary. An unseen value gets the global odds. A ratio that is not finite is null.

    Examples:
        >>> train = pl.DataFrame({"wood": ["elm", "elm", "oak", "oak"], "sold": [0, 0, 1, 1]})
        >>> fit = catenc.Recipe(catenc.ProbabilityRatio("wood", smoothing=2), target="sold").fit(train)
        >>> fit.transform_row({"wood": "oak"})
        {'wood_probability_ratio': 3.0}
    """

    def compute_value(self, inputs: FormulaInputs) -> Value:
        return compute_odds(super().compute_value(inputs))


class LogOdds(Odds):
    """Log-odds encoding: `ln(p / (1 - p))`, where `p` is the smoothed target mean, as in `Target`.

    The target must be binary. An unseen value gets the global log-odds. A value that is not finite is null.

    Examples:
        >>> train = pl.DataFrame({"wood": ["elm", "elm", "oak", "oak"], "sold": [0, 0, 1, 1]})
        >>> fit = catenc.Recipe(catenc.LogOdds("wood", smoothing=2), target="sold").fit(train)
        >>> round(fit.transform_row({"wood": "oak"})["wood_log_odds"], 3)
        1.099
    """

    def compute_value(self, inputs: FormulaInputs) -> Value:
        return ln(compute_odds(super().compute_value(inputs)))


class WOE(Odds):
    """Weight of evidence: `logit(p) - logit(global_mean)`, where `p` is the smoothed target mean.

    The target must be binary. An unseen value gets 0. A value that is not finite is null.

    Examples:
        >>> train = pl.DataFrame({"wood": ["elm", "elm", "oak", "oak"], "sold": [0, 0, 1, 1]})
        >>> fit = catenc.Recipe(catenc.WOE("wood", smoothing=2), target="sold").fit(train)
        >>> fit.transform(pl.DataFrame({"wood": ["elm", "oak", "yew"]}))["wood_woe"].round(3).to_list()
        [-1.099, 1.099, 0.0]
    """

    def compute_value(self, inputs: FormulaInputs) -> Value:
        return ln(compute_odds(super().compute_value(inputs))) - ln(compute_odds(inputs.global_mean))
