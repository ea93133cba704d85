"""The arguments and options that several commands share."""

import csv
import functools
import inspect
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from polars_catenc._core.local_paths import parse_storage_url, reject_url

DATABASE_VARIABLE = "CATENC_DATABASE"
_FILE_PATTERN = re.compile(
    r"^-$|[/\\*?]|\.(csv|tsv|parquet|pq|arrow|ipc|feather|jsonl?|ndjson|xls[xm]|gz|bz2|zst|lz4)$",
    re.IGNORECASE,
)


def build_directory_option(description: str) -> Any:
    def parse_path(path: Path) -> Path:
        reject_url(path)
        # A shell does not expand the ~ of --out=~/x.
        return Path(os.path.expanduser(path))  # noqa: PTH111

    return Option(metavar="DIR", help=description, callback=parse_path)


def build_output_option(metavar: str, description: str, allow_stdout: bool = False) -> Any:
    """The value is a string, because pathlib would collapse the two slashes of a URL."""

    def parse_location(location: str) -> str:
        if location == "-" and not allow_stdout:
            raise BadParameter("only transform writes to standard output. Give a file name.")
        return location if parse_storage_url(location) else os.path.expanduser(location)  # noqa: PTH111

    return Option(metavar=metavar, help=description, callback=parse_location)


FitFile = Annotated[
    str, Argument(metavar="FIT", help="A saved fit: a path such as out/fit.catenc, or a URL.")
]
Training = Annotated[
    bool, Option("--training", help="Encode the source as training rows, under the holdout.")
]
KeepTarget = Annotated[
    bool, Option("--keep-target", help="Keep a supervised fit's target column in the scoring view.")
]
ViewName = Annotated[str | None, Option(metavar="NAME", help="The view's name. [default: <source>_features]")]
Data = Annotated[
    list[str],
    Argument(
        metavar="DATA...",
        help="Files, directories, quoted globs, Delta or Iceberg tables, as paths or s3://, gs:// or az:// "
        "URLs; - for standard input; with --database, a table or view.",
    ),
]
OutFit = Annotated[str, build_output_option("FIT", "The file or URL to save the fit in.")]
PassThrough = Annotated[
    list[str] | None, Option(metavar="A,B", help="The only unencoded columns to keep in the output.")
]
HistoryTable = Annotated[
    str | None,
    Option(
        metavar="TABLE", help="With the holdout Past: the table of earlier rows to compute features from."
    ),
]
SourceTable = Annotated[str, Option(metavar="TABLE", help="The table or view that contains the rows.")]


class Dialect(StrEnum):
    duckdb = "duckdb"
    postgres = "postgres"
    spark = "spark"
    databricks = "databricks"
    clickhouse = "clickhouse"
    trino = "trino"
    bigquery = "bigquery"
    snowflake = "snowflake"
    redshift = "redshift"


class StreamFormat(StrEnum):
    csv = "csv"
    tsv = "tsv"
    jsonl = "jsonl"
    parquet = "parquet"
    arrow = "arrow"


class ModelType(StrEnum):
    trees = "trees"
    linear = "linear"


