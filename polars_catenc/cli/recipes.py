"""Resolves a command's recipe: the --recipe file, or a suggestion."""

import re
from dataclasses import replace
from typing import Any

import polars as pl
import typer

from polars_catenc._core.key_expressions import select_column
from polars_catenc._core.keys import KeyType, Level, get_key_type, parse_level
from polars_catenc._model.fit_state import require_columns
from polars_catenc._suggest import Suggestion, build_suggestion
from polars_catenc.cli.io.parser_candidates import ColumnRoles
from polars_catenc.cli.options import SuggestOptions, parse_list_option, parse_number
from polars_catenc.cli.roles import build_fit_roles
from polars_catenc.cli.source import FileSource, Source
from polars_catenc.cli.terminal import print_stderr, show_progress
from polars_catenc.engines.inputs import create_source, wrap_input
from polars_catenc.errors import format_values
from polars_catenc.holdouts import Folds
from polars_catenc.recipe import Recipe


def load_recipe_option(path: str | None, suggest_options: SuggestOptions) -> Recipe | None:
    """Loads --recipe, which excludes the options of a suggested recipe."""
    if path is None:
        return None
    for option, value in vars(suggest_options).items():
        if value is not None:
            raise typer.BadParameter(
                "it applies only to a suggested recipe; with --recipe, set it in the file.",
                param_hint=f"--{option.replace('_', '-')}",
            )
    return Recipe.from_toml(path)


def resolve_recipe(
    source: Source, recipe: Recipe | None, suggest_options: SuggestOptions
) -> tuple[Recipe, Suggestion | None]:
    """Suggests a recipe if `recipe` is None, and stores the CSV options in it for reading later files."""
    if recipe is not None:
        return _add_csv_options(recipe, source), None
    suggestion = _suggest_recipe(source, suggest_options)
    return _add_csv_options(suggestion.recipe, source), suggestion


def format_recipe(recipe: Recipe) -> str:
    """TOML allows raw C1 control characters in strings, but a terminal would interpret them."""
    return re.sub(r"[\x80-\x9f]", lambda match: f"\\u{ord(match[0]):04x}", recipe.to_toml())


def _add_csv_options(recipe: Recipe, source: Source) -> Recipe:
    if not isinstance(source, FileSource) or source.table.file_format not in ("csv", "jsonl", "excel"):
        return recipe
    options = source.table.options
    if not options.decimal:
        parsers = source.table.raw.infer_numeric_role_parsers(build_fit_roles(recipe))
        # After a decimal comma was inferred, a later file's 1.200 must not be parsed as 1.2.
        if any(parser.decimal_mark == "," for parser in parsers.values()):
            options = options.model_copy(update={"decimal": ","})
    return recipe.with_options(csv=options)


def _suggest_recipe(source: Source, options: SuggestOptions) -> Suggestion:
    columns = parse_list_option(options.columns)
    drop = parse_list_option(options.drop) or []
    fold_key = parse_list_option(options.fold_key) or []
    classes = parse_list_option(options.classes)
    _validate_holdout_options(options)
    numeric_target = options.target if options.positive is None and classes is None else None
    rows = source.read_rows(
        ColumnRoles(frozenset(columns or ()), numeric_target, options.weight, options.time)
    )
    schema = create_source(wrap_input(rows)).schema
    require_columns([*drop, *fold_key], list(schema))
    explicit_columns = {*(columns or ()), options.target, options.weight, options.time}
    skipped = {name: "it is a fold key" for name in fold_key if name not in {*explicit_columns, *drop}}
    if isinstance(source, FileSource) and columns is None:
        for name, example in source.table.raw.find_malformed_numbers(rows.collect_schema()).items():
            if name not in (*explicit_columns, *drop, *fold_key):
                skipped[name] = f"it looks like numbers but holds {example!r}"
                _warn_malformed_numbers(name, example)
    if excluded := {*skipped, *drop} - explicit_columns:
        candidates = [name for name in schema if name not in excluded]
        if isinstance(source, FileSource):
            rows = rows.select(map(select_column, candidates))
        else:
            rows = source.database.select_columns(rows, candidates)
    with show_progress("Selecting encodings"):
        model: Any = str(options.model or "trees")
        target_dtype = schema.get(options.target or "")
        gap = None if options.gap is None else parse_number(options.gap)
        suggestion = build_suggestion(
            rows,
            options.target,
            positive=None if options.positive is None else _parse_label(options.positive, target_dtype),
            classes=classes and [_parse_label(label, target_dtype) for label in classes],
            weight=options.weight,
            time=options.time,
            gap=options.gap if gap is None else gap,
            columns=columns,
            model=model,
        )
    return _apply_flags(replace(suggestion, skipped=skipped | suggestion.skipped), drop, fold_key)


def _validate_holdout_options(options: SuggestOptions) -> None:
    if options.time is not None and options.fold_key:
        raise typer.BadParameter("--time orders the rows, so there are no folds.", param_hint="--fold-key")
    if options.gap is not None and options.time is None:
        raise typer.BadParameter("it requires --time.", param_hint="--gap")


def _warn_malformed_numbers(name: str, example: str) -> None:
    flags = "--thousands or --decimal" if example[-1].isdigit() else f"--null-values {example!r}"
    print_stderr(
        f"Warning: column {name!r} looks like numbers but holds {example!r}, so it passes through as "
        f"text. Pass {flags} to read it as numbers, or name it in --columns to encode it."
    )


def _apply_flags(suggestion: Suggestion, drop: list[str], fold_key: list[str]) -> Suggestion:
    """Adds the values of --drop and --fold-key to the suggested recipe."""
    dropped = dict.fromkeys(drop, "named in --drop") | suggestion.dropped
    recipe = suggestion.recipe
    if fold_key:
        if suggestion.fold_key and not set(fold_key) <= set(suggestion.fold_key):
            print_stderr(
                "Warning: rows are duplicated. Duplicates that differ in --fold-key leak their target. "
                f"Omit --fold-key to assign folds by {format_values(suggestion.fold_key)}."
            )
        recipe = recipe.with_options(holdout=Folds(key=fold_key))
        suggestion = replace(suggestion, fold_key=())
    return replace(suggestion, recipe=recipe.with_options(drop=list(dropped)), dropped=dropped)


def _parse_label(text: str, target_dtype: pl.DataType | None) -> Level:
    """Converts a value of --positive or --classes to the target's type, if possible."""
    key_type = None if target_dtype is None else get_key_type(target_dtype)
    if key_type is None:
        return text
    label = parse_level(text.lower() if key_type is KeyType.BOOLEAN else text, key_type)
    return text if label is None else label
