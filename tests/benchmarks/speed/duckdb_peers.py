"""Hand-written DuckDB. The rows are already in a DuckDB table, and the result keeps no row order."""

from tests.benchmarks.speed.adapter import DUCKDB_GROUP, create_duckdb_table
from tests.benchmarks.speed.polars_peers import FOLD_SETTINGS, HandWritten


class DuckDBAdapter(HandWritten):
    group = DUCKDB_GROUP
    package = "duckdb"

    def __init__(self, case, store):
        super().__init__(case, store)
        self.connection = self.library.connect()
        self.connection.execute("SET enable_progress_bar = false")
        self.aggregate = "avg(y)" if self.target else "count(*)"

    def convert_input(self, frame):
        return create_duckdb_table(self.connection, super().convert_input(frame))

    def convert_batch(self, frame):
        return create_duckdb_table(self.connection, frame.select(self.keys), "batch")

    def scan_file(self):
        return f"(SELECT id AS row_index, * FROM '{self.file}')"

    def fetch_features(self, features, source):
        columns = ", ".join(f"{feature} AS feature_{index}" for index, feature in enumerate(features))
        return self.connection.sql(f"SELECT row_index, {columns} FROM {source}").to_arrow_table()


class DuckDBJoins(DuckDBAdapter):
    name = "joins"
    encoders = ("Target", "Count", "Ordinal", *FOLD_SETTINGS)

    def list_join_columns(self, key):
        return [*self.case.by, key, *(["fold"] if self.has_folds else [])]

    def build_value(self, key):
        if self.setting.method == "Ordinal":
            return f"(row_number() OVER (ORDER BY {key}) - 1)::INTEGER"
        if not self.has_folds:
            return self.aggregate

        def sum_over(aggregate, *columns):
            partition = ", ".join([*self.case.by, *columns])
            return f"sum({aggregate}) OVER ({partition and 'PARTITION BY'} {partition})"

        aggregates, smoothing = ("sum(y)::DOUBLE", "count(*)::DOUBLE"), self.setting.smoothing
        prior = " / ".join(f"({sum_over(value)} - {sum_over(value, 'fold')})" for value in aggregates)
        target_sum, row_count = (f"{sum_over(value, key)} - {value}" for value in aggregates)
        return f"({target_sum} + {smoothing} * {prior}) / ({row_count} + {smoothing})"

    def fit(self, rows):
        for key in self.keys:
            columns = ", ".join(self.list_join_columns(key))
            self.connection.execute(
                f"CREATE OR REPLACE TABLE {key}_mapping AS "
                f"SELECT {columns}, {self.build_value(key)} AS value FROM {rows} GROUP BY {columns}"
            )

    def transform(self, fitted, rows):
        joins = [
            f"LEFT JOIN {key}_mapping ON "
            + " AND ".join(
                f"source.{name} IS NOT DISTINCT FROM {key}_mapping.{name}"
                for name in self.list_join_columns(key)
            )
            for key in self.keys
        ]
        return self.fetch_features(
            [f"{key}_mapping.value" for key in self.keys], f"{rows} AS source {' '.join(joins)}"
        )

    def fit_transform(self, rows):
        if self.fold_keys:
            rows = f"(SELECT *, hash({', '.join(self.fold_keys)}) % 5 AS fold FROM {rows})"
        return super().fit_transform(rows)


class DuckDBGroupBy(DuckDBJoins):
    """The name of the same code in a case that times only the fit."""

    name = "GROUP BY"


class DuckDBWindows(DuckDBAdapter):
    name = "windows"
    encoders = ("Target", "Count")

    def fit_transform(self, rows):
        partitions = (", ".join([*self.case.by, key]) for key in self.keys)
        return self.fetch_features(
            [f"{self.aggregate} OVER (PARTITION BY {columns})" for columns in partitions], rows
        )


class DuckDBComparisons(DuckDBAdapter):
    name = "comparisons"
    encoders = ("OneHot",)

    def fit_transform(self, rows):
        features = [
            f"({key} IS NOT DISTINCT FROM {self.library.ConstantExpression(level)})::TINYINT"
            for key in self.keys
            for (level,) in self.connection.sql(f"SELECT DISTINCT {key} FROM {rows}").fetchall()
        ]
        return self.fetch_features(features, rows)


class DuckDBCumulativeSums(DuckDBAdapter):
    name = "windows"
    encoders = ("Past",)

    def fit_transform(self, rows):
        frame, smoothing = (
            "ORDER BY time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING",
            self.setting.smoothing,
        )
        features = [
            f"(coalesce(sum(y) OVER (PARTITION BY {key} {frame}), 0) + {smoothing} * avg(y) OVER ({frame}))"
            f" / (count(*) OVER (PARTITION BY {key} {frame}) + {smoothing})"
            for key in self.keys
        ]
        return self.fetch_features(features, rows)
