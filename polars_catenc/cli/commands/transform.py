import sys
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Context, Option

from polars_catenc.cli.options import (
    Data,
    FitFile,
    InputOptions,
    StreamFormat,
    build_output_option,
    parse_list_option,
)
from polars_catenc.cli.results import Result
from polars_catenc.cli.terminal import print_stdout, show_progress

if TYPE_CHECKING:
    from polars_catenc._drift.unseen import UnseenCounter
    from polars_catenc.cli.source import Source
    from polars_catenc.fit import Fit


def run_transform(
    context: Context,
    fit_file: FitFile,
    data: Data,
    out: Annotated[
        str,
        build_output_option(
            "FILE", "A .parquet, .csv, .tsv, .arrow or .jsonl file or URL; - for standard output.", True
        ),
    ],
    input_options: InputOptions,
    history: Annotated[
        list[str] | None,
        Option(metavar="DATA", help="With the holdout Past: the earlier rows to compute features from."),
    ] = None,
    partition_by: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Columns to partition the output by. --out is then a directory, and is replaced.",
        ),
    ] = None,
    format: Annotated[
        StreamFormat | None,
        Option(help="The format of standard output [default: csv] or of partitions [default: parquet]."),
    ] = None,
    in_sample: Annotated[
        bool,
        Option(
            "--in-sample", help="Accept the fit's training rows, although their features leak the target."
        ),
    ] = False,
) -> Result:
    """Encode new rows with a fit.

    Also prints the fraction of rows with an unseen value, for each key.
    For training rows, use the features file that `catenc build` writes, because it applies the holdout.
    """
    if out == "-" and (partition_by or context.params["as_json"]):
        raise BadParameter("standard output excludes --json and --partition-by.", param_hint="--out")
    if "-" in data and "-" in (history or ()):
        raise BadParameter("standard input is already DATA.", param_hint="--history")

    from polars_catenc._drift.unseen import build_counters, collect_fractions, transform_and_count
    from polars_catenc.cli import roles
    from polars_catenc.cli.output import STDOUT, RowOutput
    from polars_catenc.cli.source import TableSource, list_input_files, open_history, open_source
    from polars_catenc.recipe import load

    fit = load(fit_file)
    if history:
        fit.state.check_history_support()
    else:
        fit.state.require_frozen_values("Without --history, transform")
    inputs = list_input_files(data, input_options, fit_file) + list_input_files(history or [], input_options)
    output = RowOutput(out, format, parse_list_option(partition_by) or [], inputs)
    allow_training_rows = in_sample or bool(history)
    with open_source(data, input_options, fit.recipe.csv) as source, ExitStack() as history_stack:
        counters, data_roles = build_counters(fit.state), roles.build_transform_roles(fit)
        if history:
            history_source = history_stack.enter_context(
                open_history(history, source, input_options, fit.recipe.csv)
            )
            rows = source.read_rows(roles.add_time_role(data_roles, fit.recipe))
            encoded = fit.transform(rows, history=history_source.read_rows(roles.build_history_roles(fit)))
            _count_unseen(fit, source, rows, counters)
        elif isinstance(source, TableSource):
            rows = source.read_rows(data_roles)
            encoded = fit.transform(rows)
            _count_unseen(fit, source, rows, counters)
        else:
            rows = source.read_rows(data_roles)
            encoded = transform_and_count(fit.state, rows, counters)
        # A file's counts are complete only after the write. A failed check discards the temporary file.
        with show_progress("Writing the features"), output.open_writer(fit.id, sys.stdout.buffer) as writer:
            if isinstance(source, TableSource):
                _validate_batch(fit, rows, counters, allow_training_rows)
            source.write_features(fit, encoded, writer)
            if not isinstance(source, TableSource):
                _validate_batch(fit, rows, counters, allow_training_rows)
    unseen = {", ".join(key): fractions.unseen for key, fractions in collect_fractions(counters).items()}
    with redirect_stdout(sys.stderr if out == STDOUT else sys.stdout):
        _print_fractions(unseen)
        print_stdout(f"Wrote {'standard output' if out == STDOUT else out} with the features of fit {fit.id}")
    return Result(fit.id, [out], counters[0].row_count, {"unseen": unseen})


def _count_unseen(fit: Fit, source: Source, rows: Any, counters: Sequence[UnseenCounter]) -> None:
    """Counts in a pass of its own, for rows that are not counted as they are written."""
    import numpy as np

    from polars_catenc._core.key_expressions import select_column
    from polars_catenc._drift import unseen
    from polars_catenc.cli.source import TableSource
    from polars_catenc.engines.sql.connections import wrap_sql_data

    with show_progress("Counting unseen levels"):
        if isinstance(source, TableSource):
            table = wrap_sql_data(rows)
            assert table is not None
            for counter in counters:
                query = table.wrap_query(unseen.build_group_query(table, counter.key))
                with source.database.stream_result(query) as groups:
                    unseen.count_groups(counter, groups)
            return
        for batch in rows.select(map(select_column, fit.state.source_columns)).collect_batches():
            weights = np.ones(batch.height, dtype=np.int8)
            for counter in counters:
                counter.add_batch([batch[name] for name in counter.key.columns], weights)


def _validate_batch(fit: Fit, rows: object, counters: Sequence[UnseenCounter], in_sample: bool) -> None:
    """Reject the training rows, unless `in_sample` is true, and keys with too many respelled levels."""
    from polars_catenc._core.keys import Key
    from polars_catenc._drift.spelling import MAX_RESPELLED_FRACTION, describe_respelled
    from polars_catenc._drift.unseen import collect_fractions
    from polars_catenc._fitting.training_rows import reject_training_rows
    from polars_catenc.errors import DataError

    if not in_sample:
        reject_training_rows(fit.state, rows, counters[0].row_count)
    for columns, fractions in collect_fractions(counters).items():
        if fractions.respelled > MAX_RESPELLED_FRACTION:
            raise DataError(
                f"In {Key(columns)}, {describe_respelled(fractions.respelled)}. Nothing was written. "
                "Correct the spellings, or set normalize = true on the key's encodings and fit again."
            )


def _print_fractions(unseen: dict[str, float]) -> None:
    from polars_catenc._model.display import Table, format_percentage

    rows = [[key, format_percentage(fraction)] for key, fraction in unseen.items()]
    print(Table(["key", "unseen"], rows, [1]).render_text(), end="\n\n")
