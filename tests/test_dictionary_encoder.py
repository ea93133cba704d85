"""The dictionary encoder and the string sort against plain Python, with the size thresholds lowered."""

import threading

import numpy as np
import polars as pl
import pytest

from polars_catenc._core import thresholds
from polars_catenc._kernels.dictionary_encoder import DictionaryEncoder
from polars_catenc._kernels.threads import parallel_map
from polars_catenc._kernels.words import argsort_values
from tests.thresholds import LOWERED

# NUL bytes look like a view's padding. The fourth and twelfth bytes are the top bytes of its two words.
SHORT = ["", "\0", "\0\0", "a", "a\0", "é", "😀😀😀", *(f"abc{x}defghij{y}" for x in "012" for y in "012")]
LONG = ["abc0defghij0\0", "abc0defghij00", "😀😀😀😀", *(f"one shared prefix {n}" for n in range(9))]
INTEGERS = [0, 1, -1, 2**63 - 1, -(2**63), *(n << 56 for n in range(1, 9))]
# The values that each of three batches draws from.
STAGES = {
    "short": (pl.String, [SHORT[:5], SHORT, [*SHORT, None]]),
    "short, then long": (pl.String, [[*SHORT, None], [*SHORT, *LONG], [*LONG, *SHORT, None]]),
    "null with the first long": (pl.String, [SHORT, [*LONG, None], [*SHORT, None]]),
    "only null, then long": (pl.String, [[None], LONG, [*LONG, None]]),
    "integers": (pl.Int64, [INTEGERS[1:], [*INTEGERS, None], INTEGERS]),
    "narrow integers": (pl.Int8, [[None], [0, -128, None], [127, 0]]),
}


@pytest.fixture(autouse=True)
def lower_thresholds(monkeypatch):
    for name, value in LOWERED.items():
        monkeypatch.setattr(thresholds, name, value)


def generate_batches(stage_name, seed):
    """Sliced columns of two Arrow chunks, whose nulls cover the buffers of other values."""
    rng, (dtype, stages) = np.random.default_rng(seed), STAGES[stage_name]
    for candidates in stages:
        values = [candidates[index] for index in rng.integers(len(candidates), size=80)]
        filled = pl.Series([candidates[0] if value is None else value for value in values], dtype=dtype)
        column = pl.select(
            pl.when(pl.Series([value is not None for value in values])).then(filled)
        ).to_series()
        yield pl.concat([column[:41], column[41:]], rechunk=False)[3:]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("stage_name", STAGES)
def test_ids_identify_values_across_batches(stage_name, seed):
    encoder, id_by_value = DictionaryEncoder(), {}
    for batch in generate_batches(stage_name, seed):
        ids = encoder.encode_batch(batch).tolist()
        assert ids == [id_by_value.setdefault(value, id_) for value, id_ in zip(batch, ids, strict=True)]
    assert encoder.values[1:].to_list() == sorted(id_by_value, key=id_by_value.get)
    assert sorted(id_by_value.values()) == list(range(1, len(id_by_value) + 1))


@pytest.mark.parametrize("stage_name", STAGES)
def test_lookup_finds_only_the_given_values(stage_name):
    dtype, stages = STAGES[stage_name]
    for values in stages:
        encoder = DictionaryEncoder.from_distinct(pl.Series(values, dtype=dtype))
        for batch in generate_batches(stage_name, 0):
            expected = [values.index(value) + 1 if value in values else 0 for value in batch]
            assert encoder.find_codes(batch, np.arange(len(values) + 1, dtype=np.uint32)).tolist() == expected


@pytest.mark.parametrize("prefix", ["", "é", "a prefix that all values share"])
@pytest.mark.parametrize(
    "values", [SHORT, LONG, SHORT + LONG, ["è", "é"]], ids=["short", "long", "both", "byte"]
)
def test_strings_sort_by_their_bytes(values, prefix):
    shuffled = [prefix + values[index] for index in np.random.default_rng(0).permutation(len(values))]
    assert [shuffled[index] for index in argsort_values(pl.Series(shuffled))] == sorted(
        shuffled, key=str.encode
    )


def test_nested_parallel_map_keeps_order_and_shares_its_threads():
    thread_ids = set()

    def multiply(left, right):
        thread_ids.add(threading.get_ident())
        return left * right

    def build_row(left):
        return parallel_map(lambda right: multiply(left, right), range(20), 100)

    assert parallel_map(build_row, range(7), 100) == [[x * y for y in range(20)] for x in range(7)]
    assert len(thread_ids) <= pl.thread_pool_size()
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda left: parallel_map(lambda right: left / right, [2, 1, 0], 100), range(7), 100)
