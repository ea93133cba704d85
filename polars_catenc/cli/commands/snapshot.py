from contextlib import suppress
from datetime import date, datetime
from typing import Annotated

from typer import BadParameter, Option

from polars_catenc.cli.options import Data, FitFile, InputOptions, OutFit, parse_number
from polars_catenc.cli.results import Result
from polars_catenc.cli.terminal import print_stdout, show_progress


def run_snapshot(
    fit_file: FitFile,
    data: Data,
    at: Annotated[
        str, Option(metavar="TIME", help="A number, or an ISO date or timestamp, as in the time column.")
    ],
    out: OutFit,
    input_options: InputOptions,
) -> Result:
    """Save a fit with the feature values at one point in time.

    The values are computed from the rows of DATA that precede --at minus the holdout's gap.
    """
    time = _parse_time(at)

    from polars_catenc.cli import roles
    from polars_catenc.cli.io.output_directory import validate_output_file
    from polars_catenc.cli.source import list_input_files, open_source
    from polars_catenc.cli.summary import describe_fit
    from polars_catenc.recipe import load

    fit = load(fit_file)
    fit.state.check_history_support()
    validate_output_file(out, list_input_files(data, input_options, fit_file), "a fit")
    with open_source(data, input_options, fit.recipe.csv) as source:
        history = source.read_rows(roles.build_history_roles(fit))
        with show_progress("Computing the snapshot"):
            snapshot = fit.snapshot(history, at=time)
    snapshot.save(out)
    print_stdout(f"Wrote fit {snapshot.id} to {out}: a snapshot of fit {fit.id} at {snapshot.snapshot_time}")
    return Result(snapshot.id, [out], snapshot.state.row_count, describe_fit(snapshot))


def _parse_time(text: str) -> float | date:
    if (number := parse_number(text)) is not None:
        return number
    for time_type in (date, datetime):
        with suppress(ValueError):
            return time_type.fromisoformat(text)
    raise BadParameter(
        f"{text!r} is not a number or an ISO time, such as 2024-01-31 or 2024-01-31T09:30:00Z.",
        param_hint="--at",
    )
