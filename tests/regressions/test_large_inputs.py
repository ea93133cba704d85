"""Conditions under which a fast path was slow, failed or gave another result."""

import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import polars_catenc as catenc
from polars_catenc._core import thresholds
from polars_catenc._kernels.dictionary_encoder import DictionaryEncoder

UNJOINED_THREAD_SCRIPT = """
import threading
import polars as pl
import polars_catenc as catenc

rows = pl.select(key=pl.format("key {}", pl.int_range(300_000) % 3))
recipe = catenc.Recipe(catenc.Count("key"))
recipe.fit(rows.head(3))

def print_counts():
    threading.main_thread().join()
    print(*(recipe.fit(source).transform(rows).item(0, 0) for source in (rows, rows.lazy())))

threading.Thread(target=print_counts).start()
"""


def test_keys_sampled_by_their_polars_hash_cover_the_hash_table():
    keys = pl.select(key=pl.format("customer-number-{}", pl.int_range(50_000)))
    sample = keys.filter(pl.col("key").hash() < 2**64 // 100).to_series()
    encoder = DictionaryEncoder()
    encoder.encode_batch(sample)
    assert np.ptp(np.flatnonzero(encoder.table.slots)) > len(encoder.table.slots) / 2


def test_thread_that_outlives_the_main_thread_can_fit_and_transform():
    result = subprocess.run([sys.executable, "-c", UNJOINED_THREAD_SCRIPT], capture_output=True, text=True)
    assert result.stdout == "100000 100000\n", result.stderr


def test_saved_fit_of_items_does_not_depend_on_the_batch_size(monkeypatch):
    rows = pl.DataFrame({"words": ["a b", "b c"] * 500, "y": np.random.default_rng(0).normal(size=1000)})
    recipe = catenc.Recipe(catenc.Target("words", separator=" "), target="y")
    expected = pickle.dumps(recipe.fit(rows.lazy()))
    monkeypatch.setattr(thresholds, "MAX_BATCH_ROWS", 130)
    assert pickle.dumps(recipe.fit(rows.lazy())) == expected


@pytest.mark.parametrize("options", [{}, {"cut": 2}], ids=["categorical", "bins"])
def test_column_name_is_not_read_as_a_regex(options):
    name, repeat_count = "^a.*$", thresholds.MIN_CACHED_CATEGORY_ROWS
    values = pl.Series([1.5, 2.5] if options else ["a", "b"], dtype=None if options else pl.Categorical)
    frame = pl.DataFrame({name: pl.concat([values] * repeat_count, rechunk=True)})
    fit, features = catenc.Recipe(catenc.Ordinal(name, **options)).fit_transform(frame)
    for result in (features, fit.transform(frame.lazy()).collect(engine="in-memory")):
        assert result.to_series().to_list() == [0, 1] * repeat_count
