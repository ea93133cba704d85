"""Step 3, continued: names the features of all encodings, uniquely across the recipe."""

from collections.abc import Sequence
from itertools import islice

from polars_catenc._core import limits
from polars_catenc._core.naming import Label, disambiguate_names
from polars_catenc._fitting.resolve_recipe import EncodingSpec
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.errors import UnsupportedError


def build_feature_names(
    specs: Sequence[EncodingSpec], fitted_encodings: Sequence[FittedEncoding]
) -> list[tuple[str, ...]]:
    """The feature names of each fitted encoding. A prior has none."""
    _check_output_size(fitted_encodings)
    names, identities, feature_counts = [], [], []
    for spec, fitted in zip(specs, fitted_encodings, strict=True):
        suffix_lists = [] if spec.is_prior else _list_feature_suffixes(fitted)
        feature_counts.append(len(suffix_lists))
        prefix, columns = spec.name_prefix, spec.key.columns
        names += ["_".join([prefix, *map(str, suffixes)]) for suffixes in suffix_lists]
        identities += [(columns, prefix, suffixes) for suffixes in suffix_lists]
    unique_names = iter(disambiguate_names(names, identities))
    return [tuple(islice(unique_names, count)) for count in feature_counts]


def _list_feature_suffixes(fitted: FittedEncoding) -> list[list[str | Label]]:
    """The suffixes of each feature's name, in the order of `FittedEncoding.features`."""
    outputs = fitted.encoding.build_outputs(fitted.level_mapping)
    suffix_lists = [[output.suffix] if output.suffix else [] for output in outputs]
    if fitted.target_spec is None or not fitted.target_spec.per_class:
        return suffix_lists
    class_labels = [Label((label,)) for label in fitted.target_spec.labels]
    return [[*suffixes, label] for suffixes in suffix_lists for label in class_labels]


def _check_output_size(fitted_encodings: Sequence[FittedEncoding]) -> None:
    """Enforces the limits on features and lookup tables before either is allocated."""
    feature_count = 0
    for fitted in fitted_encodings:
        class_count = fitted.target_spec.class_count if fitted.target_spec else 1
        feature_count += fitted.encoding.count_outputs(fitted.level_mapping) * class_count
        if feature_count > limits.MAX_FEATURES:
            raise UnsupportedError(
                f"With {fitted.name!r} the recipe makes {feature_count:,} columns, "
                f"past the limit of {limits.MAX_FEATURES:,}. Set max_levels=, or choose a narrower encoding."
            )
        cell_count = fitted.statistics.code_count * fitted.encoding.estimate_level_cost(fitted.level_mapping)
        if cell_count > limits.MAX_TABLE_CELLS:
            raise UnsupportedError(
                f"The mapping of {fitted.name!r} would be too large to compute, "
                f"with {fitted.statistics.values.height:,} levels. Ask for fewer columns, or set max_levels=."
            )
