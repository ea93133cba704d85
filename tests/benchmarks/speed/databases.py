"""The sections that run generated SQL and dbt models in a database."""

import os
import re
import sys
from importlib.util import find_spec

from tests.benchmarks.speed.adapter import CATENC_GROUP
from tests.benchmarks.speed.agreement import EQUAL
from tests.benchmarks.speed.dbt_speed import time_dbt_workloads
from tests.benchmarks.speed.results import Comparison, Timing
from tests.benchmarks.speed.sql_speed import time_sql_workloads

ENGINE_NAMES = {"duckdb": "DuckDB", "postgres": "PostgreSQL", "spark": "Spark"}
MAX_ROUND_COUNT = 2


def run_database_section(engine, case_pattern, scale, max_round_count):
    """`case_pattern` selects the workloads by "sql" or "dbt", because each of the two shares its setup."""
    if engine == "postgres" and "CATENC_TEST_POSTGRES" not in os.environ:
        print("Skipping postgres: CATENC_TEST_POSTGRES is not set.", file=sys.stderr)
        return
    if not find_spec(f"dbt.adapters.{engine}"):
        print(f"Skipping {engine}: the ci extra is not installed.", file=sys.stderr)
        return
    for kind, time_workloads in (("sql", time_sql_workloads), ("dbt", time_dbt_workloads)):
        if not re.search(case_pattern, kind):
            continue
        workloads = time_workloads(engine, scale, min(max_round_count, MAX_ROUND_COUNT))
        for name, row_count, catenc_times, peer_times, agrees in workloads:
            timings = [Timing("", CATENC_GROUP, catenc_times)]
            if peer_times:
                timings.append(Timing("", "hand-written SQL", peer_times))
            timings[-1].agreement, timings[-1].disagrees = EQUAL.description, not agrees
            yield Comparison(f"{ENGINE_NAMES[engine]}: {name}", row_count, timings)
