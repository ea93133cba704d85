"""A target with many classes: the memory of `fit_transform`, and its choice to stream or to collect."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_catenc as catenc

CLASS_COUNT = 40


def build_rows(row_count, level_count):
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "c": random.permutation(row_count) % level_count,
            "y": pl.Series(random.permutation(row_count) % CLASS_COUNT).cast(pl.String),
            "id": random.permutation(row_count),
        }
    )


@pytest.mark.parametrize(
    ("holdout", "is_lazy"),
    [(catenc.Folds(), False), (catenc.Folds(key="id"), True), (catenc.Past("id"), False)],
    ids=["folds", "lazy folds", "past"],
)
def test_peak_memory_is_bounded_by_output_and_fit(holdout, is_lazy):
    """tracemalloc sees NumPy's arrays, which hold the sums, the tables and the features."""
    row_count = 10_000
    rows, recipe = (
        build_rows(row_count, row_count),
        catenc.Recipe(catenc.Target("c"), target="y", holdout=holdout),
    )
    recipe.fit_transform(rows.head(200))  # imports modules
    tracemalloc.start()
    try:
        recipe.fit_transform(rows.lazy() if is_lazy else rows)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    output_bytes = 8 * row_count * CLASS_COUNT
    fit_bytes = 2 * output_bytes  # a sum and a value for each level and class
    assert peak_bytes < 4 * output_bytes + fit_bytes


@pytest.mark.parametrize(("level_count", "is_streamed"), [(10, True), (400, False)])
def test_lazy_frame_is_collected_if_fold_tables_exceed_output(level_count, is_streamed):
    rows, batch_sizes = build_rows(400, level_count), []
    query = rows.lazy().map_batches(lambda batch: batch_sizes.append(len(batch)) or batch)
    recipe = catenc.Recipe(catenc.Target("c"), target="y", holdout=catenc.Folds(key="id"))
    _, features = recipe.fit_transform(query)
    batch_sizes.clear()
    assert_frame_equal(features.collect(), recipe.fit_transform(rows)[1])
    assert bool(batch_sizes) == is_streamed


def test_lazy_key_of_objects_raises_schema_error():
    rows = build_rows(400, 10).with_columns(c=pl.Series([object()] * 400, dtype=pl.Object))
    recipe = catenc.Recipe(catenc.Target("c"), target="y", holdout=catenc.Folds(key="id"))
    with pytest.raises(catenc.SchemaError, match="'c' holds values of type Object"):
        recipe.fit_transform(rows.lazy())
