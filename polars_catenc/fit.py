"""The fitted recipe: encoding new rows, SQL generation, saving, updates and drift checks."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast, overload

import polars as pl

from polars_catenc._core.atomic import write_atomically
from polars_catenc._core.data_types import ArrowTable, Data, ExternalData, PandasFrame
from polars_catenc._drift import Drift, check_drift
from polars_catenc._fitting import training_rows
from polars_catenc._fitting.history import list_history_columns, list_query_columns, transform_with_history
from polars_catenc._fitting.leak_guard import LeakGuard
from polars_catenc._fitting.snapshot import Time, build_snapshot
from polars_catenc._fitting.transform import transform_input
from polars_catenc._fitting.update import update_state
from polars_catenc._model import display
from polars_catenc._model.fit_state import FitState
from polars_catenc._model.mappings import build_mapping_table
from polars_catenc._model.summary import build_summary
from polars_catenc._serialization import reader, writer
from polars_catenc.engines import inverse
from polars_catenc.engines.inputs import InMemoryInput, create_source, wrap_input
from polars_catenc.engines.polars import lookup
from polars_catenc.engines.polars.row import RowScorer
from polars_catenc.engines.sql import publish
from polars_catenc.engines.sql.dialects import get_dialect
from polars_catenc.engines.sql.features import build_feature_select
from polars_catenc.engines.sql.publish.plan import format_fit_comment
from polars_catenc.engines.sql.request import SelectRequest
from polars_catenc.engines.sql.table_names import quote_table_name
from polars_catenc.errors import RecipeError, suggest_name

if TYPE_CHECKING:
    from polars_catenc.recipe import Recipe


class Fit:
    """A fitted recipe, which maps the values of categorical columns to features.

    `Recipe.fit`, `Recipe.fit_transform` and `load` return a fit. The constructor is internal. A fit is
    immutable: `update` and `snapshot` return a new one. It encodes frames with `transform`, single rows with
    `transform_row`, and database tables with `to_sql` or `publish`.

    Examples:
        >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
        >>> fit = catenc.Recipe(catenc.OneHot("wood")).fit(train)
        >>> fit.transform(pl.DataFrame({"wood": ["elm", "yew"]})).to_dict(as_series=False)
        {'wood_elm': [1, 0], 'wood_oak': [0, 0]}
    """

    def __init__(self, state: FitState, training_data: object = None) -> None:
        self.state = state  # for this package's own modules: not a stable interface
        self._guard = LeakGuard(training_data if state.target_spec else None)
        _ = state.features  # built eagerly, because Polars cannot run in a forked child process

    def __reduce__(self) -> tuple[Callable[..., Fit], tuple[object, ...]]:
        """Pickle the saved format, which later releases can read."""
        file = io.BytesIO()
        writer.write_fit(self.state, self.id, file)
        return Fit._unpickled, (type(self.recipe), file.getvalue())

    @staticmethod
    def _unpickled(recipe_class: type[Recipe], file: bytes) -> Fit:
        """Restore a pickle. Existing pickles refer to this method by name, so it cannot be renamed."""
        return Fit(reader.read_fit(io.BytesIO(file), recipe_class, "The pickled fit"))

    @property
    def recipe(self) -> Recipe:
        """The recipe, with selectors and omitted `columns` replaced by column names.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.Count()).fit(train)
            >>> fit.recipe
            Recipe(encode=(Count(columns=('wood',)),))
        """
        return cast("Recipe", self.state.recipe)

    @cached_property
    def id(self) -> str:
        """A short hash of the fit's content. Every file, view and dbt model made from the fit records it.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.Count("wood")).fit(train)
            >>> fit.id == fit.recipe.fit(train).id
            True
        """
        return writer.compute_fit_id(self.state)

    @property
    def feature_names(self) -> list[str]:
        """The names of the features, in output order.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.OneHot("wood")).fit(train)
            >>> fit.feature_names
            ['wood_elm', 'wood_oak']
        """
        return list(self.state.feature_names)

    @property
    def categorical_features(self) -> list[str]:
        """The features that are unordered codes, such as those of `Ordinal`.

        They include those of `Hash` with `output="index"`. Declare them as categorical to a model that
        supports it, such as LightGBM.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.Ordinal("wood"), catenc.Count("wood")).fit(train)
            >>> fit.categorical_features
            ['wood_ordinal']
        """
        categorical = [fitted for fitted in self.state.fitted_encodings if fitted.encoding.is_categorical]
        return [name for fitted in categorical for name in fitted.feature_names]

    @property
    def batches(self) -> list[str]:
        """The labels of the batches that `update` has added, in order.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.Count("wood")).fit(train)
            >>> fit.update(pl.DataFrame({"wood": ["yew"]}), batch="2026-01-31").batches
            ['2026-01-31']
        """
        return [batch.label for batch in self.state.batches]

    @cached_property
    def _mappings(self) -> dict[str, pl.DataFrame]:
        state = self.state
        frozen = [
            fitted
            for fitted in state.fitted_encodings
            if not (state.needs_history and state.is_time_weighted(fitted))
        ]
        return {fitted.name: build_mapping_table(fitted) for fitted in frozen}

    @property
    def mappings(self) -> dict[str, pl.DataFrame]:
        """The mapping table of each encoding, by name.

        A table has the encoded columns, `kind` ("level", "rare", "missing" or "unseen"), the number of
        training rows `n`, and the features. An encoding with `window` or `half_life` has a table only in
        a snapshot.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.Count("wood")).fit(train)
            >>> fit.mappings["wood_count"].filter(kind="level").select("wood", "wood_count").rows()
            [('elm', 1), ('oak', 2)]
        """
        return {name: table.clone() for name, table in self._mappings.items()}

    def summary(self) -> pl.DataFrame:
        """Describe each encoding in one row.

        Returns:
            A frame with the columns `encoding`, `method`, `columns`, `levels` (the number of retained
            levels), `pooled` (the number of levels pooled into "other"), `missing_fraction`, `features`
            (their number) and `information_value`, which is null unless the encoding learns from a binary
            target.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm", None]})
            >>> fit = catenc.Recipe(catenc.OneHot("wood")).fit(train)
            >>> fit.summary().select("encoding", "levels", "missing_fraction", "features").rows()
            [('wood', 2, 0.25, 3)]
        """
        return build_summary(self.state)

    @property
    def snapshot_time(self) -> str | None:
        """The time at which a snapshot is frozen, as a string. None for any other fit.

        Examples:
            >>> catenc.Recipe(catenc.Count("wood")).fit(pl.DataFrame({"wood": ["oak"]})).snapshot_time is None
            True
        """
        return None if self.state.snapshot is None else self.state.snapshot.at

    @property
    def parent_id(self) -> str | None:
        """The id of the fit that a snapshot was taken of. None for any other fit.

        Examples:
            >>> catenc.Recipe(catenc.Count("wood")).fit(pl.DataFrame({"wood": ["oak"]})).parent_id is None
            True
        """
        return None if self.state.snapshot is None else self.state.snapshot.parent_id

    @overload
    def transform(
        self, data: pl.DataFrame, *, history: Data | None = None, in_sample: bool = False
    ) -> pl.DataFrame: ...
    @overload
    def transform(
        self, data: pl.LazyFrame, *, history: Data | None = None, in_sample: bool = False
    ) -> pl.LazyFrame: ...
    @overload
    def transform[Frame: ExternalData](
        self, data: Frame, *, history: Data | None = None, in_sample: bool = False
    ) -> Frame: ...
    def transform(self, data: Data, *, history: Data | None = None, in_sample: bool = False) -> Data:
        """Encode new rows. To encode the training rows, use `Recipe.fit_transform`.

        Args:
            data: A Polars DataFrame or LazyFrame, a pandas DataFrame, an Arrow table, a DuckDB relation,
                a Spark DataFrame or a `PostgresTable`. It needs no target column.
            history: For a fit under `Past`, the rows to compute the statistics from, with the keys, the
                target and the time. Each row of `data` uses only the rows before its own time minus the
                holdout's `gap`, so `history` may hold later rows. If `data` is in a database, `history`
                must be in the same one.
            in_sample: Whether a supervised fit may encode its own training rows, which leaks their targets.

        Returns:
            The columns that no encoding reads, then the features, in the same type as `data`. Lazy data
            stays lazy.

        Raises:
            SchemaError: If a source column is missing or has the wrong type, or a feature would overwrite
                a column.
            DataError: If a value is null under `missing="error"`, or unseen under `unseen="error"`.
            LeakageError: If `data` is a supervised fit's training set with its target, and neither
                `history` nor `in_sample` is given.
            RecipeError: If an encoding has `window` or `half_life` and `history` is omitted, or if `history`
                is given and the holdout is not `Past`.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.Count("wood")).fit(train)
            >>> query = fit.transform(pl.LazyFrame({"id": [1, 2], "wood": ["oak", "yew"]}))
            >>> query.collect().to_dict(as_series=False)
            {'id': [1, 2], 'wood_count': [2, 0]}

            >>> sales = pl.DataFrame({"wood": "oak", "day": [1, 2, 3, 4]})
            >>> fit = catenc.Recipe(catenc.Count("wood", window=2), holdout=catenc.Past("day")).fit(sales)
            >>> fit.transform(pl.DataFrame({"wood": "oak", "day": [5, 6]}), history=sales).rows()
            [(5, 2), (6, 1)]
        """
        if history is not None:
            columns = list_history_columns(self.state)
            rows = wrap_input(data, list_query_columns(self.state), self.state)
            result: Data = transform_with_history(self.state, rows, wrap_input(history, columns, self.state))
            return result
        self.state.require_frozen_values("transform without history=")
        rows = wrap_input(data, self.state.source_columns, self.state)
        if not in_sample and isinstance(rows, InMemoryInput):
            training_rows.reject_training_rows(self.state, data, rows.frame.height)
        elif (
            not in_sample
            and self._guard.refers_to(data)
            and training_rows.can_leak(self.state, create_source(rows).schema)
        ):
            raise training_rows.make_in_sample_error("the data that the fit learned from")
        encoded: Data = transform_input(self.state, rows)
        return encoded

    def snapshot(self, history: Data, *, at: Time) -> Fit:
        """Return a fit with the values that a fit under `Past` has at one time.

        The values of a snapshot do not depend on the time of a row, so it supports `transform_row`,
        `mappings` and every SQL dialect, even if an encoding has `window` or `half_life`.

        Args:
            history: The rows to compute the statistics from, with the keys, the target and the time, in any
                type that `Recipe.fit` accepts. Those columns are read into memory.
            at: The time: a number, date or datetime as in the time column, or its ISO 8601 string. A time
                without a zone is in the column's zone. Rows at or after `at - gap` are ignored.

        Returns:
            A fit whose features equal those of `transform(data, history=history)` for a row at time `at`.

        Raises:
            RecipeError: If the holdout is not `Past`, or `at` does not suit the time column.
            SchemaError: If `history` lacks a column.
            DataError: If `history` holds a null time.

        Examples:
            >>> sales = pl.DataFrame({"wood": "oak", "day": [1, 2, 3, 4]})
            >>> fit = catenc.Recipe(catenc.Count("wood", window=2), holdout=catenc.Past("day")).fit(sales)
            >>> fit.snapshot(sales, at=6).transform_row({"wood": "oak"})
            {'wood_count_2': 1}
        """
        rows = wrap_input(history, list_history_columns(self.state), self.state)
        return Fit(build_snapshot(self.state, self.id, rows, at))

    @cached_property
    def _scorer(self) -> RowScorer:
        self.state.require_frozen_values("transform_row")
        return RowScorer(self.state)

    def transform_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Encode one row, for online scoring. It is thread-safe. The first call builds the lookup tables.

        Args:
            row: The value of each source column, by name.

        Returns:
            The value of each feature, by name.

        Raises:
            SchemaError: If `row` lacks a source column, or a value has the wrong type.
            DataError: If a value is null under `missing="error"`, or unseen under `unseen="error"`.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.OneHot("wood")).fit(train)
            >>> fit.transform_row({"wood": "oak"})
            {'wood_elm': 0, 'wood_oak': 1}
        """
        return self._scorer.score_row(row)

    def exprs(self, *names: str) -> list[pl.Expr]:
        """Return features as elementwise Polars expressions, for use in any query.

        Args:
            *names: Names of features, or of encodings as in `mappings`. The default is every feature.

        Returns:
            One expression per feature, aliased to the feature's name.

        Raises:
            RecipeError: If a name is neither a feature nor an encoding.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.OneHot("wood")).fit(train)
            >>> train.select(fit.exprs("wood_oak")).to_dict(as_series=False)
            {'wood_oak': [1, 1, 0]}
        """
        self.state.require_frozen_values("exprs")
        if not names:
            return lookup.build_feature_expressions(self.state.features, self.state.source_dtypes)
        # If a feature and an encoding have the same name, the name selects the feature.
        features_by_name = {feature.name: [(fitted, feature)] for fitted, feature in self.state.features}
        for fitted in self.state.fitted_encodings:
            features_by_name.setdefault(fitted.name, [(fitted, feature) for feature in fitted.features])
        selected = []
        for name in names:
            if not isinstance(name, str) or name not in features_by_name:
                suggestion = suggest_name(str(name), features_by_name)
                raise RecipeError(f"The fit has no encoding or feature {name!r}. {suggestion}")
            selected += features_by_name[name]
        return lookup.build_feature_expressions(list(dict.fromkeys(selected)), self.state.source_dtypes)

    @overload
    def inverse_transform(self, data: pl.DataFrame) -> pl.DataFrame: ...
    @overload
    def inverse_transform(self, data: pl.LazyFrame) -> pl.LazyFrame: ...
    @overload
    def inverse_transform[Frame: PandasFrame | ArrowTable](self, data: Frame) -> Frame: ...
    def inverse_transform(self, data: Data) -> Data:
        """Recover source columns from `Ordinal`, `OneHot`, `Thermometer`, `Binary`, `BaseN` and `Gray`.

        Args:
            data: A Polars, pandas or Arrow frame with every feature of at least one such encoding.

        Returns:
            The rows with source columns in place of those features, in the same type as `data`. Pooled
            and unseen values are null.

        Raises:
            SchemaError: If `data` has the features of no invertible encoding.
            DataError: If a row's features encode no level.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.OneHot("wood")).fit(train)
            >>> fit.inverse_transform(fit.transform(train)).to_dict(as_series=False)
            {'wood': ['oak', 'oak', 'elm']}
        """
        result: Data = inverse.inverse_transform(self.state, data)
        return result

    def to_sql(
        self,
        source: str,
        dialect: str = "duckdb",
        training: bool = False,
        columns: Sequence[str] | None = None,
        *,
        history: str | None = None,
    ) -> str:
        """Return one SELECT statement that encodes a table or view, with the mappings inline.

        Args:
            source: The name of the table or view, optionally qualified.
            dialect: "duckdb", "postgres", "spark" or "databricks". For new rows without `history`, also
                "bigquery", "clickhouse", "redshift", "snowflake" or "trino".
            training: Whether `source` holds training rows. If so, the query computes the statistics from
                `source` under the holdout.
            columns: The columns of `source` to pass through. The default is those that no encoding reads.
            history: For a fit under `Past`, the name of a table or view of labeled rows. Each row of `source`
                gets the statistics of the rows of `history` before its time minus the holdout's `gap`.

        Returns:
            The SQL text, after a comment with the fit's id.

        Raises:
            RecipeError: If an argument is invalid.
            UnsupportedError: If `training` is true and an encoding cannot be computed in SQL.

        Examples:
            >>> import duckdb
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.Count("wood")).fit(train)
            >>> connection = duckdb.connect().execute("CREATE TABLE boards AS SELECT 'oak' AS wood")
            >>> connection.sql(fit.to_sql("boards")).fetchall()
            [(2,)]
        """
        sql_dialect = get_dialect(dialect)
        column_names = [columns] if isinstance(columns, str) else columns
        table = quote_table_name(source, sql_dialect)
        history_table = None if history is None else quote_table_name(history, sql_dialect)
        request = SelectRequest(table, sql_dialect, column_names, history=history_table)
        query = build_feature_select(self.state, request, training)
        return f"-- {format_fit_comment(self.id)}\n{query}"

    def publish(
        self,
        connection: Any,
        source: str,
        view: str | None = None,
        table: str | None = None,
        training: bool = False,
        *,
        keep_target: bool = False,
        history: str | None = None,
    ) -> None:
        """Create or replace the mapping tables, and a view or table of features, in a database.

        In DuckDB and PostgreSQL this is one transaction.

        Args:
            connection: A DuckDB connection, a psycopg connection or a SparkSession.
            source: The name of the table or view to encode.
            view: The name of the view to create. Exactly one of `view` and `table` is required.
            table: The name of the table to create.
            training: Whether `source` holds training rows, to be encoded under the holdout.
            keep_target: Whether to keep a supervised fit's target column even if `training` is false.
            history: For a fit under `Past`, the name of a table or view of labeled rows. Each row of `source`
                gets the statistics of the rows of `history` before its time minus the holdout's `gap`.

        Raises:
            RecipeError: If both or neither of `view` and `table` are given.
            SchemaError: If a source column is missing or has the wrong type.
            StorageError: If a database object cannot be read, created or replaced.

        Examples:
            >>> import duckdb
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.Count("wood")).fit(train)
            >>> connection = duckdb.connect().execute("CREATE TABLE boards AS SELECT 'oak' AS wood")
            >>> fit.publish(connection, "boards", view="features")
            >>> connection.sql("SELECT wood_count FROM features").fetchall()
            [(2,)]
        """
        name = view or table
        if not name or (view and table):
            raise RecipeError("publish needs either view= or table=, the name to give the features.")
        object_type = "VIEW" if view else "TABLE"
        publish.publish_features(
            self.state,
            self.id,
            connection,
            source,
            name,
            object_type,
            training,
            keep_target=keep_target,
            history=history,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to one file, atomically. `load` reads it.

        Args:
            path: A local file, or an `s3://`, `gs://` or `az://` URL. An existing one is replaced.

        Raises:
            StorageError: If the file cannot be written.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.Count("wood")).fit(train)
            >>> fit.save("wood.catenc")
            >>> catenc.load("wood.catenc").id == fit.id
            True
        """
        with write_atomically(path) as staged_path, staged_path.open("wb") as file:
            writer.write_fit(self.state, self.id, file)

    def update(self, data: Data, batch: str, *, allow_duplicate: bool = False) -> Fit:
        """Add a batch of rows to the statistics. Existing level indices and feature columns do not change.

        Args:
            data: The new rows, in any type that `Recipe.fit` accepts.
            batch: A label for the rows. Repeating a label with the same rows adds nothing.
            allow_duplicate: Whether to accept rows that the fit has already counted under another label.

        Returns:
            The updated fit. This one is unchanged.

        Raises:
            DataError: If `batch` already labels other rows, or the rows duplicate another batch.
            UnsupportedError: If an encoding cannot be updated.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.Count("wood")).fit(train)
            >>> updated = fit.update(pl.DataFrame({"wood": ["oak"]}), batch="2026-01-31")
            >>> updated.transform_row({"wood": "oak"})
            {'wood_count': 3}
        """
        columns = {*self.state.source_columns, *self.state.recipe.training_only_columns}
        source = create_source(wrap_input(data, columns, self.state))
        updated = update_state(self.state, source, batch, allow_duplicate)
        return self if updated is None else Fit(updated, training_data=data)

    def check(
        self,
        data: Data,
        columns: str | Sequence[str] | None = None,
        max_unseen: float | None = None,
        max_missing: float | None = None,
        max_psi: float | None = None,
        min_rows: int = 1,
    ) -> Drift:
        """Test whether `data` has drifted from the rows of the first fit.

        By default, a column fails only if its change is both large and statistically significant. Each
        `max_` limit replaces its default rule with a fixed threshold.

        Args:
            data: The rows to check, in any type that `Recipe.fit` accepts. They need no target.
            columns: The source columns to check. The default is all of them.
            max_unseen: The largest allowed fraction of rows with an unseen value, from 0 to 1.
            max_missing: The largest allowed fraction of rows with null, from 0 to 1.
            max_psi: The largest allowed population stability index.
            min_rows: The smallest allowed number of rows.

        Returns:
            A `Drift`, whose `ok` is false if the check failed, and whose `table` has a row per column.

        Raises:
            RecipeError: If a limit is out of range.
            SchemaError: If a column is missing or has the wrong type.

        Examples:
            >>> train = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> fit = catenc.Recipe(catenc.Count("wood")).fit(train)
            >>> drift = fit.check(pl.DataFrame({"wood": ["oak", "yew"]}), max_unseen=0.1)
            >>> drift.ok, drift.table["top_unseen"].to_list()
            (False, [['yew']])
        """
        return check_drift(self.state, data, columns, max_unseen, max_missing, max_psi, min_rows)

    def __repr__(self) -> str:
        return display.format_summary(self.state, self.id, self.batches, 20)

    def _repr_html_(self) -> str:
        return display.format_summary_html(self.state, self.id, self.batches, 50)
