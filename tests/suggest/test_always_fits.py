"""A suggested recipe fits the data that it came from, or `suggest` raises an error with the reason."""

from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_catenc as catenc
from tests.suggest.helpers import get_methods_by_key, list_combined_keys, make_dataset

MODELS = ["trees", "linear"]
VALUES = {
    pl.String: ["a", "A", "", "target", "other", "missing", "b c"],
    pl.Categorical: ["x", "y", "z"],
    pl.Int64: [-(2**63), -1, 0, 7, 2**63 - 1],
    pl.UInt64: [0, 2**64 - 1],
    pl.Float64: [0.5, float("nan"), float("inf"), 1e300],
    pl.Boolean: [True, False],
    pl.Date: [date(2024, 1, 1)],
    pl.Decimal(5, 2): [Decimal("1.25"), Decimal(2)],
    pl.Null: [None],
}
NAMES = ["a", "A", "a_target", "a_ordinal", "a_a", "a b", "a_b", "*", "^a.*$", "id", "c0", "index", "é" * 40]
TARGETS = [[0, 1], [0] * 30 + [1], [0.5, 2.0, None, 1e150], ["u", "v", "w"], [True, False, None], [3]]


@given(
    st.dictionaries(st.sampled_from(NAMES), st.sampled_from(list(VALUES)), max_size=6),
    st.sampled_from([1, 3, 30, 400]),
    st.sampled_from([None, *TARGETS]),
    st.sampled_from(MODELS),
    st.randoms(use_true_random=True),
)
def test_suggested_recipe_fits_edge_case_frames(schema, rows, labels, model, random):
    columns = [
        pl.Series(name, random.choices([*VALUES[dtype], None], k=rows), dtype)
        for name, dtype in schema.items()
    ]
    frame = pl.DataFrame([pl.Series("b", random.choices("abcdefg", k=rows)), *columns])
    if labels:
        rows = max(rows, 3)
        frame = frame.sample(rows, with_replacement=True, seed=0)
        frame = frame.hstack([pl.Series("y", (labels[::-1] * rows)[:rows])])
    recipe = catenc.suggest(frame, labels and "y", model=model)
    assert recipe.fit_transform(frame)[1].height == rows


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("target", ["bought", "grade"])
def test_feature_names_avoid_passthrough_columns(target, model):
    frame = make_dataset(target, row_count=3_000)
    expected = catenc.suggest(frame, target, model=model).fit(frame).feature_names
    colliding = frame.with_columns(pl.lit(0.5).alias(name.upper()) for name in expected)
    fit = catenc.suggest(colliding, target, model=model).fit(colliding)
    assert len(fit.feature_names) == len(expected)


def test_combined_key_name_avoids_existing_column():
    frame = make_dataset("amount").with_columns(shop_item=pl.col("noise").reverse())
    recipe = catenc.suggest(frame, "amount")
    assert list_combined_keys(recipe) == [("shop", "item")]
    assert len(set(recipe.fit(frame).feature_names)) == len(recipe.encode)


def test_wide_enum_limits_indicator_count():
    frame = pl.DataFrame({"a": ["1", "2"] * 20}, schema={"a": pl.Enum(map(str, range(3_000)))})
    assert len(catenc.suggest(frame, model="linear").fit(frame).feature_names) <= 33


def test_many_classes_disable_supervised_encodings():
    frame = make_dataset("amount", row_count=2_000).with_columns(
        pl.col("amount").rank().cast(int).mod(60).cast(str)
    )
    recipe = catenc.suggest(frame, "amount")
    assert not recipe.supervised_encodings
    assert "60 features" in recipe.note


def test_rare_class_uses_target_mean_instead_of_woe():
    frame = make_dataset("bought").with_columns(bought=pl.int_range(pl.len()) == 5)
    recipe = catenc.suggest(frame, "bought", model="linear")
    assert get_methods_by_key(recipe)["noise"] == ["target", "frequency"]
    assert recipe.fit_transform(frame)[1]["noise_target"].null_count() == 0


def test_positive_label_is_preserved():
    frame = make_dataset("grade")
    recipe = catenc.suggest(frame, "grade", positive="high", model="linear")
    assert "shop_item_woe" in recipe.fit(frame).feature_names


@pytest.mark.parametrize(
    "options, message",
    [
        ({"target": "amuont"}, "Did you mean 'amount'"),
        ({"columns": ["shpo"]}, "Did you mean 'shop'"),
        ({"columns": []}, "no column"),
        ({"target": "amount", "columns": ["amount"]}, "leak"),
        ({"model": "forest"}, "'trees', 'linear'"),
        ({"positive": "x"}, "target"),
        ({"target": "region", "positive": "r99"}, "matches no row"),
        ({"target": "side"}, "positive="),
        ({"target": "non_finite"}, "infinite"),
    ],
)
def test_invalid_arguments_raise(options, message):
    side = pl.when(pl.col("amount") > 0).then(pl.lit("up")).otherwise(pl.lit("down"))
    frame = make_dataset("amount", row_count=100).with_columns(side=side, non_finite=np.inf)
    with pytest.raises(catenc.CatencError, match=message):
        catenc.suggest(frame, **options)


@pytest.mark.parametrize(
    "frame, message",
    [
        (pl.DataFrame({"y": [1.5]}), "columns="),
        (pl.DataFrame({"x": [0.5], "y": [1.5]}), "columns="),
        (pl.DataFrame({"x": list("abcdefghijkl"), "y": range(12)}), "'x'.*row id"),
        (pl.DataFrame(schema={"x": pl.String, "y": pl.Int8}), "no rows"),
    ],
)
def test_data_without_encodable_column_raises(frame, message):
    with pytest.raises(catenc.CatencError, match=message):
        catenc.suggest(frame, "y")
