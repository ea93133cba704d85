"""Holdout keys in large batches, which are hashed in NumPy. Expected values come from hashlib."""

import hashlib

import polars as pl
import pytest

import polars_catenc as catenc
from polars_catenc._kernels.md5 import compute_md5_suffixes

ROW_COUNT = 3_000


def compute_expected_hash(text, digits):
    return int(hashlib.md5(text.encode()).hexdigest()[-digits:], 16)


@pytest.mark.parametrize(("digits", "prefix"), [(8, ""), (8, "0:"), (15, "4294967295:")])
@pytest.mark.parametrize("max_length", [0, 3, 53, 54, 55, 56, 64, 130])
def test_md5_equals_hashlib_at_block_boundaries(max_length, digits, prefix):
    source = "a\0bcdefghijklmnopqrstuvwxyz" * 5
    texts = [source[:length] for length in range(max_length + 1)] + ["é🌳" * (max_length // 6), ""]
    column = pl.concat([pl.Series(["skipped", *texts[:1]]), pl.Series(texts[1:])])[1:]
    expected = [compute_expected_hash(prefix + text, digits) for text in texts]
    assert compute_md5_suffixes(column, digits, prefix).tolist() == expected


KEYS = {
    "unique integers": [index * 7919 - 10**6 for index in range(ROW_COUNT)],
    "unique strings": [f"{index:036x}" for index in range(ROW_COUNT)],
    "repeated strings": [f"user {index % 97}" for index in range(ROW_COUNT)],
    "one long string": ["x" * 1000, *map(str, range(1, ROW_COUNT))],
}


@pytest.mark.parametrize("is_lazy", [False, True], ids=["eager", "lazy"])
@pytest.mark.parametrize("name", KEYS)
def test_folds_by_key_equal_folds_from_hashlib(name, is_lazy):
    folds = [compute_expected_hash(f"3:{key}", 8) % 7 for key in KEYS[name]]
    rows = pl.DataFrame({"c": "a", "y": range(ROW_COUNT), "key": KEYS[name], "fold": folds})
    expected = [rows.filter(pl.col("fold") != fold)["y"].mean() for fold in range(7)]
    recipe = catenc.Recipe(catenc.Target("c"), target="y", holdout=catenc.Folds(7, key="key", seed=3))
    _, features = recipe.fit_transform(rows.lazy() if is_lazy else rows)
    actual = features.lazy().collect()["c_target"].to_list()
    assert actual == pytest.approx([expected[fold] for fold in folds], rel=1e-12)


@pytest.mark.parametrize("length", [0, 1, 2, 36, 53, 54, 62])
def test_md5_equals_hashlib_for_texts_of_one_length(length):
    texts = [letter * length for letter in "abc"]
    expected = [compute_expected_hash(f"0:{text}", 15) for text in texts]
    assert compute_md5_suffixes(pl.Series(texts), 15, "0:").tolist() == expected
