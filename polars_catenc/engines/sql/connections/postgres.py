"""Tables and views in PostgreSQL, read through psycopg."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from typing import Any, Self

import polars as pl

from polars_catenc.engines.sql.connections.errors import translate_engine_errors
from polars_catenc.engines.sql.connections.postgres_columns import PostgresColumn, describe_columns
from polars_catenc.engines.sql.dialects.postgres import POSTGRES
from polars_catenc.engines.sql.table_names import filter_table, quote_table_name
from polars_catenc.errors import StorageError


@contextmanager
def open_transaction(connection: Any) -> Iterator[None]:
    """Opens a transaction, or a savepoint in the caller's, so that a failure leaves the connection usable."""
    import psycopg

    with translate_engine_errors(psycopg.Error, "PostgreSQL"), connection.transaction():
        yield


@contextmanager
def _open_cursor(connection: Any, server_side: bool = False) -> Iterator[Any]:
    """Opens a transaction and a cursor that returns tuples, whatever factories the connection has."""
    from psycopg import Cursor, ServerCursor
    from psycopg.rows import tuple_row

    with open_transaction(connection):
        cursor: Any
        if server_side:
            cursor = ServerCursor(connection, f"catenc_{uuid.uuid4().hex}", row_factory=tuple_row)
        else:
            cursor = Cursor(connection, row_factory=tuple_row)
        with cursor:
            yield cursor


