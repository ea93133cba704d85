"""Spark's sessions and settings."""

from contextlib import contextmanager
from datetime import datetime, timedelta

import polars as pl
import pytest

import polars_catenc as catenc
from tests.contract.checks import assert_columns, expect_error

ROWS = pl.DataFrame({"id": range(12), "c": list("abc") * 4, "k": [1.0, 2.0] * 6, "y": [0, 1, 1, 0] * 3})
RECIPE = catenc.Recipe(catenc.WOE("c"), catenc.OneHot("k"), target="y", holdout=catenc.Folds(3, key="id"))


@contextmanager
def override_setting(spark, name, value):
    original_value = spark.conf.get(name)
    spark.conf.set(name, value)
    try:
        yield
    finally:
        spark.conf.set(name, original_value)


def test_plan_has_no_udf_and_session_is_unchanged(spark, spark_database):
    rows = spark.createDataFrame(ROWS.to_arrow()).cache()
    views = spark.catalog.listTables()
    features = RECIPE.fit_transform(rows)[1]
    assert spark.catalog.listTables() == views
    assert rows.storageLevel.useMemory
    assert "Python" not in features._jdf.queryExecution().executedPlan().toString()
    assert_columns(spark_database.collect_table(features).sort("id"), RECIPE.fit_transform(ROWS)[1])
    rows.unpersist()


def test_ansi_mode_off_gives_same_results_and_errors(spark, spark_database):
    fit, expected = RECIPE.fit_transform(ROWS)
    with override_setting(spark, "spark.sql.ansi.enabled", "false"):
        query = fit.to_sql(spark_database.load_frame(ROWS), "spark", training=True)
        assert_columns(spark_database.run_query(query).sort("id"), expected)
        for invalid_value in ("1", 1e30):
            with expect_error("'k'", by=spark_database.error):
                spark_database.run_query(
                    fit.to_sql(spark_database.load_frame(ROWS.with_columns(k=pl.lit(invalid_value))), "spark")
                )


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_gap_ignores_session_daylight_saving_time(spark, spark_database, zone):
    times = pl.Series([datetime(2024, 3, 30, 20) + timedelta(hours=hours) for hours in range(12)])
    rows = ROWS.with_columns(at=times.dt.replace_time_zone(zone))
    recipe = catenc.Recipe(catenc.Count("c"), catenc.Frequency("c"), holdout=catenc.Past("at", gap="2h"))
    table = spark_database.get_table(spark_database.load_frame(rows))
    with override_setting(spark, "spark.sql.session.timeZone", "Europe/Berlin"):
        actual = spark_database.collect_table(recipe.fit_transform(table)[1].drop("at"))
    assert_columns(actual.sort("id"), recipe.fit_transform(rows)[1].drop("at"))


@pytest.mark.parametrize("uses_arrow", [False, True], ids=["VALUES", "createDataFrame"])
@pytest.mark.parametrize(
    ("literal", "separator"),
    [("'E\u0301| B'", "|"), ("array('E\u0301', ' B')", None)],
    ids=["string", "list"],
)
def test_items_of_literal_rows_are_normalized(spark, literal, separator, uses_arrow):
    rows = spark.sql(f"SELECT * FROM VALUES ({literal}) AS given(tags)")
    if uses_arrow:
        rows = spark.createDataFrame(rows.toArrow())
    fit = catenc.Recipe(catenc.MultiHot("tags", separator=separator, normalize=True)).fit(rows)
    assert fit.transform(rows).first().asDict() == {"tags_b": 1, "tags_é": 1}
