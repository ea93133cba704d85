"""The query that compares the SQL features of the probe rows with Python's."""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import partial

import polars as pl

from polars_catenc._core.formula import Term, is_null, where
from polars_catenc._core.keys import KeyType
from polars_catenc._core.naming import make_unique_name
from polars_catenc._parity.probes import build_probe_rows
from polars_catenc.engines.sql.columns.terms import KeyTerm, make_comparable
from polars_catenc.engines.sql.dialects.base import Dialect
from polars_catenc.engines.sql.dialects.warehouse import StatementSizeError, WarehouseDialect
from polars_catenc.engines.sql.features import build_feature_select
from polars_catenc.engines.sql.inline_tables import build_inline_table
from polars_catenc.engines.sql.publish.warehouse import list_table_parts
from polars_catenc.engines.sql.query import alias_columns, build_case, build_select
from polars_catenc.engines.sql.request import SelectRequest
from polars_catenc.errors import DataError
from polars_catenc.fit import Fit

# Relative to 1 + |expected|. Sums may run in another order, and some warehouses have no 32-bit float.
_TOLERANCES: dict[object, float] = {pl.Float64: 1e-12, pl.Float32: 1e-6}
_HASH_DIGITS = 8

type Checks = list[tuple[Term, str]]  # a condition that is true for a mismatch, and its description


def build_parity_query(
    fit: Fit,
    dialect: Dialect,
    tables: Mapping[str, str] | None = None,
    *,
    build_select: Callable[[SelectRequest], str] | None = None,
) -> str:
    """Returns a SELECT of each probe row whose features differ from Python's.

    Its columns are `probe_id`, `mismatch` (the first difference) and `probe_row` (the input, as JSON).

    Args:
        fit: A frozen fit or a snapshot.
        dialect: The dialect of the query.
        tables: SQL for each mapping table, by encoding name. None inlines the mappings.
        build_select: Returns the feature SELECT to test, in place of the one that `to_sql` generates.
    """
    state = fit.state
    state.require_frozen_values("The parity query")
    probes = build_probe_rows(fit, has_null_lists=not dialect.has_template("mark_null_items"))
    if probes.is_empty():
        raise DataError('The fit raises for every probe row, because of missing="error" or unseen="error".')
    taken_names = {name.casefold() for name in [*probes.columns, *state.feature_names]}
    id_column = make_unique_name("catenc_probe_id", taken_names.__contains__)
    request = SelectRequest(_build_source(probes, id_column, dialect), dialect, [id_column], tables=tables)
    actual = (build_select or partial(build_feature_select, state))(request)
    features = probes.select(fit.exprs()) if state.feature_names else pl.DataFrame()
    query = _build_comparison(probes, features, actual, dialect.qualify_column("actual", id_column), dialect)
    dialect.check_statement_size(query)
    return query


def build_script_parity_query(fit: Fit, dialect: Dialect, view: str) -> str:
    """Like `build_parity_query`. Mappings too large to inline come from the tables of `view`."""
    try:
        return build_parity_query(fit, dialect)
    except StatementSizeError:
        assert isinstance(dialect, WarehouseDialect)
        table_parts = list_table_parts(fit.state, fit.id, dialect, view)
    return build_parity_query(
        fit, dialect, {name: dialect.quote_exact(*parts) for name, parts in table_parts.items()}
    )


def _number_rows(probes: pl.DataFrame) -> pl.Series:
    return pl.Series("probe_id", range(probes.height), pl.Int32)


def _build_source(probes: pl.DataFrame, id_column: str, dialect: Dialect) -> str:
    """Returns the probe rows as SQL that can follow FROM."""
    literal_columns = [_number_rows(probes)]
    columns = {dialect.quote(id_column): Term("probes.probe_id")}
    for index, column in enumerate(probes):
        if isinstance(column.dtype, pl.List):
            columns[dialect.quote(column.name)] = _select_list_by_id(column, dialect)
        else:
            literal_columns.append(column.alias(f"catenc_input_{index}"))
            columns[dialect.quote(column.name)] = Term(f"probes.catenc_input_{index}")
    rows = build_inline_table(pl.DataFrame(literal_columns), dialect)
    return f"(\n{build_select(alias_columns(columns), f'(\n{rows}\n) AS probes')}\n)"


