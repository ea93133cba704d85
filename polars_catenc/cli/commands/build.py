from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from polars_catenc.cli.messages import MessageTranslator
from polars_catenc.cli.options import (
    Data,
    InputOptions,
    KeepTarget,
    RecipeFile,
    SuggestOptions,
    ViewName,
    build_directory_option,
)
from polars_catenc.cli.process import release_freed_memory
from polars_catenc.cli.results import Result
from polars_catenc.cli.signals import defer_signals
from polars_catenc.cli.terminal import print_stderr, print_stdout, show_progress

if TYPE_CHECKING:
    from polars_catenc.cli.io.output_directory import OutputDirectory
    from polars_catenc.cli.views import Views
    from polars_catenc.fit import Fit


class FeaturesFormat(StrEnum):
    parquet = "parquet"
    csv = "csv"


def run_build(
    context: Context,
    data: Data,
    out: Annotated[Path, build_directory_option("The output directory.")],
    suggest_options: SuggestOptions,
    input_options: InputOptions,
    recipe: RecipeFile = None,
    format: Annotated[
        FeaturesFormat, Option(help="The format of the features file.")
    ] = FeaturesFormat.parquet,
    source: Annotated[
        str | None, Option(metavar="TABLE", help="The view's source table. [default: DATA's name]")
    ] = None,
    view: ViewName = None,
    training_view: Annotated[
        str | None, Option(metavar="NAME", help="The training view's name. [default: <source>_training]")
    ] = None,
    keep_target: KeepTarget = False,
) -> Result:
    """Fit a recipe and write its features, mappings and SQL.

    Writes recipe.toml, fit.catenc, mappings/, views.sql and the training rows' features, atomically.
    With --database it also publishes the mapping tables and the views there.
    """
    from polars_catenc.cli import recipes, roles
    from polars_catenc.cli.io.output_directory import lock_output_directory
    from polars_catenc.cli.io.paths import matches_any_file
    from polars_catenc.cli.output import RowWriter
    from polars_catenc.cli.source import TableSource, list_input_files, open_source
    from polars_catenc.cli.summary import describe_fit, print_summary
    from polars_catenc.cli.views import plan_views
    from polars_catenc.engines.sql.connections import read_snapshot

    loaded_recipe = recipes.load_recipe_option(recipe, suggest_options)
    inputs = list_input_files(data, input_options, recipe)
    with (
        open_source(
            data, input_options, loaded_recipe.csv if loaded_recipe else None, writable=True
        ) as data_source,
        ExitStack() as snapshot,
    ):
        resolved_recipe, suggestion = recipes.resolve_recipe(data_source, loaded_recipe, suggest_options)
        rows = data_source.read_rows(roles.build_fit_roles(resolved_recipe))
        snapshot.enter_context(read_snapshot(rows))  # The fit and the features file read the same rows.
        with show_progress("Fitting"):
            fit, features = resolved_recipe.fit_transform(rows, stable_order=True)
        release_freed_memory()
        features_name = f"features.{format}"
        with lock_output_directory(out, inputs, print_stderr) as directory:
            if not (recipe and matches_any_file(out / "recipe.toml", [Path(recipe)])):
                text = f"# polars-catenc fit {fit.id}\n{fit.recipe.to_toml()}"
                directory.stage_file("recipe.toml").write_bytes(text.encode())
            with show_progress("Writing the features"):
                data_source.write_features(
                    fit, features, RowWriter(directory.stage_file(features_name), out / features_name)
                )
            directory.finish_file(features_name)
            # The views come last, so that their SQL is not in memory together with the stream's buffers.
            del features
            snapshot.close()
            release_freed_memory()
            views = plan_views(fit, data_source, source, view, training_view, keep_target)
            directory.stage_file("views.sql").write_bytes(views.script.encode())
            _write_fit(fit, directory)
            _commit_outputs(directory, views)
    print_summary(fit, suggestion)
    print_stdout(
        f"The directory {out} now has recipe.toml, fit.catenc, {features_name}, views.sql and mappings/."
    )
    _print_usage(views, out / features_name, isinstance(data_source, TableSource), context.obj)
    details = describe_fit(fit) | {
        "features_file": str(out / features_name),
        "view": views.scoring.name,
        "training_view": views.training.name if views.training_error is None else None,
    }
    outputs = [str(out / name) for name in directory.staged_names]
    return Result(fit.id, outputs, fit.state.row_count, details)


def _commit_outputs(directory: OutputDirectory, views: Views) -> None:
    """No signal is handled between the database's commit and the directory's, so both get the new fit."""
    with ExitStack() as until_committed:

        def publish_views() -> None:
            if (database := views.scoring.database) is not None:
                with show_progress(f"Publishing {views.scoring.name}"), database.open_transaction():
                    views.publish(database)
                    until_committed.enter_context(defer_signals())

        directory.commit(views.scoring.fit.id, before_switch=publish_views)


def _print_usage(views: Views, features: Path, is_published: bool, translator: MessageTranslator) -> None:
    location = "published" if is_published else "in views.sql"
    if views.training_error is None:
        print_stdout(
            f"Train on {features}, or on the view {views.training.name} ({location}), which has equal rows."
        )
    else:
        print_stdout(f"Train on {features}.")
        print_stdout(f"There is no training view: {translator.translate_message(views.training_error)}")
    scoring = views.scoring
    source = scoring.source if scoring.history is None else f"{scoring.source}, which is also its history"
    print_stdout(f"Score new rows with the view {scoring.name} ({location}). It reads the table {source}.")


def _write_fit(fit: Fit, directory: OutputDirectory) -> None:
    from polars_catenc.cli.io.writers import write_mapping

    fit.save(directory.stage_file("fit.catenc"))
    for name, mapping in fit.mappings.items():
        write_mapping(mapping, directory.stage_file(f"mappings/{name}.csv"), fit.id)
