"""The cases of each section. A function's docstring is its section's help text."""

from dataclasses import replace

from tests.benchmarks.speed import catenc_adapters as catenc
from tests.benchmarks.speed import commands, duckdb_peers, polars_peers, time_peers
from tests.benchmarks.speed.case import Case
from tests.benchmarks.speed.data import CLASS_COUNT, Amazon, Flights, SyntheticData, WebLog
from tests.benchmarks.speed.frame_peers import Gators, IbisMl, PolarsDs
from tests.benchmarks.speed.pandas_peers import CategoryEncoders, FeatureEngine, ScikitLearn
from tests.benchmarks.speed.settings import ENCODINGS, HEADLINE_ENCODINGS, OUT_OF_FOLD

FAST_LIBRARIES = (PolarsDs, Gators, IbisMl)
LIBRARIES = (*FAST_LIBRARIES, ScikitLearn, CategoryEncoders, FeatureEngine)
HAND_WRITTEN = (
    polars_peers.PolarsWindows,
    polars_peers.PolarsStreamedWindows,
    polars_peers.PolarsJoins,
    polars_peers.PolarsEnum,
    polars_peers.PolarsDummies,
    polars_peers.PolarsItems,
    duckdb_peers.DuckDBJoins,
    duckdb_peers.DuckDBComparisons,
)
ALL_ADAPTERS = (catenc.Eager, *LIBRARIES, *HAND_WRITTEN, polars_peers.PolarsRank, duckdb_peers.DuckDBWindows)
# Without the peers that sort every row or run in pandas, which take many times longer on large inputs.
FAST_ADAPTERS = (catenc.Eager, *FAST_LIBRARIES, *HAND_WRITTEN)
LOOKUP_ENCODINGS = ("Target", "Ordinal", "Count")

ROWS_1M, ROWS_2M, ROWS_5M = (SyntheticData(count) for count in (1_000_000, 2_000_000, 5_000_000))


def _use_long_keys(data):
    return replace(data, has_long_keys=True)


def _make_fast_case(name, data, description="", extra_adapters=(), **options):
    """Leaves out ibis-ml's Target, which takes over 10 s on 400,000 levels."""
    adapters = [adapter for adapter in FAST_ADAPTERS if (adapter, name) != (IbisMl, "Target")]
    return Case(name, data, (*adapters, *extra_adapters), description, **options)


def list_eager_cases():
    """fit and transform of a DataFrame, against every library and hand-written code"""
    for name in (*HEADLINE_ENCODINGS, OUT_OF_FOLD):
        yield Case(name, ROWS_2M, ALL_ADAPTERS, timeout_seconds=8)
    for data in (_use_long_keys(ROWS_2M), ROWS_5M):
        for name in HEADLINE_ENCODINGS:
            yield _make_fast_case(name, data)


def list_lazy_cases():
    """lazy transform and exprs of a fit with 400,000 levels, against joins"""
    joins, replacements = polars_peers.PolarsJoins, polars_peers.PolarsReplace
    for has_long_keys in (False, True):
        for data, row_count in ((ROWS_2M, 100), (ROWS_2M, 100_000), (ROWS_5M, 5_000_000)):
            data = replace(data, has_long_keys=has_long_keys)
            case = Case("Target", data, (), operation="transform", batch_row_count=row_count)
            yield replace(case, adapters=(catenc.Lazy, joins, duckdb_peers.DuckDBJoins), title="`transform`")
            yield replace(case, adapters=(catenc.Expressions, joins, replacements), title="`exprs`")
    case = Case(
        "Target", ROWS_5M, (), "Parquet scan with filter and select", "transform", "parquet", is_filtered=True
    )
    yield replace(case, adapters=(catenc.Lazy, joins), title="`transform`")
    yield replace(case, adapters=(catenc.Expressions, joins), title="`exprs`")


def list_scan_cases():
    """fit on a Parquet scan, against group_by"""
    adapters = (catenc.Lazy, polars_peers.PolarsGroupBy, duckdb_peers.DuckDBGroupBy)
    for data in (ROWS_5M, _use_long_keys(ROWS_5M)):
        yield Case("Target", data, adapters, "Parquet scan", "fit", "parquet", title="`fit`")


def list_fold_cases():
    """Folds(key=), eager and on a Parquet scan, against folds by position"""
    peers = (
        catenc.FoldsByPosition,
        polars_peers.PolarsStreamedWindows,
        polars_peers.PolarsJoins,
        duckdb_peers.DuckDBJoins,
    )
    yield Case("Folds by integer key", ROWS_2M, (catenc.Eager, *peers), "eager")
    for data in (ROWS_2M, _use_long_keys(ROWS_2M)):
        yield Case("Folds by integer key", data, (catenc.Lazy, *peers), "Parquet scan", file_format="parquet")
    for name in ("Folds by UUID key", "Folds by two keys"):
        yield Case(name, ROWS_2M, (catenc.Eager, *peers[:2]), "eager")


