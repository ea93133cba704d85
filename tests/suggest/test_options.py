"""The `holdout=`, `classes=` and `weight=` options of `suggest`."""

import polars as pl
import pytest

import polars_catenc as catenc
from tests.suggest.helpers import get_methods_by_key, list_combined_keys, make_dataset


def test_classes_make_integer_target_multiclass():
    frame = make_dataset("grade").with_columns(
        pl.col("grade").replace_strict({"low": 1, "mid": 2, "high": 3})
    )
    fit = catenc.suggest(frame, "grade", classes=[1, 2, 3]).fit(frame)
    assert sum(name.startswith("shop_item_target") for name in fit.feature_names) == 3


def test_weight_is_used_and_not_encoded():
    frame = make_dataset("bought").with_columns(sample_id=pl.int_range(pl.len()) % 7)
    recipe = catenc.suggest(frame, "bought", weight="sample_id")
    assert recipe.weight == "sample_id"
    assert "sample_id" not in recipe.key_columns


def test_rows_with_zero_weight_are_no_evidence():
    frame = pl.concat(
        [
            make_dataset("amount").with_columns(weight=0),
            make_dataset("amount", interaction=0, seed=1).with_columns(weight=1),
        ]
    )
    assert list_combined_keys(catenc.suggest(frame, "amount"))
    assert not list_combined_keys(catenc.suggest(frame, "amount", weight="weight"))


def test_fold_key_gets_no_supervised_encoding():
    frame, holdout = make_dataset("bought"), catenc.Folds(3, key="shop")
    assert "shop" not in catenc.suggest(frame, "bought", holdout=holdout).key_columns
    recipe = catenc.suggest(frame, "bought", holdout=holdout, columns=["shop", "item"])
    assert recipe.holdout == holdout
    assert get_methods_by_key(recipe) == {
        "shop": ["count", "ordinal"],
        "item": ["target", "count", "ordinal"],
    }


def test_holdout_is_kept_for_duplicated_rows():
    frame, holdout = pl.concat([make_dataset("amount", row_count=1_000)] * 2), catenc.Folds(3)
    recipe = catenc.suggest(frame, "amount", holdout=holdout)
    assert recipe.holdout == holdout
    assert "They leak their target" in recipe.note


@pytest.mark.parametrize(
    "options, message",
    [
        ({"classes": [1, 2]}, "classes=.*target"),
        ({"weight": "amount"}, "weight=.*target"),
        ({"target": "amount", "weight": "wieght"}, "wieght"),
        ({"target": "amount", "weight": "shop"}, "weight"),
        ({"target": "region", "classes": ["r0", "r1"], "positive": "r0"}, "not both"),
        ({"target": "amount", "holdout": "folds"}, "holdout"),
    ],
)
def test_invalid_options_raise(options, message):
    with pytest.raises(catenc.CatencError, match=message):
        catenc.suggest(make_dataset("amount", row_count=100), **options)