@dataclass(frozen=True)
class InputOptions:
    """How to read DATA. A CSV option overrides the same key of the recipe's [csv] table."""

    database: Annotated[
        str | None,
        Option(
            metavar="DB",
            help="The DuckDB file or PostgreSQL URL that contains DATA. "
            f"[default for a table name: ${DATABASE_VARIABLE}]",
        ),
    ] = None
    where: Annotated[
        str | None, Option(metavar="SQL", help="Use only the rows that meet this condition.")
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="Excel: the sheet, if there are several.")] = (
        None
    )
    stdin_format: Annotated[StreamFormat | None, Option(help="The format of DATA '-'. [default: csv]")] = None
    csv_columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="CSV: the columns of a file with no header.")
    ] = None
    null_values: Annotated[
        list[str] | None, Option(metavar="A,B", help="Strings that denote a missing value.")
    ] = None
    separator: Annotated[str | None, Option(metavar="CHAR", help="CSV: one character, or 'tab'.")] = None
    quote: Annotated[str | None, Option(metavar="CHAR", help="CSV: the quote character; '' for none.")] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="CSV: the decimal mark.")] = None
    thousands: Annotated[str | None, Option(metavar="CHAR", help="CSV: the thousands separator.")] = None
    skip_rows: Annotated[int | None, Option(metavar="N", help="CSV: lines to skip before the header.")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="CSV and JSON Lines: the text encoding.")] = (
        None
    )

    def select_database(self, data: Sequence[str]) -> str | None:
        """Returns --database, or else the environment's database unless `data` names files."""
        if self.database is not None:
            return self.database
        if any(_FILE_PATTERN.search(argument) or os.path.isfile(argument) for argument in data):  # noqa: PTH113
            return None
        return os.environ.get(DATABASE_VARIABLE) or None

    def get_csv_settings(self) -> dict[str, object]:
        """Returns the options that were set, as keys of a [csv] table."""
        settings = vars(self) | {
            "columns": parse_list_option(self.csv_columns),
            "null_values": parse_list_option(self.null_values),
        }
        excluded = ("database", "where", "sheet", "stdin_format", "csv_columns")
        return {name: value for name, value in settings.items() if value is not None and name not in excluded}


@dataclass(frozen=True)
class SuggestOptions:
    """The options that control a suggested recipe."""

    target: Annotated[str | None, Option(metavar="COLUMN", help="The column that the model predicts.")] = None
    positive: Annotated[
        str | None, Option(metavar="VALUE", help="The target label to treat as the positive class.")
    ] = None
    classes: Annotated[list[str] | None, Option(metavar="A,B", help="The labels of a multiclass target.")] = (
        None
    )
    weight: Annotated[str | None, Option(metavar="COLUMN", help="The column of row weights.")] = None
    time: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The time column. Each row is encoded from earlier rows only."),
    ] = None
    gap: Annotated[
        str | None, Option(metavar="DURATION", help="The delay until a target is known: 6h, 30d or a number.")
    ] = None
    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="The columns to encode. [default: strings and ids]")
    ] = None
    model: Annotated[
        ModelType | None, Option(help="The type of model that uses the features. [default: trees]")
    ] = None
    drop: Annotated[list[str] | None, Option(metavar="A,B", help="Columns to omit from the output.")] = None
    fold_key: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Columns whose hash assigns a row's fold. [default: the row index]"),
    ] = None


RecipeFile = Annotated[
    str | None, Option(metavar="FILE", help="A TOML recipe. Without one, a recipe is suggested.")
]


def parse_list_option(occurrences: list[str] | None) -> list[str] | None:
    """A list option may be repeated, and each occurrence is parsed as CSV."""
    lines = [line for option in occurrences or () for line in option.splitlines() or [""]]
    # An item of only spaces is a value, as in --null-values ' '. Quotes protect it from skipinitialspace.
    lines = [re.sub(r'"[^"]*"|(?<![^,])( +)(?![^,])', _quote_spaces, line) for line in lines]
    return [item for row in csv.reader(lines, skipinitialspace=True) for item in row or [""]] or None


def parse_number(text: str) -> float | None:
    """An integer stays exact, as a time in nanoseconds must."""
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return None


def _quote_spaces(match: re.Match[str]) -> str:
    return f'"{match[1]}"' if match[1] else match[0]


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Presents each dataclass parameter of `command` to Typer as one option per field."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
        else:
            parameters.append(parameter)
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()

    @functools.wraps(command)
    def run_command(**arguments: object) -> None:
        for name, group in groups.items():
            arguments[name] = group(**{field.name: arguments.pop(field.name) for field in fields(group)})
        command(**arguments)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run_command.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command