def list_time_cases():
    """Past, windows, half-lives, history and snapshots"""
    adapters = (
        catenc.Eager,
        time_peers.PolarsCumulativeSums,
        time_peers.PolarsRollingSums,
        time_peers.PolarsDecayedSums,
    )
    yield Case("Past", ROWS_2M, (*adapters, duckdb_peers.DuckDBCumulativeSums), "in time order")
    yield Case("Past", _use_long_keys(ROWS_2M), adapters, "in time order")
    yield Case("Past", replace(ROWS_2M, is_time_ordered=False), adapters, "shuffled")
    for name in ("Two windows", "Half-life"):
        yield Case(name, ROWS_1M, adapters, timeout_seconds=10, round_count=2)
    adapters = (catenc.History, time_peers.PolarsAsofJoins, time_peers.PolarsConcatenatedHistory)
    yield Case(
        "Past",
        ROWS_1M,
        adapters,
        "1M rows of history",
        "transform",
        batch_row_count=100_000,
        title="`transform`",
    )
    yield Case(
        "One window",
        ROWS_1M,
        (catenc.Snapshot, time_peers.PolarsSnapshot),
        "one window",
        "fit",
        title="`snapshot`",
    )


def list_group_cases():
    """by= and over with 10,000 groups, against native windows and an empty callback"""
    data = SyntheticData(1_000_000, (1_000,))
    nested_windows = (polars_peers.PolarsNestedWindows, polars_peers.PolarsStreamedNestedWindows)
    peers = (*nested_windows, *HAND_WRITTEN, duckdb_peers.DuckDBWindows)
    for name in ("Count", "Target", "Target with a fold column"):
        yield Case(name, data, (catenc.Namespace, *peers), "`by=`", by=("segment",))
    yield Case("Target", _use_long_keys(data), (catenc.Namespace, *peers), "`by=`", by=("segment",))
    for name in ("Count", "Target", "Target with a fold column"):
        adapters = (catenc.NamespaceOver, *nested_windows, polars_peers.EmptyCallback)
        yield Case(name, data, adapters, "`over`", by=("segment",), round_count=2)


def list_small_cases():
    """1,000 and 100,000 rows, 500 columns, and one row"""
    for data in (SyntheticData(1_000), _use_long_keys(SyntheticData(1_000)), SyntheticData(100_000)):
        for name in (*HEADLINE_ENCODINGS, OUT_OF_FOLD):
            yield Case(name, data, ALL_ADAPTERS)
    wide_data = SyntheticData(10_000, (100,) * 500)
    # Only the peers that are competitive on 500 columns.
    libraries = (PolarsDs, Gators, ScikitLearn)
    adapters = (catenc.Eager, *libraries, polars_peers.PolarsWindows, polars_peers.PolarsRank)
    for name in (*LOOKUP_ENCODINGS, OUT_OF_FOLD):
        yield Case(name, wide_data, adapters, "500 columns", timeout_seconds=3)
    adapters = (catenc.SingleRow, *LIBRARIES)
    yield Case(
        "Target",
        SyntheticData(100_000),
        adapters,
        operation="transform",
        batch_row_count=1,
        title="`transform_row`",
    )


def list_command_cases():
    """catenc build and transform as cold processes, against hand-written scripts"""
    adapters = (commands.CatencBuild, commands.PolarsBuild, commands.DuckDBBuild)
    build = Case(
        OUT_OF_FOLD,
        ROWS_5M,
        adapters,
        "Parquet",
        file_format="parquet",
        timeout_seconds=30,
        title="`catenc build`",
    )
    yield replace(build, data=replace(ROWS_5M, copy_count=4), round_count=2)
    yield replace(build, data=_use_long_keys(ROWS_5M), round_count=2)
    adapters = (
        commands.CatencTransform,
        commands.PolarsTransform,
        commands.DuckDBTransform,
        commands.PolarsCopy,
    )
    transform = replace(
        build, adapters=adapters, operation="transform", round_count=2, title="`catenc transform`"
    )
    yield replace(transform, description="CSV", file_format="csv")
    yield replace(transform, description="CSV", file_format="csv", data=_use_long_keys(ROWS_2M))


def list_memory_cases():
    """peak memory of cold processes at 5M and 50M rows, and with many classes"""
    sizes = (ROWS_5M, replace(ROWS_5M, copy_count=10))
    case = Case(OUT_OF_FOLD, ROWS_5M, (), round_count=1, timeout_seconds=30)
    for data in sizes:
        adapters = (commands.CatencScanFit, commands.PolarsScanFit)
        yield replace(case, data=data, adapters=adapters, file_format="parquet", title="`fit`, Parquet scan")
    for adapter, setting_name, operation, file_format, description in (
        (commands.CatencBuild, "Folds by integer key", "fit_transform", "parquet", "Parquet, folds by key"),
        (commands.CatencBuild, OUT_OF_FOLD, "fit_transform", "csv", "CSV, folds by position"),
        (commands.CatencTransform, OUT_OF_FOLD, "transform", "parquet", "Parquet"),
        (commands.CatencTransform, OUT_OF_FOLD, "transform", "csv", "CSV"),
    ):
        for data in sizes:
            yield Case(
                setting_name,
                data,
                (adapter,),
                description,
                operation,
                file_format,
                round_count=1,
                title=f"`{adapter.name}`",
            )
    data = SyntheticData(100_000, (100_000,), min_rows_per_level=1)
    adapters = (commands.CatencClasses, commands.ScikitLearnClasses)
    yield Case(f"{CLASS_COUNT} classes", data, adapters, "100,000 levels", round_count=1, timeout_seconds=15)


