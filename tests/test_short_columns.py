"""The fast paths for short columns, against plain Python."""

import numpy as np
import polars as pl
import pytest

import polars_catenc as catenc
from polars_catenc._core.statistics import FIRST_VALUE_CODE, NULL_CODE
from polars_catenc._kernels import short_columns


def assert_factorizes(factorization, column):
    values, codes = factorization
    expected_values = sorted(set(column) - {None})
    code_by_value = {value: code for code, value in enumerate(expected_values, FIRST_VALUE_CODE)}
    assert values.dtype == column.dtype
    assert values.to_list() == expected_values
    assert codes.tolist() == [code_by_value.get(value, NULL_CODE) for value in column]


@pytest.mark.parametrize("row_count", [1, 7, 900])
def test_stacked_columns_keep_their_own_values(row_count):
    generator = np.random.default_rng(0)
    columns = {"nulls": pl.Series([None] * row_count, dtype=pl.String)}
    for index in range(40):  # more than one batch
        numbers = pl.Series(generator.integers(-index, index**2 + 1, row_count))
        if index % 3 == 0:
            numbers = numbers.replace(0, None)
        columns |= {f"integer{index}": numbers, f"text{index}": numbers.cast(pl.String) + "é" * (index % 9)}
    frame = pl.DataFrame(columns)
    factorizations = short_columns.factorize_short_frame(frame, frame.columns)
    for column in frame:
        assert_factorizes(factorizations[column.name], column)


def test_hash_collision_merges_no_values(monkeypatch):
    original_hash = short_columns._hash_values

    def hash_with_collision(column, seed):
        return original_hash(column.replace("elm", "oak") if seed == 0 else column, seed)

    monkeypatch.setattr(short_columns, "_hash_values", hash_with_collision)
    column = pl.Series(["oak", "elm", None, "ash", "elm"])
    assert_factorizes(short_columns.factorize_short_column(column), column)


@pytest.mark.parametrize("level_count", [255, 256])  # the most levels whose indices fit a byte, and one more
@pytest.mark.parametrize("dtype", [pl.Int8, pl.Boolean, pl.Float32], ids=str)
def test_one_hot_indicates_each_level(level_count, dtype):
    recipe = catenc.Recipe(catenc.OneHot("c", drop="first", dtype=dtype))
    fit = recipe.fit(pl.DataFrame({"c": range(level_count)}))
    values = [level_count - 1, 0, None, 1, level_count]
    result = fit.transform(pl.DataFrame({"c": values}))
    assert set(result.dtypes) == {dtype}
    assert result.rows() == [tuple(value == level for level in range(1, level_count)) for value in values]
