from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from polars_catenc.cli.error_handling import EXIT_DRIFT
from polars_catenc.cli.options import (
    Data,
    FitFile,
    InputOptions,
    parse_list_option,
)
from polars_catenc.cli.results import Result
from polars_catenc.cli.terminal import show_progress

if TYPE_CHECKING:
    from polars_catenc._drift import Drift
    from polars_catenc.fit import Fit


def run_check(
    fit_file: FitFile,
    data: Data,
    input_options: InputOptions,
    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="The columns to check. [default: all]")
    ] = None,
    max_unseen: Annotated[
        float | None, Option(metavar="FRACTION", help="The maximum fraction of rows with unseen levels.")
    ] = None,
    max_missing: Annotated[
        float | None, Option(metavar="FRACTION", help="The maximum fraction of rows with missing values.")
    ] = None,
    max_psi: Annotated[
        float | None, Option(metavar="X", help="The maximum population stability index (PSI).")
    ] = None,
    min_rows: Annotated[int, Option(metavar="N", help="The minimum row count.")] = 1,
) -> Result:
    """Check new rows for drift from a fit's training rows.

    Exits with status 3 on drift. By default, a change must be large and statistically significant.
    Each --max option replaces its default rule with a fixed limit.
    """
    from polars_catenc.recipe import load

    limits = {"max_unseen": max_unseen, "max_missing": max_missing, "max_psi": max_psi, "min_rows": min_rows}
    fit = load(fit_file)
    drift = check_source(fit, data, input_options, columns=parse_list_option(columns), **limits)
    print(drift)
    details = {"fit": fit.id} | drift.to_dict()
    return Result(fit.id, details=details, exit_status=0 if drift.ok else EXIT_DRIFT)


def check_source(fit: Fit, data: list[str], input_options: InputOptions, **options: Any) -> Drift:
    from polars_catenc.cli import roles
    from polars_catenc.cli.source import open_source

    with open_source(data, input_options, fit.recipe.csv) as source:
        rows = source.read_rows(roles.build_transform_roles(fit, options.get("columns")))
        with show_progress("Checking"):
            return fit.check(rows, **options)
