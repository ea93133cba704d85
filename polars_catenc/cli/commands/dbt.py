from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from polars_catenc.cli.options import (
    FitFile,
    InputOptions,
    PassThrough,
    Training,
    build_directory_option,
    parse_list_option,
)
from polars_catenc.cli.results import Result
from polars_catenc.cli.terminal import print_stderr, print_stdout


def run_dbt(
    fit_file: FitFile,
    out: Annotated[Path, build_directory_option("A directory under the dbt project's model paths.")],
    ref: Annotated[str | None, Option(metavar="MODEL", help="The dbt model to encode.")] = None,
    source: Annotated[
        str | None, Option(metavar="SOURCE.TABLE", help="A dbt source to encode, instead of --ref.")
    ] = None,
    name: Annotated[
        str | None, Option(metavar="MODEL", help="The features model's name. [default: <table>_features]")
    ] = None,
    history: Annotated[
        str | None,
        Option(metavar="MODEL", help="With the holdout Past: the model or source that has the earlier rows."),
    ] = None,
    training: Training = False,
    columns: PassThrough = None,
    keep_target: Annotated[
        bool, Option("--keep-target", help="Keep a supervised fit's target column in the model.")
    ] = False,
    dialect: Annotated[
        list[str] | None, Option(metavar="NAME", help="Write SQL for this adapter only. Repeatable.")
    ] = None,
    no_yaml: Annotated[bool, Option("--no-yaml", help="Write no properties file.")] = False,
    no_parity: Annotated[bool, Option("--no-parity", help="Write no parity test.")] = False,
    drift: Annotated[
        bool, Option("--drift", help="Write each level's row count, for the dbt package's drift tests.")
    ] = False,
) -> Result:
    """Write dbt models, macros, docs and tests for a fit."""
    if (ref is None) == (source is None):
        raise BadParameter("pass exactly one of the two.", param_hint="--ref or --source")

    from polars_catenc._core.naming import sanitize_name
    from polars_catenc._dbt import build_dbt_files
    from polars_catenc.cli.io.dbt_project import find_macro_directory
    from polars_catenc.cli.io.output_directory import lock_output_directory
    from polars_catenc.cli.source import list_input_files
    from polars_catenc.recipe import load

    fit = load(fit_file)
    files = build_dbt_files(
        fit,
        ref=ref,
        source=source,
        history=history,
        training=training,
        name=name,
        columns=parse_list_option(columns),
        keep_target=keep_target,
        dialects=dialect,
        yaml=not no_yaml,
        parity=not no_parity,
        drift=drift,
    )
    if dialect and files.rejections:
        raise next(iter(files.rejections.values()))

    inputs, macro_directory = list_input_files([], InputOptions(), fit_file), find_macro_directory(out)
    if out.resolve().is_relative_to(macro_directory):
        raise BadParameter("must be under the model paths, not the macro paths.", param_hint="--out")
    # Each job has its own manifests, so that jobs can share a directory without overwriting each other.
    table_job = f"{sanitize_name(ref or source or '')}{'-training' if training else ''}"
    job_name = table_job if name is None else f"name.{name}"
    destinations = [
        (out, f".catenc-{job_name}.json", files.models, fit.id),
        (macro_directory / files.model_name, ".catenc.json", files.macros, fit.id),
        (macro_directory, ".catenc.json", files.shared_macros, ""),
    ]
    paths = []
    with ExitStack() as stack:
        staged = []
        for root, manifest, contents, fit_id in destinations:
            directory = stack.enter_context(lock_output_directory(root, inputs, print_stderr, manifest))
            for file_name, text in contents.items():
                directory.stage_file(file_name).write_bytes(text.encode())
                paths.append(str(root / file_name))
            staged.append((directory, fit_id))
        for directory, fit_id in reversed(staged):
            directory.commit(fit_id)
    for dialect_name, error in files.rejections.items():
        print_stderr(f"The models will fail on {dialect_name}: {error}")
    print_stdout(f"Wrote {len(paths):,} files of fit {fit.id} to {out} and {macro_directory}")
    return Result(fit.id, paths)
