"""The `catenc` command. Each command imports its dependencies lazily, so that `--help` is fast."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from polars_catenc.cli.commands import (
    build,
    check,
    dbt,
    diff,
    fit,
    publish,
    report,
    show,
    snapshot,
    sql,
    suggest,
    transform,
    update,
)
from polars_catenc.cli.error_handling import report_failure, translate_errors
from polars_catenc.cli.messages import build_translator
from polars_catenc.cli.process import configure_process
from polars_catenc.cli.results import Result, wrap_command
from polars_catenc.cli.signals import exit_on_signal

app = typer.Typer(
    name="catenc",
    help="Encode categorical columns from one recipe: as files, SQL views or dbt models.",
    epilog="Exit status: 0 success, 1 error, 2 usage error, 3 drift detected, 75 failure worth retrying.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: dict[str, Callable[..., Result]] = {
    "build": build.run_build,
    "fit": fit.run_fit,
    "transform": transform.run_transform,
    "sql": sql.run_sql,
    "publish": publish.run_publish,
    "dbt": dbt.run_dbt,
    "update": update.run_update,
    "snapshot": snapshot.run_snapshot,
    "check": check.run_check,
    "diff": diff.run_diff,
    "suggest": suggest.run_suggest,
    "report": report.run_report,
    "show": show.run_show,
}
_WRAPPED_COMMANDS = {name: wrap_command(command) for name, command in _COMMANDS.items()}
for name, command in _WRAPPED_COMMANDS.items():
    app.command(name)(command)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"catenc {version('polars-catenc')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Runs the command line. Always raises SystemExit.

    Without `arguments` it is the process's entry point: it reads `sys.argv`, and configures the process.
    """
    if arguments is None:
        arguments = sys.argv[1:]
        configure_process(is_build=arguments[:1] == ["build"])
    translator = build_translator(_WRAPPED_COMMANDS.get(arguments[0]) if arguments else None, arguments)
    with (
        report_failure("--json" in arguments),
        exit_on_signal() as is_terminated,
        translate_errors(arguments, translator, is_terminated),
    ):
        app(arguments, prog_name="catenc", obj=translator)