def _select_list_by_id(column: pl.Series, dialect: Dialect) -> Term:
    dialect.require_template("list", f"lists, which the column {column.name!r} holds")
    item_type = dialect.get_type_name(column.explode(empty_as_null=True).dtype)
    lists = [
        None if items is None else dialect("list", dialect.format_literals(items), item_type)
        for items in column.to_list()
    ]
    return build_case(
        [(Term("probes.probe_id") == index, items) for index, items in enumerate(lists)], lists[0]
    )


def _build_comparison(
    probes: pl.DataFrame, features: pl.DataFrame, actual: str, actual_id: str, dialect: Dialect
) -> str:
    descriptions = [json.dumps(row, ensure_ascii=False, default=str) for row in probes.iter_rows(named=True)]
    text_columns, checks = _build_literal_checks(probes, dialect)
    expected = [_number_rows(probes), pl.Series("probe_row", descriptions), *text_columns]
    checks += [
        (is_null(Term(actual_id)), "the row is missing"),
        (Term("COUNT(*) OVER (PARTITION BY expected.probe_id)") > 1, "the row is duplicated"),
    ]
    for index, feature in enumerate(features):
        expected.append(feature.alias(f"catenc_feature_{index}"))
        actual_value = Term(dialect.qualify_column("actual", feature.name))
        differs = _differs(actual_value, Term(f"expected.catenc_feature_{index}"), feature.dtype, dialect)
        checks.append((differs, feature.name))
    mismatch = build_case([(condition, dialect.build_literal(text)) for condition, text in checks])
    comparison = build_select(
        ["expected.probe_id AS probe_id", f"{mismatch} AS mismatch", "expected.probe_row AS probe_row"],
        f"(\n{build_inline_table(pl.DataFrame(expected), dialect)}\n) AS expected",
        f"LEFT JOIN (\n{actual}\n) AS actual ON {actual_id} = expected.probe_id",
    )
    return build_select(["*"], f"(\n{comparison}\n) AS comparison", "WHERE mismatch IS NOT NULL")


def _build_literal_checks(probes: pl.DataFrame, dialect: Dialect) -> tuple[list[pl.Series], Checks]:
    """Returns each string column with Python's hashes of it, and the checks that compare the two.

    A wrong escape sequence alters a probe and its level alike, so their features would still match.
    """
    columns: list[pl.Series] = []
    checks: Checks = []
    for index, column in enumerate(probes):
        if column.dtype == pl.String:
            hashes = [None if text is None else _hash_text(text) for text in column]
            columns += [column.alias(f"text_{index}"), pl.Series(f"hash_{index}", hashes, pl.Int64)]
            digest = KeyTerm(Term(f"expected.text_{index}"), KeyType.TEXT, dialect).compute_hash(_HASH_DIGITS)
            differs = _differs(digest, Term(f"expected.hash_{index}"), pl.Int64(), dialect)
            checks.append((differs, f"the string literal of {column.name}"))
    return columns, checks


def _hash_text(text: str) -> int:
    return int(hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[-_HASH_DIGITS:], 16)


def _differs(actual: Term, expected: Term, dtype: pl.DataType, dialect: Dialect) -> Term:
    """Returns a condition that is true unless both terms are null or they are equal."""
    if dtype == pl.String:
        operands = [
            make_comparable(dialect, dialect("exact", term), KeyType.TEXT) for term in (actual, expected)
        ]
        is_equal = operands[0] == operands[1]
    else:
        is_equal = actual == expected
    if dtype.is_float():
        is_close = abs(actual - expected) / (abs(expected) + 1) <= _TOLERANCES[dtype.base_type()]
        is_equal |= is_close
    is_equal |= is_null(actual) & is_null(expected)
    condition: Term = where(is_equal, 0, 1) == 1
    return condition
