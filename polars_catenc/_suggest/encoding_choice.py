"""The encodings for one column or combined key. Each has its reason as its note."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from polars_catenc._core.naming import sanitize_name
from polars_catenc._suggest.baseline import KeyColumns
from polars_catenc._suggest.combinations import Combination
from polars_catenc._suggest.forward import TimeFeature
from polars_catenc._suggest.level_effects import LevelEffects
from polars_catenc._suggest.sample import Sample
from polars_catenc._suggest.screening import KeyColumn
from polars_catenc._suggest.words import build_word_target
from polars_catenc.encodings import WOE, Count, Encoding, Frequency, OneHot, Ordinal, Target

# A key gets the additional encoding only if it has more levels than the threshold. With few levels, the
# differences between folds' means tell a tree each row's fold, and it learns that fold's noise.
MANY_LEVELS_THRESHOLD = 16
FEW_LEVELS_THRESHOLD = 4
COMBINATION_COUNT_THRESHOLD = 1_000
WORD_SMOOTHINGS = {"rare": 1.0, "common": 50.0}
MAX_TREE_BINS = 255  # histogram trees can separate this many codes


@dataclass(frozen=True)
class EncodingChooser:
    sample: Sample
    effects: LevelEffects | None  # None if no encoding is supervised
    for_trees: bool
    supports_odds: bool
    per_class: bool
    max_indicators: int  # per column
    supervised_level_limit: float  # only keys with fewer levels get a supervised encoding; 0 allows none
    fold_columns: KeyColumns  # of the caller's holdout
    time: str | None  # the time column of Past
    # Oversampling makes a level's count, and so whether it is pooled, a function of its own rows' targets.
    has_duplicates: bool

    def choose_for_column(self, column: KeyColumn) -> Iterator[Encoding]:
        """Yield the column's encodings. The note of the first also describes the column."""
        noun = "level" if column.level_count == 1 else "levels"
        description = f"{column.level_count:,} {noun}. {column.note}".strip()
        for encoding in self._iter_column_encodings(column):
            yield encoding.with_options(note=f"{description} {encoding.note}".strip())
            description = ""

    def choose_for_combination(self, combination: Combination) -> Iterator[Encoding]:
        if not self._can_learn(combination.columns):
            return
        key = [combination.columns]
        note = (
            f"{combination.level_count:,} combinations. Their out-of-fold target means explain a further "
            f"{combination.gain:.2%} of the target's variance."
        )
        yield self._mean_class(key, note=note)
        if combination.level_count > COMBINATION_COUNT_THRESHOLD and self._allows_counts:
            encoding_class = Count if self.for_trees else Frequency
            note = "Many combinations are rare, and this feature indicates how reliable each mean is."
            yield self._pool_rare_levels(encoding_class(key, note=note), combination.columns)

    def choose_for_time_features(self, gains: Mapping[TimeFeature, float]) -> Iterator[Encoding]:
        """Yield one encoding for the features that differ only in their window or half-life."""
        groups: dict[tuple[KeyColumns, str, bool], list[TimeFeature]] = {}
        for feature in gains:
            groups.setdefault((feature.columns, feature.statistic, feature.span is None), []).append(feature)
        for (columns, statistic, is_cumulative), features in groups.items():
            spans: dict[str, list[object]] = {}
            for feature in [] if is_cumulative else sorted(features, key=lambda feature: feature.length):
                spans.setdefault(feature.option, []).append(feature.span)
            gain = sum(gains[feature] for feature in features)
            subject = "Target means" if statistic == "mean" else "Counts"
            rows = "all earlier rows" if is_cumulative else "recent rows"
            note = f"{subject} of {rows} explain a further {gain:.2%} of the target's variance."
            encoding_class = self._mean_class if statistic == "mean" else Count
            yield encoding_class([columns if len(columns) > 1 else columns[0]], note=note).with_options(
                **spans
            )

    @property
    def _allows_counts(self) -> bool:
        """Under Past, a count of all earlier rows only grows, and leaves the range that training saw."""
        return not self.has_duplicates and self.time is None

    @property
    def _mean_class(self) -> type[WOE | Target]:
        return WOE if self.supports_odds and not self.for_trees else Target

    def _describe_statistic(self) -> str:
        """Return the name of what `_mean_class` computes under the holdout."""
        statistic = "weight of evidence" if self._mean_class is WOE else "target mean"
        return f"out-of-fold {statistic}" if self.time is None else f"{statistic} of earlier rows"

    def _can_learn(self, columns: KeyColumns) -> bool:
        """A key that includes the fold key has each level in one fold, so it has no training data."""
        return not self.fold_columns or not set(self.fold_columns) <= set(columns)

    def _iter_column_encodings(self, column: KeyColumn) -> Iterator[Encoding]:
        if column.word_gain is not None and self.supervised_level_limit:
            yield from self._choose_for_words(column.name, column.word_gain)
            if column.words_only:
                return
        is_supervised = column.level_count < self.supervised_level_limit and self._can_learn((column.name,))
        choose_encodings = self._choose_for_trees if self.for_trees else self._choose_for_linear
        yield from choose_encodings(column, is_supervised)

    def _choose_for_words(self, column: str, gain: float) -> Iterator[Encoding]:
        """The smoothing decides which words set a row's mean and extremes, so each value adds information."""
        prefix = sanitize_name(column)
        note = f"The target means of individual words explain a further {gain:.2%} of the target's variance."
        yield build_word_target(column, f"{prefix}_words").with_options(note=note)
        if self.per_class:
            return  # each encoding already has three features for each class
        for kind, smoothing in WORD_SMOOTHINGS.items():
            encoding = build_word_target(column, f"{prefix}_{kind}_words")
            note = f"The same word features, with a smoothing that gives {kind} words more influence."
            yield encoding.with_options(smoothing=smoothing, note=note)

    def _has_level_effect(self, column: KeyColumn) -> bool:
        return self.effects is not None and self.effects.has_marginal_effect(column.name)

    def _has_dominant_effect(self, column: KeyColumn) -> bool:
        if self.effects is None or column.level_count <= FEW_LEVELS_THRESHOLD:
            return False
        return self.effects.has_dominant_effect(column.name)

    def _choose_for_trees(self, column: KeyColumn, is_supervised: bool) -> Iterator[Encoding]:
        key = [column.name]
        # Another order of a few levels whose targets do not differ only gives a tree more noise to fit.
        is_uninformative = (
            is_supervised and column.level_count <= MAX_TREE_BINS and not self._has_level_effect(column)
        )
        needs_statistics = column.level_count > MANY_LEVELS_THRESHOLD and not is_uninformative
        # Codes of levels that keep arriving only tell a tree the time, and new rows all get the same one.
        has_stable_codes = self.time is None or self.sample.has_stable_levels(column.name, self.time)
        has_target_mean = is_supervised and (
            needs_statistics or not has_stable_codes or self._has_dominant_effect(column)
        )
        if has_target_mean:
            yield Target(key, note=f"The {self._describe_statistic()} orders the levels by their effect.")
        if needs_statistics and self._allows_counts:
            count = Count(key, note="The count distinguishes frequent levels from rare ones.")
            yield self._pool_rare_levels(count, key)
        ordinal = Ordinal(key, note="Integer codes let a tree split on individual levels.")
        ordinal = self._pool_rare_levels(ordinal, key)
        is_unsafe = not has_stable_codes or (ordinal.pools_rare_levels and self.has_duplicates)
        if not (is_unsafe and has_target_mean):
            yield ordinal

    def _choose_for_linear(self, column: KeyColumn, is_supervised: bool) -> Iterator[Encoding]:
        key = [column.name]
        # `max_levels` bounds the width if the full data, or a later refit, has levels that the sample lacks.
        indicators = OneHot(key, max_levels=self.max_indicators)
        mean_note = f"the {self._describe_statistic()} replaces one-hot features."
        if column.level_count <= self.max_indicators:
            if (
                is_supervised
                and column.level_count > MANY_LEVELS_THRESHOLD
                and not self._has_level_effect(column)
            ):
                yield self._mean_class(key, note=f"Their target means are similar, so {mean_note}")
            else:
                yield indicators.with_options(note="Each level gets its own coefficient.")
            return
        if is_supervised:
            yield self._mean_class(key, note=f"With over {self.max_indicators} levels, {mean_note}")
        if not is_supervised or self._has_frequent_level_effect(column):
            yield indicators.with_options(note="The most frequent levels get their own coefficients.")
        if self._allows_counts:
            frequency = Frequency(key, note="The frequency distinguishes frequent levels from rare ones.")
            yield self._pool_rare_levels(frequency, key)

    def _has_frequent_level_effect(self, column: KeyColumn) -> bool:
        if self.effects is None or not self._allows_counts:  # the levels are chosen by their counts
            return False
        return self.effects.has_residual_effect(column.name, self.max_indicators)

    def _pool_rare_levels[Pooled: Encoding](self, encoding: Pooled, columns: Sequence[str]) -> Pooled:
        # Pooling counts all rows, so under Past it would tell earlier rows which levels come back.
        if self.time is not None or (min_count := self.sample.choose_min_count(columns)) is None:
            return encoding
        note = f"{encoding.note} Rare and unseen levels share one value."
        return encoding.with_options(min_count=min_count, note=note)
