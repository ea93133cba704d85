"""Times polars-catenc against other libraries and hand-written code.

Exits with status 1 if a result disagrees, or if polars-catenc or hand-written code fails.
"""

import argparse
import os
import platform
import re
import sys
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from tests.benchmarks.speed import sections
from tests.benchmarks.speed.chart import draw_chart
from tests.benchmarks.speed.data import DataStore
from tests.benchmarks.speed.page import select_library_comparisons, update_page
from tests.benchmarks.speed.results import append_result, load_results
from tests.benchmarks.speed.runner import BenchmarkRunner
from tests.benchmarks.speed.tables import describe_comparison, render_group_table

CASE_SECTIONS = {
    "eager": sections.list_eager_cases,
    "lazy": sections.list_lazy_cases,
    "scan": sections.list_scan_cases,
    "folds": sections.list_fold_cases,
    "time": sections.list_time_cases,
    "groups": sections.list_group_cases,
    "small": sections.list_small_cases,
    "commands": sections.list_command_cases,
    "memory": sections.list_memory_cases,
    "data": sections.list_data_set_cases,
    "options": sections.list_option_cases,
    "encodings": sections.list_encoding_cases,
    "growth": sections.list_growth_cases,
    "interfaces": sections.list_interface_cases,
    "startup": sections.list_startup_cases,
}
DATABASE_SECTIONS = {
    "duckdb": "generated SQL and dbt models on DuckDB, against hand-written SQL",
    "postgres": "the same on the server in CATENC_TEST_POSTGRES",
    "spark": "the same on a local Spark session",
}
SECTION_HELP = {name: function.__doc__ for name, function in CASE_SECTIONS.items()} | DATABASE_SECTIONS
DEFAULT_DIRECTORY = Path(tempfile.gettempdir()) / "catenc-speed"


def _parse_options(arguments):
    parser = argparse.ArgumentParser(
        "python -m tests.benchmarks.speed",
        description=__doc__,
        epilog="sections (default: all):\n"
        + "".join(f"  {name:12}{text}\n" for name, text in SECTION_HELP.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_argument = parser.add_argument
    add_argument("sections", nargs="*", choices=SECTION_HELP, metavar="SECTION")
    add_argument("--case", default="", metavar="REGEX", help='selects cases by "LABEL, 1,000 rows"')
    add_argument("--peer", default="", metavar="REGEX", help='selects peers by "GROUP NAME"')
    add_argument(
        "--scale", type=float, default=1, metavar="F", help="a factor of at most 1 on the row counts"
    )
    add_argument("--rounds", type=int, default=3, metavar="N", help="the maximum number of rounds")
    add_argument("--timeout-factor", type=float, default=1, metavar="F", help="a factor on the timeouts")
    add_argument("--amazon", type=Path, metavar="CSV", help="the path of amazon_access.csv")
    add_argument("--data", type=Path, default=DEFAULT_DIRECTORY, metavar="DIR", help="caches the input files")
    add_argument("--results", type=Path, metavar="JSONL", help="appends each result to this file")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--list", action="store_true", help="only lists the cases")
    mode("--generate", action="store_true", help="only generates the input files")
    mode("--page", type=Path, metavar="MD", help="only rewrites this page's tables, and speed.svg beside it")
    options = parser.parse_args(arguments)
    if options.page and not options.results:
        parser.error("--page requires --results")
    return options


def _describe_environment():
    environment = {"CPU cores": os.cpu_count(), "Python": platform.python_version()}
    for name in (
        "polars",
        "duckdb",
        "numpy",
        "pandas",
        *(library.name for library in sections.LIBRARIES),
        "dbt-core",
    ):
        with suppress(PackageNotFoundError):
            environment[name] = version(name)
    return environment


def _select_cases(section_name, options):
    arguments = [options.amazon] if section_name == "data" else []
    for case in CASE_SECTIONS[section_name](*arguments):
        if re.search(options.case, f"{case.label}, {case.row_count:,} rows"):
            catenc_adapter, *peers = case.adapters
            peers = [peer for peer in peers if re.search(options.peer, f"{peer.group} {peer.name}")]
            yield replace(case, data=case.data.scale_rows(options.scale), adapters=(catenc_adapter, *peers))


def _run_section(section_name, runner, options):
    if section_name in CASE_SECTIONS:
        return map(runner.run_case, _select_cases(section_name, options))
    # Imported here because it needs the test suite's database and dbt dependencies.
    from tests.benchmarks.speed.databases import run_database_section

    return run_database_section(section_name, options.case, options.scale, options.rounds)


def _run_benchmark(runner, options):
    """Prints and stores each result, and returns the failures."""
    environment, failures = _describe_environment(), []
    for section_name in options.sections or SECTION_HELP:
        start, comparisons = time.monotonic(), []
        for comparison in _run_section(section_name, runner, options):
            comparisons.append(comparison)
            failures += comparison.list_failures()
            print(f"{time.monotonic() - start:.0f} s: {describe_comparison(comparison)}", file=sys.stderr)
            if options.results:
                append_result(options.results, section_name, comparison, environment)
        if comparisons:
            heading = f"## {section_name} (ms; the section took {time.monotonic() - start:.0f} s)"
            print(f"\n{heading}\n\n{render_group_table(comparisons)}\n", flush=True)
    return failures


def main(arguments=None):
    options = _parse_options(arguments)
    if options.page:
        results, environment = load_results(options.results)
        update_page(options.page, results, environment)
        draw_chart(select_library_comparisons(results["eager"]), options.page.with_name("speed.svg"))
        return 0
    with closing(
        BenchmarkRunner(DataStore(options.data.resolve()), options.rounds, options.timeout_factor)
    ) as runner:
        if options.list or options.generate:
            for section_name in (name for name in options.sections or CASE_SECTIONS if name in CASE_SECTIONS):
                for case in _select_cases(section_name, options):
                    print(f"{section_name}: {case.label}, {case.row_count:,} rows", flush=True)
                    if options.generate:
                        runner.generate_files(case)
            return 0
        failures = _run_benchmark(runner, options)
    for failure in failures:
        print(f"FAILURE: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
