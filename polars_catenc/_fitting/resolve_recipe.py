"""Step 1: resolves a recipe to one `EncodingSpec` for each pair of an encoding and a key."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_catenc._core.keys import Key, KeyType, get_key_type
from polars_catenc._core.naming import disambiguate_names, sanitize_name
from polars_catenc._model.recipe_spec import RecipeSpec, list_named_keys
from polars_catenc.encodings.base import Encoding
from polars_catenc.encodings.statistical import Statistical
from polars_catenc.errors import RecipeError, SchemaError


@dataclass(frozen=True)
class EncodingSpec:
    """One encoding of one key."""

    encoding: Encoding
    key: Key
    name_prefix: str  # of its feature names
    name: str = ""  # `name_prefix`, made unique
    is_prior: bool = False  # whether it is the prior of the next spec

    @property
    def supervised(self) -> bool:
        return isinstance(self.encoding, Statistical) and self.encoding.supervised


def resolve_columns[R: RecipeSpec](recipe: R, schema: Mapping[str, pl.DataType]) -> R:
    """Replaces selectors and omitted `columns` with column names from `schema`."""
    if recipe.has_explicit_columns:
        return recipe
    encodings = []
    for encoding, columns in zip(recipe.encode, select_columns(recipe, schema), strict=True):
        if not columns:
            is_default = encoding.columns is None
            reason = "no text column is left for it" if is_default else "its selector matches none"
            raise SchemaError(f"{encoding.class_name} has no column to encode: {reason}. Name its columns.")
        encodings.append(encoding.with_options(columns=columns))
    return recipe.with_options(encode=encodings)


def select_columns(
    recipe: RecipeSpec, schema: Mapping[str, pl.DataType]
) -> list[Sequence[str | Sequence[str]]]:
    """The columns of each encoding, possibly none. Training and dropped columns are never selected."""
    excluded = {*recipe.training_columns, *recipe.drop}
    selections = {
        index: [name for name in _expand_selector(encoding, encoding.columns, schema) if name not in excluded]
        for index, encoding in enumerate(recipe.encode)
        if isinstance(encoding.columns, pl.Expr)
    }
    used = excluded.union(recipe.key_columns, *selections.values())
    default_columns = [
        name for name, dtype in schema.items() if get_key_type(dtype) is KeyType.TEXT and name not in used
    ]
    return [
        encoding.columns if isinstance(encoding.columns, tuple) else selections.get(index, default_columns)
        for index, encoding in enumerate(recipe.encode)
    ]


def _expand_selector(
    encoding: Encoding, selector: pl.Expr, schema: Mapping[str, pl.DataType]
) -> tuple[str, ...]:
    try:
        return pl.selectors.expand_selector(schema, selector)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise SchemaError(
            f"The selector of {encoding.class_name} does not match the schema: {reason}."
        ) from error


def build_encoding_specs(recipe: RecipeSpec) -> list[EncodingSpec]:
    """The specs in recipe order, each preceded by its prior if it has one."""
    specs = []
    for encoding in recipe.encode:
        keys = list_named_keys(encoding)
        if encoding.name is not None and len(keys) > 1:
            raise RecipeError(
                f"name={encoding.name!r} can name only one column, but {encoding.class_name} has {len(keys)}."
            )
        specs += _build_key_specs(recipe, encoding, keys)
    _reject_duplicate_names([spec for spec in specs if not spec.is_prior])
    identities = [(spec.key.columns, spec.name_prefix) for spec in specs]
    names = disambiguate_names([spec.name_prefix for spec in specs], identities)
    return [
        spec if spec.name == name else replace(spec, name=name)
        for spec, name in zip(specs, names, strict=True)
    ]


def _build_key_specs(
    recipe: RecipeSpec, encoding: Encoding, keys: Sequence[tuple[str, ...]]
) -> list[EncodingSpec]:
    """For each key, a spec for each window and half-life of `encoding` or a single one, after its prior."""
    specs, target = [], recipe.get_key_target(encoding)
    variants = [
        (suffix and f"_{sanitize_name(suffix)}", variant, variant.build_prior_encoding())
        for suffix, variant in encoding.expand_time_weights()
    ]
    for columns in keys:
        for suffix, variant, prior in variants:
            prefix = build_name_prefix(variant, columns) + suffix
            if prior is not None:
                prior_key = replace(prior.build_key(list_named_keys(prior)[0]), target=target)
                prior_name = f"{prefix}_parent"
                specs.append(EncodingSpec(prior, prior_key, prior_name, prior_name, is_prior=True))
            key = variant.build_key(columns)
            key = key if target is None else replace(key, target=target)
            specs.append(EncodingSpec(variant, key, prefix, prefix))
    return specs


def build_name_prefix(encoding: Encoding, columns: tuple[str, ...]) -> str:
    if encoding.name is not None:
        return sanitize_name(encoding.name)
    prefix = "_".join(map(sanitize_name, columns))
    if isinstance(encoding, Statistical) and encoding.own_target is not None:
        return f"{prefix}_{encoding.method}_{sanitize_name(encoding.own_target)}"
    return prefix if encoding.named_by_level else f"{prefix}_{encoding.method}"


def _reject_duplicate_names(specs: Sequence[EncodingSpec]) -> None:
    """Raises for equal prefixes, unless they come from different columns with equal sanitized names."""
    specs_by_prefix: dict[str, list[EncodingSpec]] = defaultdict(list)
    for spec in specs:
        colliding_specs = specs_by_prefix[spec.name_prefix.casefold()]
        for other in colliding_specs:
            if other.key.columns == spec.key.columns or spec.encoding.name or other.encoding.name:
                raise RecipeError(
                    f"Two encodings have the name {spec.name_prefix!r}. Give one of them another name=."
                )
        colliding_specs.append(spec)


def collect_keys(specs: Sequence[EncodingSpec]) -> dict[Key, bool]:
    """Maps each distinct key to whether any encoding needs target sums for it."""
    keys: dict[Key, bool] = {}
    for spec in specs:
        keys[spec.key] = keys.get(spec.key, False) or spec.supervised
    return keys
