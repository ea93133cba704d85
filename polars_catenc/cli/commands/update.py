from typing import Annotated

from typer import Option

from polars_catenc.cli.options import Data, FitFile, InputOptions, OutFit
from polars_catenc.cli.results import Result
from polars_catenc.cli.terminal import print_stdout, show_progress


def run_update(
    fit_file: FitFile,
    data: Data,
    batch: Annotated[
        str, Option(metavar="LABEL", help="A label for these rows, which makes a retry idempotent.")
    ],
    out: OutFit,
    input_options: InputOptions,
    allow_duplicate: Annotated[
        bool, Option("--allow-duplicate", help="Add rows whose statistics equal an earlier batch's.")
    ] = False,
) -> Result:
    """Add a batch of rows to a fit's statistics.

    Existing codes and feature columns do not change.
    """
    from polars_catenc.cli import roles
    from polars_catenc.cli.io.output_directory import validate_output_file
    from polars_catenc.cli.source import list_input_files, open_source
    from polars_catenc.recipe import load

    old_fit = load(fit_file)
    validate_output_file(out, list_input_files(data, input_options, fit_file), "a fit")
    with open_source(data, input_options, old_fit.recipe.csv) as source:
        rows = source.read_rows(roles.build_update_roles(old_fit))
        with show_progress("Updating"):
            new_fit = old_fit.update(rows, batch=batch, allow_duplicate=allow_duplicate)
    new_fit.save(out)
    added_row_count = new_fit.state.row_count - old_fit.state.row_count
    if batch in old_fit.batches:
        print_stdout(f"Fit {old_fit.id} already holds the batch {batch!r}. Wrote it unchanged to {out}")
    else:
        print_stdout(
            f"Added the {added_row_count:,} rows of {batch!r} to fit {old_fit.id}. "
            f"Wrote fit {new_fit.id} to {out}"
        )
    details = {"fit": new_fit.id, "previous": old_fit.id, "batch": batch, "rows_added": added_row_count}
    return Result(new_fit.id, [out], added_row_count, details | {"total_rows": new_fit.state.row_count})