def list_option_cases():
    """normalize, cut, items, a second target, frequency order, and other key dtypes"""
    for name in (
        "Count with normalize",
        "Target with cut",
        "Target of items",
        "Target of another column",
        "Ordinal by frequency",
    ):
        yield Case(name, ROWS_1M, FAST_ADAPTERS)
    for key_format in ("Categorical", "integer"):
        for name in LOOKUP_ENCODINGS:
            yield _make_fast_case(name, ROWS_1M, f"{key_format} keys", [FeatureEngine], key_format=key_format)


def list_data_set_cases(amazon_path):
    """a synthetic web log, nycflights13, and amazon_access.csv if --amazon is given"""
    for name in (*HEADLINE_ENCODINGS, OUT_OF_FOLD):
        yield _make_fast_case(name, WebLog(), "web log", round_count=2)
    yield Case("Past", WebLog(), (catenc.Eager, time_peers.PolarsCumulativeSums), "web log", round_count=2)
    adapters = (catenc.Lazy, polars_peers.PolarsJoins)
    yield Case("Target", WebLog(), adapters, "web log", "transform", title="Lazy `transform`")
    adapters = (catenc.Lazy, polars_peers.PolarsGroupBy, duckdb_peers.DuckDBGroupBy)
    yield Case("Target", WebLog(), adapters, "Parquet scan, web log", "fit", "parquet", title="`fit`")
    for name in (*HEADLINE_ENCODINGS, OUT_OF_FOLD):
        yield Case(name, Flights(), (*FAST_ADAPTERS, ScikitLearn), "nycflights13")
    if amazon_path:
        for name in (*LOOKUP_ENCODINGS, OUT_OF_FOLD):
            yield Case(name, Amazon(path=amazon_path), ALL_ADAPTERS, "Amazon access")


def list_encoding_cases():
    """the other encodings at 1,000 and 200,000 rows, against every library that has them"""
    for row_count in (1_000, 200_000):
        for name in ENCODINGS:
            if name not in HEADLINE_ENCODINGS:
                yield Case(name, SyntheticData(row_count), (catenc.Eager, *LIBRARIES), timeout_seconds=3)


def list_growth_cases():
    """out-of-fold Target as the rows, levels or columns grow"""
    adapters = (catenc.Eager,)
    for row_count in (50_000, 500_000, 5_000_000):
        yield Case(
            OUT_OF_FOLD, SyntheticData(row_count, (10_000,) * 5), adapters, title="5 columns of 10,000 levels"
        )
    for level_count in (10, 1_000, 100_000, 1_000_000):
        data = SyntheticData(5_000_000, (level_count,), is_skewed=False)
        yield Case(OUT_OF_FOLD, data, adapters, title=f"1 column of {level_count:,} uniform levels")
    for column_count in (5, 50, 500):
        data = SyntheticData(50_000, (100,) * column_count)
        yield Case(OUT_OF_FOLD, data, adapters, title=f"{column_count} columns of 100 levels")


def list_interface_cases():
    """one recipe through each Python interface and command"""
    for adapter in (
        catenc.Eager,
        catenc.Lazy,
        catenc.Namespace,
        catenc.Pandas,
        catenc.Estimator,
        catenc.Relation,
    ):
        yield Case(
            "Target with a fold column" if adapter is catenc.Relation else OUT_OF_FOLD,
            ROWS_1M,
            (adapter,),
            title=adapter.name,
        )
    case = Case(OUT_OF_FOLD, ROWS_1M, (), file_format="parquet", round_count=1)
    for adapter in (commands.CatencBuild, commands.CatencSuggest):
        yield replace(case, adapters=(adapter,), title=f"`{adapter.name}`")
    for adapter in (
        commands.CatencTransform,
        commands.CatencCheck,
        commands.CatencUpdate,
        commands.CatencReport,
    ):
        yield replace(case, adapters=(adapter,), operation="transform", title=f"`{adapter.name}`")


def list_startup_cases():
    """the import, --help and a small build, against import polars"""
    for adapter in (commands.CatencImport, commands.CatencHelp, commands.CatencBuild):
        adapters = (adapter, commands.PolarsImport)
        yield Case(OUT_OF_FOLD, SyntheticData(1_000), adapters, file_format="csv", title=f"`{adapter.name}`")
