"""The lowered engines take the code paths for large data on the small frames of the contract suite."""

import sys
from collections import Counter
from contextlib import contextmanager

import polars as pl
import pytest

from tests.contract.checks import build_recipe_dict, check_training, check_transform
from tests.contract.scenarios import HOLDOUTS, Scenario

SCENARIO = Scenario("text", "plain", "key", "numeric")
# For a DataFrame. A LazyFrame is streamed at any size, and its thresholds set the batch size.
LARGE_DATA_FUNCTIONS = {
    "hashed or direct factorization": "encode_column",
    "thread pool": "ThreadPoolExecutor.submit",
    "prefix sums over folds": "FoldsStrategy.compute_level_sums",
}


@contextmanager
def record_calls():
    """Yields a Counter of the calls to Python functions in any thread, by qualified name."""
    monitoring = sys.monitoring
    tool_id = monitoring.PROFILER_ID
    call_counts = Counter()

    def record_call(code, offset):
        call_counts[code.co_qualname] += 1

    monitoring.use_tool_id(tool_id, "catenc-tests")
    try:
        monitoring.register_callback(tool_id, monitoring.events.PY_START, record_call)
        monitoring.set_events(tool_id, monitoring.events.PY_START)
        yield call_counts
    finally:
        monitoring.free_tool_id(tool_id)


def count_calls(engine):
    """Checks one scenario against the reference, and returns the call counts."""
    recipe = build_recipe_dict("ordinal", "target", target="y", holdout=HOLDOUTS[SCENARIO.holdout])
    train = SCENARIO.build_training_rows()
    with record_calls() as call_counts:
        check_training(engine, recipe, train)
        check_transform(engine, recipe, train, SCENARIO.build_new_rows())
    return call_counts


@pytest.mark.parametrize("engine", ["polars-eager"], indirect=True)
def test_default_thresholds_select_small_data_paths(engine):
    call_counts = count_calls(engine)
    assert [path for path, name in LARGE_DATA_FUNCTIONS.items() if call_counts[name]] == []


@pytest.mark.parametrize("engine", ["polars-eager-lowered"], indirect=True)
def test_lowered_thresholds_select_large_data_paths(engine):
    call_counts = count_calls(engine)
    assert [path for path, name in LARGE_DATA_FUNCTIONS.items() if not call_counts[name]] == []


@pytest.mark.parametrize(
    ("engine", "is_batched"), [("polars-lazy", False), ("polars-lazy-lowered", True)], indirect=["engine"]
)
def test_lowered_thresholds_stream_several_batches(engine, is_batched):
    train = SCENARIO.build_training_rows()
    with record_calls() as call_counts:
        check_transform(engine, build_recipe_dict("target", target="y"), train, SCENARIO.build_new_rows())
    assert (call_counts["RunningSums.add_batch"] > 1) == is_batched


@pytest.mark.parametrize("engine", ["polars-eager-lowered"], indirect=True)
def test_lowered_thresholds_split_each_distinct_string_once(engine):
    rows = pl.DataFrame({"c": ["a;b", "b", None, "", "c;a;a"] * 6})
    with record_calls() as call_counts:
        check_transform(engine, build_recipe_dict({"method": "multi_hot", "separator": ";"}), rows, rows)
    assert call_counts["_gather_item_columns"] and call_counts["gather_series"]