class PostgresTable:
    """A PostgreSQL table or view, as input to `fit`, `transform` and `fit_transform`.

    The rows stay in the database: a fit fetches one row per level, and a transform returns another
    `PostgresTable`, whose query runs when you call `pl` or `batches`.

    Args:
        connection: A `psycopg.Connection`, from `connect` or your own. An open transaction stays open.
        name: `table` or `schema.table`, case-sensitive. Put a part that contains a dot in double quotes.
        where: An SQL condition that selects the rows. It is inserted verbatim, so it must be trusted.

    Raises:
        RecipeError: If `name` is not a table name.
        SchemaError: If a part of `name` is longer than 63 bytes.

    Examples:
        >>> with connect("postgresql://analyst@localhost/shop") as connection:  # doctest: +SKIP
        ...     cars = PostgresTable(connection, "raw.cars", where="year < 2026")
        ...     features = catenc.Recipe(catenc.Count("make")).fit(cars).transform(cars).pl()
    """

    dialect = POSTGRES

    def __init__(self, connection: Any, name: str, where: str | None = None) -> None:
        self.connection = connection
        self.name = filter_table(quote_table_name(name, POSTGRES), where)

    @cached_property
    def _columns(self) -> list[PostgresColumn]:
        with _open_cursor(self.connection) as cursor:
            return describe_columns(cursor, self.name)

    @property
    def schema(self) -> Mapping[str, pl.DataType]:
        """The Polars type of each column. A type that Polars lacks is `Object`, and is fetched as text."""
        return {column.name: column.dtype for column in self._columns}

    @contextmanager
    def read_snapshot(self) -> Iterator[None]:
        """Make every query in a `with` block read the same rows, whatever other sessions commit.

        Returns:
            A context manager. `fit` and `update` enter it themselves.

        Raises:
            StorageError: If an open READ COMMITTED transaction cannot create a temporary copy of the rows.

        Examples:
            >>> with cars.read_snapshot():  # doctest: +SKIP
            ...     counts, targets = count_recipe.fit(cars), target_recipe.fit(cars)
        """
        from psycopg.pq import TransactionStatus

        is_idle = self.connection.info.transaction_status == TransactionStatus.IDLE
        with _open_cursor(self.connection) as cursor:
            [(isolation,)] = cursor.execute("SHOW transaction_isolation").fetchall()
            if isolation in ("repeatable read", "serializable"):
                yield
            elif is_idle:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                yield
            else:
                with self._read_temporary_copy(cursor):
                    yield

    @contextmanager
    def _read_temporary_copy(self, cursor: Any) -> Iterator[None]:
        """An open transaction cannot change its isolation level, but one statement has one snapshot."""
        from psycopg.errors import InsufficientPrivilege, ReadOnlySqlTransaction

        original_name, copy_name = self.name, f"pg_temp.catenc_{uuid.uuid4().hex}"
        with self.connection.transaction(force_rollback=True):
            try:
                cursor.execute(f"CREATE TABLE {copy_name} AS SELECT * FROM {self.name} AS src")
            except (InsufficientPrivilege, ReadOnlySqlTransaction) as error:
                raise StorageError(
                    "A fit in an open READ COMMITTED transaction needs a temporary copy of the rows, which "
                    f"failed: {error.diag.message_primary}. Commit first, or use REPEATABLE READ."
                ) from error
            self.name = copy_name
            try:
                yield
            finally:
                self.name = original_name

    def wrap_query(self, sql: str) -> Self:
        """Wrap a query on the same connection, without running it.

        Args:
            sql: A SELECT. It can read this table's rows as `{table.name} AS src`.

        Returns:
            A table of the query's rows.

        Examples:
            >>> makes = cars.wrap_query(f"SELECT make FROM {cars.name} AS src")  # doctest: +SKIP
        """
        derived = copy(self)
        derived.name = f"(\n{sql}\n)"
        vars(derived).pop("_columns", None)
        return derived

    def fetch_frame(self, sql: str) -> pl.DataFrame:
        """Run a query for statistics or a sample. Unlike `pl`, it may round a `numeric` to a float.

        Args:
            sql: A SELECT whose result fits in memory.

        Returns:
            The query's rows.

        Examples:
            >>> cars.fetch_frame(f"SELECT COUNT(*) FROM {cars.name} AS src").item()  # doctest: +SKIP
            60
        """
        return self.wrap_query(sql)._fetch_rows(may_round=True)

    def batches(self, rows: int = 50_000) -> Iterator[pl.DataFrame]:
        """Run the query and stream its rows through a server-side cursor.

        Args:
            rows: The maximum number of rows in a batch.

        Returns:
            An iterator of DataFrames. An empty result gives one empty DataFrame, which has the schema.

        Raises:
            DataError: If a value cannot be encoded, or Polars cannot represent it exactly.
            StorageError: If PostgreSQL rejects the query.

        Examples:
            >>> [batch.height for batch in cars.batches(rows=25)]  # doctest: +SKIP
            [25, 25, 10]
        """
        select = self._build_select(may_round=False)
        with _open_cursor(self.connection, server_side=True) as cursor:
            # By default a cursor is planned for its first rows, which favors nested loops.
            self.connection.execute("SET LOCAL cursor_tuple_fraction = 1")
            cursor.execute(select, binary=True)
            yield self._build_frame(cursor.fetchmany(rows))
            while batch := cursor.fetchmany(rows):
                yield self._build_frame(batch)

    def _build_select(self, may_round: bool) -> str:
        columns = ", ".join(column.build_expression(may_round) for column in self._columns)
        return f"SELECT {columns} FROM {self.name} AS src"

    def _build_frame(self, rows: Sequence[tuple[Any, ...]]) -> pl.DataFrame:
        series_by_name = {}
        for index, column in enumerate(self._columns):
            series_by_name[column.name] = column.build_series([row[index] for row in rows])
        return pl.DataFrame(series_by_name)

    def _fetch_rows(self, may_round: bool) -> pl.DataFrame:
        select = self._build_select(may_round)
        with _open_cursor(self.connection) as cursor:
            return self._build_frame(cursor.execute(select, binary=True, prepare=False).fetchall())

    def pl(self) -> pl.DataFrame:
        """Run the query and fetch every row, like the `pl` method of a DuckDB relation.

        Returns:
            The rows as a Polars DataFrame.

        Raises:
            DataError: If a value cannot be encoded, or Polars cannot represent it exactly.
            StorageError: If PostgreSQL rejects the query.

        Examples:
            >>> fit.transform(cars).pl().columns  # doctest: +SKIP
            ['id', 'make_count']
        """
        return self._fetch_rows(may_round=False)
