"""Step 4: evaluates each encoding's formulas, and validates the resulting values."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_catenc._core.levels import RAISE_ERROR
from polars_catenc._core.statistics import Array
from polars_catenc._fitting.resolve_recipe import EncodingSpec
from polars_catenc._model.evaluation import evaluate_formulas, list_sum_names, require_both_classes
from polars_catenc._model.fitted_encoding import Feature, FittedEncoding
from polars_catenc.encodings.base import Positional
from polars_catenc.encodings.statistical import Statistical
from polars_catenc.engines.protocol import Source
from polars_catenc.errors import RecipeError


def evaluate_encodings(
    specs: Sequence[EncodingSpec], fitted_encodings: Sequence[FittedEncoding], source: Source
) -> tuple[FittedEncoding, ...]:
    """Completes `fitted_encodings` with their learned values and priors."""
    with_values = [
        fitted
        if fitted.statistical is None
        else replace(fitted, learned_values=_compute_values(fitted, fitted.statistical, source))
        for fitted in fitted_encodings
    ]
    completed = attach_priors(specs, with_values)
    for fitted in completed:
        _check_values(fitted)
    return completed


def attach_priors(
    specs: Sequence[EncodingSpec], fitted_encodings: Sequence[FittedEncoding]
) -> tuple[FittedEncoding, ...]:
    """Sets `prior` on each fitted encoding that follows one."""
    attached = list(fitted_encodings)
    for index, spec in enumerate(specs):
        if spec.is_prior:
            attached[index + 1] = replace(attached[index + 1], prior=attached[index])
    return tuple(attached)


def _compute_values(fitted: FittedEncoding, encoding: Statistical, source: Source) -> dict[str, Array]:
    """A statistical encoding's values from all rows. Other encodings need only their level mapping."""
    sums = {name: fitted.statistics.sums[name] for name in list_sum_names(encoding, fitted.target_spec)}
    totals = {name: fitted.statistics.get_total(name) for name in sums}
    require_both_classes(encoding, fitted.target_spec, totals, "the data")
    level_sums = {name: fitted.level_mapping.sum_by_level(column) for name, column in sums.items()}
    if encoding.required_quantiles:
        level_quantiles, global_quantiles = source.select_target(fitted.key.target).compute_quantiles(fitted)
        level_sums |= level_quantiles
        totals |= global_quantiles
    return evaluate_formulas(encoding, fitted.target_spec, level_sums, totals)


def _check_values(fitted: FittedEncoding) -> None:
    """Raises for levels that the encoding cannot encode, and for a `dtype=` that would change a value."""
    encoding, dtype = fitted.encoding, fitted.dtype
    if encoding.dtype is None:
        if encoding.output_dtype is None:
            _ = fitted.lookup_tables  # raises if the data or the recipe has no value for a level
        return
    if dtype.is_float() and all(table.dtype.is_numeric() for table in fitted.uncast_tables.values()):
        return
    # Training rows and unseen values can give fractions even if the lookup tables hold only integers.
    can_be_fractional = encoding.default_dtype == pl.Float64 and not isinstance(encoding, Positional)
    for feature in fitted.features:
        if can_be_fractional or not _is_cast_lossless(fitted, feature):
            raise RecipeError(
                f"dtype={encoding.dtype} cannot hold the values of {feature.name!r}. "
                "Choose a wider type, or leave it out."
            )


def _is_cast_lossless(fitted: FittedEncoding, feature: Feature) -> bool:
    is_allowed = pl.Series(fitted.level_mapping.level_indices != RAISE_ERROR)
    values = fitted.uncast_tables[feature.value_name].filter(is_allowed).drop_nulls()
    if feature.output.derive is not None:
        values = pl.Series(feature.output.derive(values.unique().to_numpy()))
    if not values.dtype.is_numeric() and values.dtype != pl.Boolean:
        return False
    return values.cast(fitted.dtype, strict=False).cast(values.dtype).equals(values)
