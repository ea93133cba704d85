"""Times dbt: a fit of 100,000 levels as generated models, and the macros against hand-written models.

Every model is a table. A model's time is the one that dbt reports, which includes Jinja rendering.
"""

import math
import os
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

import polars as pl

import polars_catenc as catenc
from polars_catenc._dbt import build_dbt_files
from tests.benchmarks.speed.data import scale_row_count
from tests.benchmarks.speed.sql_speed import (
    FOLD_SQL,
    KEYS,
    RECIPE,
    ROW_COUNTS,
    build_handwritten_out_of_fold,
    generate_sales,
    make_checksum_reader,
    open_spark,
)
from tests.dbt.project import DuckDB, Postgres, Project, Spark, format_jinja

LEVEL_COUNT = 100_000
TABLE = "{{ config(materialized='table') }}\n"


def open_warehouse(engine, directory, stack):
    if engine == "spark":
        return stack.enter_context(closing(Spark(stack.enter_context(open_spark(generate_sales(1)))[1])))
    opened = DuckDB(directory) if engine == "duckdb" else Postgres(os.environ["CATENC_TEST_POSTGRES"])
    return stack.enter_context(closing(opened))


def time_models(project, round_count, *arguments):
    times = defaultdict(list)
    for _ in range(round_count):
        for result in project.run_dbt("run", *arguments).results:
            times[result.node.name].append(result.execution_time)
    return times


def time_large_fit(project, level_count):
    rows = pl.select(id=pl.int_range(level_count)).with_columns(
        level=pl.format("customer's_{}", "id"), y=pl.col("id").sin()
    )
    fit = catenc.Recipe(catenc.Target("level"), target="y").fit(rows)
    project.add_source("many", rows.drop("y"))
    project.write_generated_files(build_dbt_files(fit, source="raw.many"))
    start = time.perf_counter()
    project.run_dbt("parse")
    yield "dbt, parsing a generated mapping", level_count, [time.perf_counter() - start], None, True
    times = time_models(project, 1, "--select", "+many_features")
    agrees = project.read_table("many_features", "id").equals(fit.transform(rows.drop("y")))
    yield "dbt, building a generated mapping", level_count, times["many_features_level_target"], None, agrees


def time_macros(project, engine, row_count, round_count):
    source, recipe = project.add_source("sales", generate_sales(row_count)), format_jinja(RECIPE.to_dict())
    table, handwritten_fit = f"{{{{ {source} }}}}", "{{ ref('fit_by_hand') }}"
    mean = f"(SELECT AVG(y) FROM {table})"
    mappings = [
        f"SELECT '{key}' AS name, CONCAT({key}, '') AS level, "
        f"(SUM(y) + 5 * {mean}) / (COUNT(y) + 5) AS value FROM {table} GROUP BY {key}"
        for key in KEYS
    ]
    features = ", ".join(f"{key}_map.value AS {key}_target" for key in KEYS)
    text = "STRING" if engine == "spark" else "TEXT"
    joins = " ".join(
        f"LEFT JOIN {handwritten_fit} AS {key}_map "
        f"ON {key}_map.name = '{key}' AND {key}_map.level = CAST({key} AS {text})"
        for key in KEYS
    )
    models = {
        "fit_macro": f"{{{{ catenc.fit({source}, {recipe}) }}}}",
        "fit_by_hand": TABLE + " UNION ALL ".join(mappings),
        "transform_macro": f"{TABLE}{{{{ catenc.transform({source}, ref('fit_macro'), {recipe}, ['id']) }}}}",
        "transform_by_hand": f"{TABLE}SELECT id, {features} FROM {table} {joins}",
        "fit_transform_macro": f"{TABLE}{{{{ catenc.fit_transform({source}, {recipe}, ['id']) }}}}",
        "fit_transform_by_hand": TABLE + build_handwritten_out_of_fold(table, FOLD_SQL[engine]),
    }
    for name, sql in models.items():
        project.write_file(f"models/macros/{name}.sql", sql)
    times = time_models(project, round_count, "--select", "macros", "--vars", "{catenc_refit: [fit_macro]}")
    # The fit tables have different layouts, so they are compared through the models that read them.
    for macro, model in (
        ("fit", "transform"),
        ("transform", "transform"),
        ("fit_transform", "fit_transform"),
    ):
        queries = (
            f"SELECT * FROM {project.warehouse.schema}.{model}_{variant}" for variant in ("macro", "by_hand")
        )
        actual, expected = (make_checksum_reader(project.warehouse, query)() for query in queries)
        agrees = all(math.isclose(*pair, rel_tol=1e-6) for pair in zip(actual, expected, strict=True))
        yield f"dbt `catenc.{macro}`", row_count, times[f"{macro}_macro"], times[f"{macro}_by_hand"], agrees


def time_dbt_workloads(engine, scale, round_count):
    """Yields the same tuples as `time_sql_workloads`. A workload with no hand-written model has None."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        project = Project(directory, open_warehouse(engine, directory, stack))
        yield from time_macros(project, engine, scale_row_count(ROW_COUNTS[engine], scale), round_count)
        yield from time_large_fit(project, scale_row_count(LEVEL_COUNT, scale))
