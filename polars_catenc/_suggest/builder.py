"""Builds a suggestion: samples the data, screens its columns, chooses encodings and records the reasons."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

import polars as pl

from polars_catenc._core import limits
from polars_catenc._core.keys import Level
from polars_catenc._model.recipe_spec import list_named_keys
from polars_catenc._suggest.combinations import select_combinations
from polars_catenc._suggest.encoding_choice import EncodingChooser
from polars_catenc._suggest.forward import select_time_features
from polars_catenc._suggest.labelled_sample import LabelledSample
from polars_catenc._suggest.level_effects import LevelEffects
from polars_catenc._suggest.names import resolve_name_collisions
from polars_catenc._suggest.profile import MAX_CLASSES, Profile, profile_data
from polars_catenc.encodings import Count, Encoding
from polars_catenc.errors import RecipeError, format_values
from polars_catenc.holdouts import Folds, Past
from polars_catenc.recipe import Recipe

MODEL_DESCRIPTIONS = {"trees": "tree models", "linear": "a linear model"}
MAX_COMBINATIONS = 20  # under Past, this also limits the windows and half-lives
MAX_INDICATORS = 32


@dataclass(frozen=True)
class Suggestion:
    recipe: Recipe
    skipped: dict[str, str]  # columns that pass through unencoded, each with its reason
    dropped: dict[str, str]  # the columns of `recipe.drop`, each with its reason
    merged: dict[str, list[list[str]]]  # by column: the sets of spellings that `normalize=True` merges
    fold_key: tuple[str, ...]  # empty unless rows are duplicated


def build_suggestion(
    data: object,
    target: str | None = None,
    *,
    positive: Level | None = None,
    classes: Sequence[Level] | None = None,
    weight: str | None = None,
    time: str | None = None,
    gap: str | float | timedelta | None = None,
    holdout: Folds | Past | None = None,
    columns: str | Sequence[str] | pl.Expr | None = None,
    model: Literal["trees", "linear"] = "trees",
) -> Suggestion:
    """Return the result of `suggest`, with the decisions that the command prints."""
    if not isinstance(model, str) or model not in MODEL_DESCRIPTIONS:
        raise RecipeError(f"model= cannot be {model!r}. Choose from {format_values(MODEL_DESCRIPTIONS)}.")
    target_options = {"positive": positive, "classes": classes, "weight": weight}
    base = _build_base_recipe(Count(columns), target, target_options, _resolve_holdout(time, gap, holdout))
    profile = profile_data(data, base, has_columns=columns is not None)
    screening, labelled = profile.screening, profile.labelled

    # The output width that the feature limit leaves for each column's widest encoding.
    max_width = limits.MAX_FEATURES // (len(screening.encoded) + MAX_COMBINATIONS) - 3
    unsupervised_reason = _explain_unsupervised(labelled, min(max_width, MAX_CLASSES))
    level_limit = 0 if unsupervised_reason else math.inf
    fold_key: tuple[str, ...] = ()
    if profile.duplicates and not unsupervised_reason and not base.holdout_is_explicit:
        fold_key = profile.duplicates.choose_fold_key(profile.sample, screening.encoded, screening.dropped)
        # A key with as many levels as the fold key has each level in one fold, so it has no training data.
        level_limit = len(profile.sample.count_level_rows(fold_key)) if fold_key else 0
        if not fold_key:
            unsupervised_reason = "rows are duplicated, and no fold key can put duplicates in the same fold"
    chooser = EncodingChooser(
        sample=profile.sample,
        effects=LevelEffects(labelled, screening) if labelled and not unsupervised_reason else None,
        for_trees=model == "trees",
        supports_odds=labelled is not None and labelled.supports_odds,
        per_class=labelled is not None and labelled.target_spec.class_count > 1,
        max_indicators=min(max_width, MAX_INDICATORS),
        supervised_level_limit=level_limit,
        fold_columns=base.holdout.columns if isinstance(base.holdout, Folds) else (),
        time=base.holdout.time if isinstance(base.holdout, Past) else None,
        has_duplicates=profile.duplicates is not None,
    )

    notes = [f"Suggested for {MODEL_DESCRIPTIONS[model]}, from {profile.sample_size} rows."]
    options: dict[str, Any] = {"encode": _choose_encodings(profile, chooser, base.holdout)}
    if unsupervised_reason:
        notes.append(f"No supervised encoding is used, because {unsupervised_reason}.")
    if fold_key:
        notes.append("The data has duplicate rows, so the holdout's key puts duplicates in the same fold.")
        options["holdout"] = Folds(key=fold_key)
    elif profile.duplicates and not unsupervised_reason:
        notes.append(
            "Duplicate rows were found. They leak their target unless the holdout puts them in the same fold."
        )
    if isinstance(base.holdout, Past):
        notes.append("Each row is encoded from earlier rows. Encode new rows with a history or a snapshot.")
        notes.append(f"The time column {base.holdout.time!r} stays in the output. Drop it before training.")
    if screening.dropped:
        options["drop"] = list(screening.dropped)
    notes += _describe_columns(profile, has_columns=columns is not None)
    recipe = base.with_options(note="\n".join(notes), **options)
    return Suggestion(recipe, screening.skipped, screening.dropped, profile.spellings, fold_key)


def _resolve_holdout(
    time: str | None, gap: str | float | timedelta | None, holdout: Folds | Past | None
) -> Folds | Past | None:
    """Return the holdout that the caller chose, or None."""
    if time is None:
        if gap is not None:
            raise RecipeError(f"gap={gap!r} needs the time of each row. Name its column with time=.")
        return holdout
    if holdout is not None:
        raise RecipeError(f"time={time!r} sets the holdout to Past, so it cannot be combined with holdout=.")
    return Past(time) if gap is None else Past(time, gap)


def _build_base_recipe(
    encoding: Encoding, target: str | None, target_options: Mapping[str, Any], holdout: Folds | Past | None
) -> Recipe:
    """Return a recipe that holds, and so validates, the caller's options."""
    options = {name: value for name, value in target_options.items() if value is not None}
    if target is None and options:
        name, value = next(iter(options.items()))
        raise RecipeError(f"{name}={value!r} applies to a target. Specify the target column too.")
    if holdout is not None:
        options["holdout"] = holdout
    return Recipe(encoding, target=target, **options)


