"""polars-catenc through each of its Python interfaces."""

import polars as pl

import polars_catenc as catenc
from tests.benchmarks.speed.adapter import BASELINE_GROUP, CATENC_GROUP, Adapter, create_duckdb_table
from tests.benchmarks.speed.agreement import CLOSE


class Eager(Adapter):
    name = "DataFrame"
    group = CATENC_GROUP
    package = "polars_catenc"

    def __init__(self, case, store):
        super().__init__(case, store)
        self.recipe = self.setting.build_recipe(self.keys)

    def fit(self, rows):
        return self.recipe.fit(rows)

    def fit_transform(self, rows):
        return self.recipe.fit_transform(rows)[1]


class SingleRow(Eager):
    name = "transform_row"

    def convert_batch(self, frame):
        return frame.select(self.keys).row(0, named=True)

    def transform(self, fitted, rows):
        return fitted.transform_row(rows)


class Lazy(Eager):
    name = "LazyFrame"

    def convert_input(self, frame):
        return frame.lazy()

    def convert_batch(self, frame):
        return frame.select(self.keys).lazy()

    def build_query(self, fitted, rows):
        return fitted.transform(rows)

    def transform(self, fitted, rows):
        query = self.build_query(fitted, rows)
        if self.case.is_filtered:
            query = query.filter(pl.col("id") < self.filter_limit).select(fitted.feature_names[-1])
        return query.collect()

    def fit_transform(self, rows):
        return self.recipe.fit_transform(rows, stable_order=True)[1].collect()


class Expressions(Lazy):
    name = "exprs"

    def build_query(self, fitted, rows):
        return rows.with_columns(fitted.exprs()).drop(self.keys)


class FoldsByPosition(Lazy):
    """The baseline of `Folds(key=)`."""

    name = "folds by position"
    group = BASELINE_GROUP

    @classmethod
    def get_agreement(cls, case):
        return CLOSE

    def __init__(self, case, store):
        super().__init__(case, store)
        self.recipe = self.recipe.with_options(holdout=catenc.Folds())

    def convert_input(self, frame):
        return frame

    def fit_transform(self, rows):
        return (Lazy if self.case.file_format else Eager).fit_transform(self, rows)


class History(Eager):
    name = "history"

    def transform(self, fitted, rows):
        return fitted.transform(rows.drop(self.target), history=self.frame)


class Snapshot(Eager):
    name = "snapshot"

    def convert_input(self, frame):
        self.parent_fit = self.recipe.fit(frame)
        return frame

    def convert_batch(self, frame):
        return frame.select(self.keys)

    def fit(self, rows):
        return self.parent_fit.snapshot(rows, at=rows.height)


class Namespace(Eager):
    name = "namespace"

    def build_expression(self, key, **options):
        method = getattr(catenc, self.setting.method)
        holdout = self.setting.recipe_options if self.target else {}
        return pl.col(key).catenc.encode(method, self.target, **self.setting.options, **holdout, **options)

    def fit_transform(self, rows):
        return rows.select(self.build_expression(key, by=list(self.case.by) or None) for key in self.keys)


class NamespaceOver(Namespace):
    name = "over"

    def fit_transform(self, rows):
        return rows.select(self.build_expression(key).over(self.case.by) for key in self.keys)


class Relation(Eager):
    name = "DuckDB relation"

    def convert_input(self, frame):
        import duckdb

        self.connection = duckdb.connect()
        return self.connection.table(create_duckdb_table(self.connection, frame))

    def fit_transform(self, rows):
        return self.recipe.fit_transform(rows)[1].to_arrow_table()


class Pandas(Eager):
    name = "pandas"

    def convert_input(self, frame):
        return frame.to_pandas()


class Estimator(Eager):
    name = "Encoder"
    package = "polars_catenc.sklearn"

    def convert_input(self, frame):
        return frame.drop(self.target or []), frame[self.target].to_numpy() if self.target else None

    def fit_transform(self, rows):
        return self.library.Encoder(self.recipe).set_output(transform="polars").fit_transform(*rows)
