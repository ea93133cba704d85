"""Fits with too many encodings for a join each, in DuckDB."""

from datetime import date

import polars as pl
import pytest

import polars_catenc as catenc
from polars_catenc.engines.sql.lookup.hash_tables import MAX_JOINS
from tests.contract.checks import assert_columns, expect_error


def test_view_encodes_1000_columns(duckdb_database):
    rows = pl.DataFrame(
        {f"c{index}": ["a"] * (index % 5) + [f"b{index}"] * (5 - index % 5) for index in range(1000)}
    )
    sql = catenc.Recipe(catenc.Count(rows.columns)).fit(rows).to_sql(duckdb_database.load_frame(rows.tail(1)))
    duckdb_database.run_script(f"CREATE VIEW features AS\n{sql}")
    assert duckdb_database.run_query("FROM features").rows() == [
        tuple(5 - index % 5 for index in range(1000))
    ]


def test_inlining_steps_preserves_levels_and_identifiers(duckdb_database, monkeypatch):
    monkeypatch.setattr("polars_catenc.engines.sql.query._MAX_STEPS", 0)
    columns = {name: ["catenc_keys '", '"catenc_source'] * 2 for name in ("Column 1", "catenc_source")}
    rows = pl.DataFrame({**columns, "fold": [0, 0, 1, 1], "y": [1, 2, 4, 8]})
    encoding = catenc.Target(list(columns), smoothing=0, unseen="error")
    fit = catenc.Recipe(encoding, target="y", holdout=catenc.Folds(column="fold")).fit(rows)
    actual = duckdb_database.run_query(fit.to_sql(duckdb_database.load_frame(rows), training=True))
    assert actual.sort("y").drop("fold", "y").rows() == [(4, 4), (8, 8), (1, 1), (2, 2)]


@pytest.mark.parametrize("mode", ["inline", "published", "relation", "training"])
def test_hash_tables_match_polars(duckdb_database, mode):
    rows = pl.DataFrame(
        {
            "id": range(12),
            "text": ["oak", "Oak", "oak", None, "", "elm"] * 2,
            "number": pl.Series([1, 2, None, 2] * 3, dtype=pl.Int16),
            "day": [date(2020, 1, 1), date(2020, 1, 2), None] * 4,
            "y": [1.0, 5.0, 2.0, 8.0] * 3,
        }
    )
    encodings = [
        *(catenc.Count("text", name=f"count_{index}") for index in range(MAX_JOINS)),
        catenc.OneHot(["text", "number", "day"]),
        catenc.Ordinal([["text", "number"], ["number", "day"]]),
        catenc.RareLabel("text", min_count=2),
        catenc.Target(["text", "day"], min_count=2),
        catenc.Hash("number"),
    ]
    recipe = catenc.Recipe(*encodings, target="y", holdout=catenc.Folds(2, key="id"))
    fit, expected = recipe.fit_transform(rows if mode == "training" else rows.head(5))
    if mode != "training":
        rows = rows.drop("y").with_columns(pl.col("number").cast(pl.UInt64))
        expected = fit.transform(rows)
    table = duckdb_database.load_frame(rows)
    duckdb_database.run_script("SET default_collation = 'nocase'; SET default_order = 'desc'")
    if mode == "published":
        fit.publish(duckdb_database.connection, source=table, view="features")
        actual = duckdb_database.run_query("FROM features")
    elif mode == "relation":
        actual = fit.transform(duckdb_database.get_table(table)).pl()
    else:
        actual = duckdb_database.run_query(fit.to_sql(table, training=mode == "training"))
    assert_columns(actual.sort("id"), expected)


def test_hash_table_lookup_raises_on_unseen_level(duckdb_database):
    encodings = [catenc.Count("c", name=f"count_{index}", unseen="error") for index in range(MAX_JOINS + 1)]
    fit = catenc.Recipe(*encodings).fit(pl.DataFrame({"c": ["a"]}))
    with expect_error("zebra", by=duckdb_database.error):
        duckdb_database.run_query(fit.to_sql(duckdb_database.load_frame(pl.DataFrame({"c": ["a", "zebra"]}))))


@pytest.mark.parametrize(
    ("encoding", "holdout"),
    [
        (catenc.Target([["c", "d"]]), catenc.Folds(column="fold")),
        (catenc.TargetRank("c"), catenc.Folds(2, key="id")),
        (catenc.Quantile("d"), catenc.Past("id", gap=1)),
        (catenc.CatBoost("c", key="id"), None),
        (catenc.LeaveOneOut("c"), None),
    ],
    ids=["fold column", "rank", "past", "catboost", "leave one out"],
)
@pytest.mark.filterwarnings("ignore::polars_catenc.LeakageWarning")
def test_wide_training_rows_match_polars(duckdb_database, encoding, holdout):
    rows = pl.DataFrame({"id": range(12), "c": ["a", "A", None] * 4, "d": [1, None] * 6})
    rows = rows.with_columns(fold=pl.Series(list("xxXXyy") * 2), y=pl.col("id") ** 2)
    filler = [catenc.Ordinal("c", name=f"code_{index}") for index in range(MAX_JOINS)]
    fit, expected = catenc.Recipe(encoding, *filler, target="y", holdout=holdout).fit_transform(rows)
    duckdb_database.run_script("SET default_collation = 'nocase'")
    sql = fit.to_sql(duckdb_database.load_frame(rows), training=True)
    assert "LEFT JOIN catenc_entries" in sql
    assert_columns(duckdb_database.run_query(sql).sort("id"), expected)


@pytest.mark.parametrize("holdout", [catenc.Folds(2, key="id"), catenc.Past("id")], ids=["folds", "past"])
def test_batched_keys_match_polars(duckdb_database, monkeypatch, holdout):
    monkeypatch.setattr("polars_catenc._core.thresholds.MAX_KEYS_IN_ONE_STEP", 1)
    keys = {f"c{index}": [f"v{row % (index + 2)}" for row in range(23)] + [None] for index in range(5)}
    rows = pl.DataFrame({"id": range(24), **keys, "y": [float(row**2 % 7) for row in range(24)]})
    encodings = [
        catenc.Target(list(keys)),
        catenc.Count(["c0", ["c1", "c2"]]),
        catenc.Target("c4", levels=["v0", "v1"], name="declared"),
        catenc.Quantile("c3"),
    ]
    fit, expected = catenc.Recipe(*encodings, target="y", holdout=holdout).fit_transform(rows)
    sql = fit.to_sql(duckdb_database.load_frame(rows), training=True)
    assert "catenc_key_batch" in sql
    assert_columns(duckdb_database.run_query(sql).sort("id"), expected)
