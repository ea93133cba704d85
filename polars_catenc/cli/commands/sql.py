from typing import Annotated

from typer import BadParameter, Option

from polars_catenc.cli.options import (
    Dialect,
    FitFile,
    HistoryTable,
    KeepTarget,
    PassThrough,
    Training,
    ViewName,
    parse_list_option,
)
from polars_catenc.cli.results import Result
from polars_catenc.cli.terminal import print_code


def run_sql(
    fit_file: FitFile,
    source: Annotated[
        str | None,
        Option(metavar="TABLE", help="The table or view with the rows. Required without --verify."),
    ] = None,
    view: ViewName = None,
    dialect: Annotated[Dialect, Option(help="The SQL dialect.")] = Dialect.duckdb,
    training: Training = False,
    history: HistoryTable = None,
    columns: PassThrough = None,
    keep_target: KeepTarget = False,
    verify: Annotated[
        bool,
        Option(
            "--verify", help="Print a query that returns each test row whose features differ from Python's."
        ),
    ] = False,
) -> Result:
    """Print the SQL of the mapping tables and the view."""
    if source is None and not verify:
        raise BadParameter("it is required without --verify.", param_hint="--source")
    if verify and (training or history):
        raise BadParameter(
            "it checks frozen values, so it excludes --training and --history.", param_hint="--verify"
        )

    from polars_catenc._parity import build_parity_query, build_script_parity_query
    from polars_catenc.cli.database import derive_view_name
    from polars_catenc.engines.sql.dialects import get_dialect
    from polars_catenc.engines.sql.publish import build_script
    from polars_catenc.recipe import load

    fit, sql_dialect = load(fit_file), get_dialect(dialect)
    name = view or (source and derive_view_name(source))
    if verify:
        # Mappings that are too large for one statement are read from the tables of the view's script.
        script = (
            build_script_parity_query(fit, sql_dialect, name)
            if name
            else build_parity_query(fit, sql_dialect)
        )
    else:
        script = build_script(
            fit.state,
            fit.id,
            sql_dialect,
            source or "",
            name or "",
            training,
            parse_list_option(columns),
            keep_target=keep_target,
            history=history,
        )
    print_code(script)
    return Result(fit.id, details={"dialect": dialect, "view": name, "sql": script})
