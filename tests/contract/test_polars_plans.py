"""A fit's expressions are lazy and elementwise, and do not block predicate, projection or slice pushdown."""

import os
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import polars_catenc as catenc
from polars_catenc._core import thresholds
from polars_catenc._kernels.index import KeyIndex, ValueIndex
from tests.contract.checks import assert_columns, expect_error
from tests.contract.scenarios import Scenario

KEY_TYPES = ["text", "categorical", "enum", "integer", "float", "date", "combined"]


@pytest.fixture(
    params=[(key, method) for key in KEY_TYPES for method in ("transform", "exprs")], ids="-".join
)
def query(request, tmp_path):
    key, method = request.param
    scenario = Scenario(key, "min_count", "column", "binary")
    fit = catenc.Recipe.from_dict(scenario.build_recipe()).fit(scenario.build_training_rows())
    scenario.build_new_rows().with_columns(note=pl.lit("unread")).write_parquet(tmp_path / "new.parquet")
    scan = pl.scan_parquet(tmp_path / "new.parquet")
    return fit.transform(scan) if method == "transform" else scan.with_columns(fit.exprs())


def explain_scan(query):
    return query.explain().partition("Parquet SCAN")[2]


def test_filters_projections_and_slices_are_pushed_down(query):
    assert re.search(r"SELECTION: .*customer", explain_scan(query.filter(pl.col("customer") > 3)))
    assert re.search(r"PROJECT 1/\d COLUMNS", explain_scan(query.select("customer")))
    assert re.search(r"PROJECT (1/3|2/4) COLUMNS", explain_scan(query.select("^c_.*target$")))
    assert re.search(r"SLICE: .*len: 2", explain_scan(query.head(2)))
    assert_columns(query.slice(3, 2).collect(), query.collect().slice(3, 2))


SALES = pl.DataFrame({"shop": list("aabbc"), "day": [1, 2, 1, 2, 2], "sold": [1.0, 3, 5, 7, 9]})


@pytest.fixture
def fit():
    encodings = (
        catenc.Count("shop"),
        catenc.OneHot("shop"),
        catenc.Target("shop", smoothing=0, unseen="error"),
    )
    return catenc.Recipe(*encodings, target="sold").fit(SALES.clone())


def test_transform_collects_nothing(fit):
    calls = []
    source = SALES.lazy().map_batches(lambda rows: calls.append(len(rows)) or rows)
    result = fit.transform(source)
    assert isinstance(result, pl.LazyFrame)
    assert not calls
    assert len(result.collect()) == sum(calls) == len(SALES)


def test_query_checks_only_computed_rows_and_features(fit):
    query = fit.transform(pl.LazyFrame({"shop": ["a", "new"], "day": [1, 2]}))
    assert query.select("shop_count").collect().rows() == [(2,), (0,)]
    assert query.filter(day=1).collect()["shop_target"].to_list() == [2]
    with expect_error("shop", "new", by=pl.exceptions.PolarsError):
        query.collect()


def test_exprs_selects_encodings_or_features_by_name(fit):
    assert SALES.select(fit.exprs("shop")).columns == ["shop_a", "shop_b", "shop_c"]
    assert SALES.select(fit.exprs("shop_b", "shop_target")).columns == ["shop_b", "shop_target"]
    with expect_error("shop_cont", "shop_count"):
        fit.exprs("shop_cont")


def test_expressions_work_in_filter_agg_and_over(fit):
    [mean] = fit.exprs("shop_target")
    assert SALES.filter(mean > 5)["sold"].to_list() == [5, 7, 9]
    assert SALES.group_by("day").agg(mean.sum()).sort("day").rows() == [(1, 8), (2, 17)]
    assert SALES.select(mean.max().over("day")).to_series().to_list() == [6, 9, 6, 9, 9]


def test_transform_row_is_thread_safe(fit):
    rows = [{"shop": shop} for shop in "abc" * 300]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(fit.transform_row, rows)) == fit.transform(pl.DataFrame(rows)).to_dicts()


def test_leave_one_out_warns():
    with pytest.warns(catenc.LeakageWarning):
        catenc.Recipe(catenc.LeaveOneOut("shop"), target="sold").fit_transform(SALES)


