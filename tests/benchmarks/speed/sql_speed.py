"""Times generated SQL against hand-written SQL.

The hand-written queries check no type, handle no null, and take a fold's sums as the total minus its own.
"""

import io
import os
import tempfile
import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import polars as pl

import polars_catenc as catenc
from polars_catenc.engines.inputs import wrap_input
from tests.benchmarks.speed.data import scale_row_count
from tests.databases import DuckDB, Postgres, Spark

ROW_COUNTS = {"duckdb": 2_000_000, "postgres": 300_000, "spark": 300_000}
KEYS = {"region": 50, "store": 2_000, "product": 200_000}
RECIPE = catenc.Recipe(catenc.Target(list(KEYS)), target="y", holdout=catenc.Folds(key="id"))
FOLD_SQL = {
    "duckdb": "CAST('0x' || right(md5('0:' || id), 8) AS BIGINT) % 5",
    "postgres": "('x' || lpad(right(md5('0:' || id), 8), 16, '0'))::bit(64)::bigint % 5",
    "spark": "CAST(conv(right(md5('0:' || id), 8), 16, 10) AS BIGINT) % 5",
}


def generate_sales(row_count):
    """Two text keys and an integer one, with Zipf-distributed levels."""
    random = np.random.default_rng(0)

    def sample_zipf(levels):
        probabilities = 1 / np.arange(1, levels + 1)
        return random.choice(levels, row_count, p=probabilities / probabilities.sum())

    columns = {"id": np.arange(row_count), **{key: sample_zipf(levels) for key, levels in KEYS.items()}}
    frame = pl.DataFrame({**columns, "y": random.normal(10, 1, row_count)})
    return frame.with_columns(pl.format(f"{key}_{{}}", key).alias(key) for key in ("region", "product"))


@contextmanager
def open_duckdb(frame):
    database = DuckDB()
    yield database, database.connection, database.load_frame(frame)
    database.close()


@contextmanager
def open_postgres(frame):
    database = Postgres(os.environ["CATENC_TEST_POSTGRES"])
    try:
        table, text = database.load_frame(frame.clear()), io.BytesIO()
        frame.write_csv(text, include_header=False)
        with database.connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
            copy.write(text.getbuffer())
        database.connection.execute(f"VACUUM ANALYZE {table}")
        yield database, database.connection, table
    finally:
        database.close()


@contextmanager
def open_spark(frame):
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as directory:
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": "4g",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "4",
            "spark.sql.warehouse.dir": f"{directory}/warehouse",
        }
        session = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
        session.sparkContext.setLogLevel("OFF")
        frame.write_parquet(f"{directory}/sales.parquet")
        session.read.parquet(f"{directory}/sales.parquet").write.saveAsTable("sales")
        yield Spark(session), session, "sales"
        session.stop()


def build_handwritten_lookup(table, mappings, mean):
    features = ", ".join(f"COALESCE({key}_map.value, {mean}) AS {key}_target" for key in KEYS)
    joins = " ".join(f"LEFT JOIN {mappings[key]} AS {key}_map ON {key} = {key}_map.level" for key in KEYS)
    return f"SELECT id, {features} FROM {table} {joins}"


def build_handwritten_out_of_fold(table, fold):
    steps = [
        f"folded AS (SELECT *, {fold} AS fold FROM {table})",
        """prior AS (
          SELECT fold, (SUM(SUM(y)) OVER () - SUM(y)) / (SUM(COUNT(y)) OVER () - COUNT(y)) AS mean
          FROM folded GROUP BY fold)""",
        *(
            f"""{key}_sums AS (
              SELECT {key}, fold,
                SUM(SUM(y)) OVER (PARTITION BY {key}) - SUM(y) AS s,
                SUM(COUNT(y)) OVER (PARTITION BY {key}) - COUNT(y) AS n
              FROM folded GROUP BY {key}, fold)"""
            for key in KEYS
        ),
    ]
    features = ", ".join(f"({key}_sums.s + 5 * mean) / ({key}_sums.n + 5) AS {key}_target" for key in KEYS)
    joins = " ".join(f"JOIN {key}_sums USING ({key}, fold)" for key in KEYS)
    return f"WITH {', '.join(steps)} SELECT id, {features} FROM folded JOIN prior USING (fold) {joins}"


def make_checksum_reader(database, query):
    """Reads every feature of every row, and detects a feature on the wrong row."""
    sums = ", ".join(f"SUM(({key}_target - 10) * (id % 1009)) AS {key}" for key in KEYS)
    return lambda: database.run_query(f"SELECT COUNT(*) AS n, {sums} FROM ({query}) AS features").row(0)


def fit_with_catenc(rows):
    """The sum of each key's squared values, as a checksum of the fit."""
    mappings = RECIPE.fit(rows).mappings
    return [(mappings[f"{key}_target"].filter(kind="level")[f"{key}_target"] ** 2).sum() for key in KEYS]


def fit_by_hand(rows):
    """`fit_with_catenc` as one GROUP BY for each key. Both fetch their results through the same driver."""
    data, checksums = wrap_input(rows), []
    for key in KEYS:
        sums = data.fetch_frame(f"SELECT {key}, COUNT(y) AS n, SUM(y) AS s FROM {data.name} GROUP BY {key}")
        values = (sums["s"] + 5 * sums["s"].sum() / sums["n"].sum()) / (sums["n"] + 5)
        checksums.append((values**2).sum())
    return checksums


def list_workloads(database, connection, table):
    """Each workload's name, with its generated and handwritten implementations."""
    rows = database.get_table(table)
    fit = RECIPE.fit(rows)
    yield "`fit`", partial(fit_with_catenc, rows), partial(fit_by_hand, rows)

    fit.publish(connection, source=table, view="features")
    version = f"_{fit.id}" if database.dialect == "spark" else ""
    mappings = {key: f"features_{key}_target{version}" for key in KEYS}
    handwritten = build_handwritten_lookup(
        table, mappings, f"{fit.mappings['region_target']['region_target'][-1]!r}e0"
    )
    yield (
        "published scoring view",
        make_checksum_reader(database, "SELECT * FROM features"),
        make_checksum_reader(database, handwritten),
    )

    generated = fit.to_sql(table, database.dialect, training=True)
    handwritten = build_handwritten_out_of_fold(table, FOLD_SQL[database.dialect])
    yield (
        "out-of-fold `to_sql`",
        make_checksum_reader(database, generated),
        make_checksum_reader(database, handwritten),
    )

    fit.publish(connection, source=table, view="training", training=True)
    yield (
        "published training view",
        make_checksum_reader(database, "SELECT * FROM training"),
        make_checksum_reader(database, handwritten),
    )


def time_implementations(implementations, round_count):
    """The times of each implementation in interleaved rounds, and whether all results agree."""
    all_times, results = [[] for _ in implementations], []
    for _ in range(round_count):
        for times, implementation in zip(all_times, implementations, strict=True):
            start = time.perf_counter()
            results.append([float(value) for value in implementation()])
            times.append(time.perf_counter() - start)
    return *all_times, bool(np.allclose(results, results[0], rtol=1e-7))


def time_sql_workloads(engine, scale, round_count):
    """Yields the name, row count, generated and hand-written times, and agreement of each workload."""
    row_count = scale_row_count(ROW_COUNTS[engine], scale)
    open_database = {"duckdb": open_duckdb, "postgres": open_postgres, "spark": open_spark}[engine]
    with open_database(generate_sales(row_count)) as opened:
        for name, *implementations in list_workloads(*opened):
            yield name, row_count, *time_implementations(implementations, round_count)
