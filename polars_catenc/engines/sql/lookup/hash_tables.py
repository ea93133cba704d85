"""Lookups without a join for each mapping, for wide fits in DuckDB.

DuckDB takes cubic time to plan a chain of joins, and rejects a chain of 1,000. Here mappings with the same
column types share one hash table, stored as lists of buckets in a single row that is cross joined once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_catenc._core.formula import Term
from polars_catenc.engines.sql.dialects.duckdb import DUCKDB
from polars_catenc.engines.sql.query import Query, build_select

MAX_JOINS = 32
MAX_HASHED_CELLS = 100_000  # for one encoding of training rows; unlike a join, a list cannot spill to disk


@dataclass(frozen=True, eq=False)
class KeyPart:
    value: Term  # in the source row
    dtype: pl.DataType | None  # None if the table's column has the same type as `value`

    @property
    def can_fail_cast(self) -> bool:
        return self.dtype not in (None, pl.String)

    def format_comparable(self, value: str) -> str:
        """Equal keys need equal types for equal hashes. Strings become bytes, which have no collation."""
        if self.dtype is None:
            return value
        cast = f"TRY_CAST({value} AS {DUCKDB.get_type_name(self.dtype)})"
        return f"encode({cast})" if self.dtype == pl.String else cast


@dataclass(frozen=True)
class Lookup:
    table: str  # SQL that can follow FROM; a null key part matches null
    key: Mapping[str, KeyPart]  # by the table's column name
    fields: Mapping[str, pl.DataType]
    row_count: int  # an estimate, which sets the number of buckets
    group: object = None  # lookups of different groups never share a hash table


@dataclass
class _HashTable:
    alias: str
    bucket_count: int = 0
    entry_queries: list[str] = field(default_factory=list)

    def add_steps(self, query: Query) -> str:
        """Adds the steps that build the table, and returns the name of the last, which has one row."""
        entries = query.add_step("entries", "\nUNION ALL\n".join(self.entry_queries))
        buckets = build_select(
            ["bucket", "list(lookup_key) AS lookup_keys", "list(entry) AS entries"],
            f"range(1, {self.bucket_count + 1}) AS buckets(bucket)",
            f"LEFT JOIN {entries} USING (bucket)",
            "GROUP BY bucket",
        )
        columns = [f"list({name} ORDER BY bucket ASC) AS {name}" for name in ("lookup_keys", "entries")]
        return query.add_step("hash_table", build_select(columns, query.add_step("buckets", buckets)))


class HashTables:
    """The lookups of one step."""

    def __init__(self) -> None:
        self.tables: dict[object, _HashTable] = {}
        self.columns: dict[str, Term] = {}

    def add_lookup(self, column: str, lookup: Lookup) -> None:
        """Defines `column` as a struct of the table's row that matches the key, or null."""
        signature = (*((name, part.dtype) for name, part in lookup.key.items()), *lookup.fields.items())
        table = self.tables.setdefault((lookup.group, signature), _HashTable(f"h{len(self.tables) + 1}"))
        first_bucket, bucket_count = table.bucket_count + 1, max(lookup.row_count, 1)
        table.bucket_count += bucket_count

        def format_key(values: Sequence[str]) -> tuple[str, str]:
            key, *other_parts = (
                part.format_comparable(value) for part, value in zip(parts, values, strict=True)
            )
            if other_parts:
                # A failed cast must not match a null part. Other parts get no flag, because DuckDB takes
                # quadratic time to find the common subexpressions of keys that repeat their columns.
                flags = [
                    f"{value} IS NULL"
                    for part, value in zip(parts, values, strict=True)
                    if part.can_fail_cast
                ]
                key = f"row({', '.join([key, *other_parts, *flags])})"
            return key, f"{first_bucket} + CAST(hash({key}) % {bucket_count} AS BIGINT)"

        parts = lookup.key.values()
        key, bucket = format_key(list(lookup.key))
        entry = f"struct_pack({', '.join([*lookup.key, *lookup.fields])})"
        table.entry_queries.append(
            f"SELECT {bucket} AS bucket, {key} AS lookup_key, {entry} AS entry\nFROM {lookup.table}"
        )
        key, bucket = format_key([part.value.sql for part in parts])
        index = f"list_position({table.alias}.lookup_keys[{bucket}], {key})"
        self.columns[column] = Term(f"{table.alias}.entries[{bucket}][{index}]")

    def build_joins(self, query: Query) -> list[str]:
        return [f"CROSS JOIN {table.add_steps(query)} AS {table.alias}" for table in self.tables.values()]