def _explain_unsupervised(labelled: LabelledSample | None, max_classes: int) -> str | None:
    """Return the reason why no encoding can use the target, or None if there is no such reason."""
    if labelled is None:
        return "no target was given"
    if not labelled.is_sufficient:
        return "too few sampled rows have a target, or the target is constant"
    if (class_count := labelled.target_spec.class_count) > max_classes:
        return f"each would add {class_count:,} features, one for each class"
    return None


def _choose_encodings(
    profile: Profile, chooser: EncodingChooser, holdout: Folds | Past | None
) -> list[Encoding]:
    screening, labelled = profile.screening, profile.labelled
    class_count = labelled.target_spec.class_count if labelled else 1
    max_count, level_limit = MAX_COMBINATIONS // class_count, chooser.supervised_level_limit
    encodings: list[Encoding] = []
    for column in screening.encoded.values():
        encodings += chooser.choose_for_column(column)
    if labelled and level_limit and profile.history and isinstance(holdout, Past):
        history = LabelledSample(profile.history, labelled.target_spec)
        gains = select_time_features(
            history, profile.sample, screening, holdout, max_count, chooser.for_trees
        )
        encodings += chooser.choose_for_time_features(gains)
    elif labelled and level_limit:
        for combination in select_combinations(
            labelled, screening, max_count, chooser.for_trees, level_limit
        ):
            encodings += chooser.choose_for_combination(combination)
    for index, encoding in enumerate(encodings):
        if profile.spellings.keys() & list_named_keys(encoding)[0]:
            encodings[index] = encoding.with_options(normalize=True)
    passthrough_names = [name for name in profile.column_names if name not in screening.encoded]
    return list(resolve_name_collisions(encodings, passthrough_names, chooser.per_class))


def _describe_columns(profile: Profile, has_columns: bool) -> list[str]:
    """Return the lines of the recipe's note about normalized and unencoded columns."""
    screening = profile.screening
    lines = [
        f"Normalized {name!r}, which merges {format_values(groups[0], 3)}."
        for name, groups in profile.spellings.items()
    ]
    lines += [f"Skipped {name!r}: {reason}." for name, reason in screening.skipped.items()]
    if screening.skipped:
        lines.append("Skipped columns stay in the output unencoded. Drop them before training.")
    lines += [f"Dropped {name!r}: {reason}." for name, reason in screening.dropped.items()]
    integers = [name for name in screening.measurements if profile.sample.columns[name].dtype.is_integer()]
    if integers and not has_columns:
        lines.append(f"Integer columns treated as numbers, and not encoded: {format_values(integers, 20)}.")
    return lines