def test_large_tables_keep_pushdown(tmp_path):
    """The lookups of these keys run in callbacks, and the multi-hot features in one struct."""
    level_count = 2 * thresholds.MAX_LITERAL_TABLE_SIZE
    rows = pl.select(id=pl.int_range(level_count)).with_columns(
        large=pl.col("id").cast(pl.String), small=pl.concat_list(pl.col("id") % 5)
    )
    rows.write_parquet(tmp_path / "rows.parquet")
    recipe = catenc.Recipe(catenc.Ordinal("large"), catenc.Count("large"), catenc.MultiHot("small"))
    query = recipe.fit(rows).transform(pl.scan_parquet(tmp_path / "rows.parquet"))
    assert re.search(r"SELECTION: .*id", explain_scan(query.filter(pl.col("id") > 3)))
    assert re.search(r"SLICE: .*len: 2", explain_scan(query.head(2)))
    for name in ("id", "large_count", "small_3"):
        assert "PROJECT 1/3 COLUMNS" in explain_scan(query.select(name))
    assert query.filter(id=1).collect().rows() == [(1, 1, 1, 0, 1, 0, 0, 0)]


def test_features_of_one_encoding_share_one_lookup(monkeypatch):
    fit = catenc.Recipe(catenc.OneHot("shop")).fit(SALES)
    row_counts, find_codes = [], KeyIndex.find_codes

    def count_rows(index, parts):
        row_counts.append(len(parts[0]))
        return find_codes(index, parts)

    monkeypatch.setattr(KeyIndex, "find_codes", count_rows)
    SALES.lazy().select(fit.exprs()).collect()
    assert sum(row_counts) == len(SALES)


def test_query_can_be_pickled():
    fit = catenc.Recipe(catenc.Count("shop")).fit(SALES)
    query = pickle.loads(pickle.dumps(fit.transform(SALES.lazy())))
    assert query.collect()["shop_count"].to_list() == [2, 2, 2, 2, 1]


def test_cached_categories_cover_null_and_new_categories():
    fit = catenc.Recipe(catenc.Count("shop")).fit(SALES)
    repeat_count = thresholds.MIN_CACHED_CATEGORY_ROWS * 4
    dtype, shops = pl.Categorical(pl.Categories("shops")), []
    query = fit.transform(
        pl.defer(lambda: pl.DataFrame({"shop": shops}, {"shop": dtype}), schema={"shop": dtype})
    )
    for values, expected in [(["a", "c", None], [2, 1, 0]), (["new", "c", "a"], [0, 1, 2])]:
        shops[:] = values * repeat_count
        assert query.collect().to_series().to_list() == expected * repeat_count


@pytest.mark.parametrize("is_sorted", [True, False])
@pytest.mark.parametrize("dtype", [pl.Int64, pl.String])
def test_few_rows_match_many_values(dtype, is_sorted):
    """Sorted values are searched at first, and hashed once enough rows have been looked up."""
    values = pl.Series(np.arange(20_000) * 1000).cast(dtype).sort(descending=not is_sorted)
    index, rows = ValueIndex(values), pl.Series([5000, None, -1, 0, 99_999_999, 19_999_000]).cast(dtype)
    codes = {value: code for code, value in enumerate(values, 3)} | {None: 1}
    for _ in range(4):
        assert index.find_codes(rows).tolist() == [codes.get(row, 0) for row in rows]


SINGLE_THREAD_SCRIPT = """
import polars as pl, polars_catenc as catenc
rows = pl.select(id=pl.int_range(140_000))
rows = rows.with_columns(k=(pl.col("id") % 7).cast(pl.String), g=pl.col("id") % 2)
fit = catenc.Recipe(catenc.OneHot("k", normalize=True), catenc.Count([["k", "g"]])).fit(rows)
query = fit.transform(rows.lazy().with_columns(n=catenc.col("k").count().over("g")))
for engine in ("streaming", "in-memory"):
    print(query.collect(engine=engine).select("n", "k_0", "k_g_count").row(0))
"""


def test_callbacks_do_not_deadlock_on_one_thread():
    environment = os.environ | {"POLARS_MAX_THREADS": "1"}
    command = [sys.executable, "-c", SINGLE_THREAD_SCRIPT]
    output = subprocess.check_output(command, env=environment, text=True, timeout=60)
    assert output.splitlines() == ["(10000, 1, 10000)"] * 2
