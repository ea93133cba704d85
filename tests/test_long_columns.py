"""Columns long enough for the hashed and threaded paths, against plain Python."""

import os
import subprocess
import sys
from collections import Counter
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_catenc as catenc
from polars_catenc._kernels import dictionary_encoder

ROW_COUNT = 150_000
KEY_GENERATORS = {
    "text": (lambda n: f"level {n}" * (1 + n % 3), pl.String),
    "categorical": (lambda n: f"level {n}", pl.Categorical),
    "dense": (lambda n: n - 50, pl.Int32),
    "far from zero": (lambda n: n + 10**12, pl.Int64),
    "sparse": (lambda n: n * 1_000_003 - 2**62, pl.Int64),
    "unsigned": (lambda n: 2**64 - 1 - n, pl.UInt64),
    "date": (lambda n: date(1960, 1, 1) + timedelta(n), pl.Date),
    "boolean": (lambda n: n % 3 == 0, pl.Boolean),
}


def generate_rows(key_name, seed, has_nulls):
    make_level, dtype = KEY_GENERATORS[key_name]
    numbers = np.random.default_rng(seed).zipf(1.1, ROW_COUNT) % 60_000
    values = [None if has_nulls and n == 2 else make_level(n) for n in numbers.tolist()]
    halves = [pl.Series(part, dtype=dtype) for part in (values[:1000], values[1000:])]
    return values, pl.DataFrame({"c": pl.concat(halves, rechunk=False), "d": numbers % 3})


@pytest.mark.parametrize("has_nulls", [False, True])
@pytest.mark.parametrize("key_name", KEY_GENERATORS)
def test_codes_and_counts_match_python(key_name, has_nulls):
    (training_values, frame), (new_values, batch) = (
        generate_rows(key_name, 0, has_nulls),
        generate_rows(key_name, 1, has_nulls),
    )
    counts, pairs = Counter(training_values), Counter(zip(training_values, frame["d"], strict=True))
    codes = {level: code for code, level in enumerate([*sorted(counts.keys() - {None}), None])}
    fit, trained = catenc.Recipe(catenc.Ordinal("c"), catenc.Count(["c", ["c", "d"]])).fit_transform(frame)
    for values, rows, result in [
        (training_values, frame, trained),
        (new_values, batch, fit.transform(batch)),
    ]:
        assert result["c_ordinal"].to_list() == [codes.get(value, -1) for value in values]
        assert result["c_count"].to_list() == [counts[value] for value in values]
        assert result["c_d_count"].to_list() == [pairs[pair] for pair in zip(values, rows["d"], strict=True)]
    assert_frame_equal(fit.transform(batch.lazy()).collect(), fit.transform(batch))
    assert_frame_equal(fit.transform(batch.head(5)), fit.transform(batch).head(5))


def test_a_hash_collision_merges_no_levels(monkeypatch):
    original_hash, twin = dictionary_encoder._hash_values, "too long to be its own key"

    def hash_with_collision(column, seed):
        return original_hash(column.replace(twin, "a") if seed == 0 else column, seed)

    monkeypatch.setattr(dictionary_encoder, "_hash_values", hash_with_collision)
    colliding_frame, single_frame = (
        pl.DataFrame({"c": levels * ROW_COUNT})
        for levels in (["a", twin, twin], ["a", "another long string"])
    )
    recipe = catenc.Recipe(catenc.Count("c"))
    assert recipe.fit_transform(colliding_frame)[1]["c_count"].head(3).to_list() == [
        ROW_COUNT,
        2 * ROW_COUNT,
        2 * ROW_COUNT,
    ]
    categorical = recipe.fit_transform(colliding_frame.reverse().cast(pl.Categorical))[1]
    assert categorical["c_count"].head(3).to_list() == [2 * ROW_COUNT, 2 * ROW_COUNT, ROW_COUNT]
    assert recipe.fit(single_frame).transform(colliding_frame)["c_count"].head(3).to_list() == [
        ROW_COUNT,
        0,
        0,
    ]


def test_repeated_delimited_strings_are_split_correctly():
    texts = ["a|b", None, "", "b|b|c", "new|a"] * (ROW_COUNT // 5)
    frame = pl.DataFrame({"c": texts})
    fit = catenc.Recipe(catenc.MultiHot("c", separator="|")).fit(frame.head(4))
    result = fit.transform(frame)
    for item in "abc":
        assert result[f"c_{item}"].to_list() == [int(item in (text or "").split("|")) for text in texts]
    assert_frame_equal(result, fit.transform(frame.lazy()).collect())
    strict = catenc.Recipe(catenc.MultiHot("c", separator="|", unseen="error")).fit(frame.head(4))
    with pytest.raises(catenc.CatencError, match="new"):
        strict.transform(frame)


def test_streamed_folds_equal_those_in_memory(tmp_path):
    frame = generate_rows("text", 0, True)[1].with_columns(
        y=pl.Series(np.random.default_rng(2).random(ROW_COUNT))
    )
    frame.write_parquet(tmp_path / "rows.parquet", row_group_size=20_000)
    recipe = catenc.Recipe(catenc.Target(["c", "d"]), catenc.JamesStein("c", min_count=3), target="y")
    streamed = recipe.fit_transform(pl.scan_parquet(tmp_path / "rows.parquet"), stable_order=True)[1]
    assert "Parquet SCAN" in streamed.explain()
    assert_frame_equal(streamed.collect(), recipe.fit_transform(frame)[1], rel_tol=1e-9)


NESTED_QUERY_SCRIPT = """
import threading, polars as pl, polars_catenc as catenc
rows = pl.select(**{name: (pl.int_range(300_000) % 7).cast(pl.String) for name in "abcd"})
fit = catenc.Recipe(catenc.Ordinal(["a", "b"])).fit(rows)
def transform_batch(batch):
    threading.current_thread().name = "renamed"
    return fit.transform(batch.struct.unnest())["a_ordinal"]
pair = pl.struct("a", "b").map_batches(transform_batch, pl.Int32)
codes = rows.select(*(pl.col(name).catenc.ordinal() for name in rows.columns), pair.alias("own"))
print(*codes.sum().row(0))
"""


def test_long_columns_do_not_deadlock_on_polars_worker_threads():
    command, environment = [sys.executable, "-c", NESTED_QUERY_SCRIPT], {"POLARS_MAX_THREADS": "2"}
    process = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert process.stdout.split() == [str(sum(row % 7 for row in range(300_000)))] * 5, process.stderr


def test_streamed_sums_do_not_depend_on_row_groups(tmp_path):
    frame = generate_rows("text", 0, False)[1].with_columns(y=np.random.default_rng(2).random(ROW_COUNT))
    recipe, fit_ids = catenc.Recipe(catenc.Target(["c", "d"]), target="y"), set()
    for row_group_size in (7_000, 70_000, ROW_COUNT):
        frame.write_parquet(tmp_path / "rows.parquet", row_group_size=row_group_size)
        fit_ids.add(recipe.fit(pl.scan_parquet(tmp_path / "rows.parquet")).id)
    assert len(fit_ids) == 1


def test_streamed_counts_include_late_rows_without_a_target():
    frame = pl.DataFrame({"c": ["a", "b"] * ROW_COUNT, "y": [1.0] * (2 * ROW_COUNT - 3) + [None] * 3})
    recipe = catenc.Recipe(catenc.Count("c"), catenc.Target("c"), target="y")
    result = recipe.fit(frame.lazy()).transform(pl.DataFrame({"c": ["a", "b"]}))
    assert result.rows() == [(ROW_COUNT, 1.0), (ROW_COUNT, 1.0)]
