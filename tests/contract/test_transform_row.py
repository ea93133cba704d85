"""`transform_row` agrees with `transform` on any scalar, and works in a forked process."""

import multiprocessing
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from enum import IntEnum, StrEnum
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest

import polars_catenc as catenc
from polars_catenc._core import thresholds
from polars_catenc.encodings import METHODS
from tests.contract.checks import expect_error

pytestmark = pytest.mark.filterwarnings("ignore::polars_catenc.LeakageWarning")

REQUIRED_OPTIONS = {
    "replace": {"values": {"oak": 1.5}, "default": 0.0},
    "flag": {"contains": "ak"},
    "base_n": {"base": 3},
    "multi_hot": {"separator": " ", "name": "items"},
    "one_hot": {"reference": "oak"},
}


def build_recipe(**options):
    """Every encoding, a parent, a combined key and a list key."""
    return catenc.Recipe(
        *(
            encoding("k", **REQUIRED_OPTIONS.get(method, {}), **options)
            for method, encoding in METHODS.items()
        ),
        catenc.Target("k", parent="n", name="nested", dtype="Float32", **options),
        catenc.Count([["k", "n"]], **options),
        catenc.MultiHot("tags", dtype="Boolean", **options),
        target="y",
    )


TRAIN = pl.DataFrame(
    {
        "k": ["oak", "oak", "elm tree", None, "Ash", "oak", "elm tree"] * 9 + ["yew"],
        "n": [1, 2, None, 2] * 16,
        "tags": [["a", "b"], [], None, ["b", None]] * 16,
        "y": [0, 1, 1, 0, 1] * 12 + [0, 1, 0, 0],
    }
)
NEW = pl.DataFrame(
    {
        "k": ["oak", "elm tree", None, "yew", "oaks", " ELM\u00a0 tree", ""],
        "n": [1, None, None, 2, 7, 2, 1],
        "tags": [["a"], None, [], ["B", "a"], ["z"], [None], ["b", "b"]],
    }
)
POLICIES = [{}, {"normalize": True}, {"min_count": 2}, {"missing": "null", "unseen": "null"}]


def score_rows(fit, rows):
    """Each row's features or error message."""
    results = []
    for row in rows:
        try:
            results.append(fit.transform_row(row))
        except catenc.CatencError as error:
            results.append(str(error))
    return results


def score_rows_after_fork(fit, rows):
    """The fit's first call to `transform_row` happens in the child."""
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("this platform has no fork")
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=lambda: sender.send(score_rows(fit, rows)))
    worker.start()
    sender.close()
    try:
        assert receiver.poll(30), "transform_row hangs in the forked process"
        return receiver.recv()
    finally:
        worker.kill()
        worker.join()


def assert_same_rows(actual, expected):
    assert actual == expected
    assert [list(map(type, row.values())) for row in actual] == [
        list(map(type, row.values())) for row in expected
    ]


ignore_fork_warning = pytest.mark.filterwarnings("ignore:.*fork")


@ignore_fork_warning
@pytest.mark.parametrize("options", POLICIES, ids=str)
@pytest.mark.parametrize("is_loaded", [True, False], ids=["loaded", "fitted"])
def test_every_encoding_works_after_fork(options, is_loaded, tmp_path):
    fit = build_recipe(**options).fit(TRAIN)
    fit.save(tmp_path / "fit.catenc")
    # Only the copy runs `transform`, which would fill caches that the child could then use.
    copy = catenc.load(tmp_path / "fit.catenc")
    served, other = (copy, fit) if is_loaded else (fit, copy)
    expected = other.transform(NEW).to_dicts()
    assert_same_rows(score_rows_after_fork(served, NEW.to_dicts() * 2), expected * 2)


@ignore_fork_warning
def test_large_mappings_work_after_fork():
    """Polars uses its thread pool for some operations only above a size threshold."""
    train = pl.DataFrame({"k": [f"level {i}" for i in range(150_000)], "n": range(150_000)})
    fit = catenc.Recipe(
        catenc.RareLabel("k", min_count=1),
        catenc.Replace("n", {1: "one"}, default="many"),
        catenc.Similarity("k", prototypes=1),
        catenc.Count([["k", "n"]]),
    ).fit(train)
    (features,) = score_rows_after_fork(fit, [{"k": "level 1", "n": 1}])
    assert list(features.values()) == ["level 1", "one", 4 / 6, 1]


@ignore_fork_warning
def test_errors_are_raised_after_fork():
    options = {"unseen": "error", "missing": "error"}
    recipe = catenc.Recipe(catenc.Hash("k", **options), catenc.Count("n"), catenc.MultiHot("tags", **options))
    fit = recipe.fit(pl.DataFrame({"k": ["oak"], "n": [1], "tags": [["a"]]}))
    cases = [
        ({"k": "elm"}, "unseen value 'elm'"),
        ({"k": None}, 'missing="error"'),
        ({"k": 7}, "Column 'k' holds a value of type int"),
        ({"n": 1.5}, "1.5, which is not a whole number"),
        ({"tags": ["a", "z"]}, "among 'a, z'"),
        ({"tags": None}, 'missing="error"'),
        ({"tags": "a"}, "not a list column"),
    ]
    rows = [{"k": "oak", "n": 1, "tags": ["a"]} | change for change, _ in cases]
    for message, (_, expected) in zip(score_rows_after_fork(fit, rows), cases, strict=True):
        assert expected in message


@pytest.mark.parametrize("options", POLICIES, ids=str)
def test_features_are_same_without_cache(options, monkeypatch):
    monkeypatch.setattr(thresholds, "MAX_CACHED_ROW_VALUES", 0)
    fit = build_recipe(**options).fit(TRAIN)
    assert_same_rows(score_rows(fit, NEW.to_dicts()), fit.transform(NEW).to_dicts())


Wood = StrEnum("Wood", ["oak"])
Size = IntEnum("Size", {"large": 7})
NOON = datetime(2024, 3, 1, 12)
NOON_UTC = NOON.replace(tzinfo=UTC)

# A level, values that equal it, and a value that does not.
EQUAL_VALUES = {
    "string": ("oak", [np.str_("oak"), Wood.oak], "Oak"),
    "integer": (7, [np.uint8(7), 7.0, np.float32(7), Decimal("7.00"), Size.large], 2**70),
    "boolean": (True, [np.True_], False),
    "float": (0.5, [np.float32(0.5), Decimal("0.50")], 1),
    "decimal": (Decimal("0.10"), [Decimal("0.1"), 0.1], Decimal("0.11")),
    "bytes": (b"\x00\xff", [bytearray(b"\x00\xff"), memoryview(b"\x00\xff")], b""),
    "date": (date(2024, 3, 1), [np.datetime64("2024-03-01")], date(2024, 3, 2)),
    "timestamp": (NOON, [pd.Timestamp(NOON), np.datetime64(NOON, "ns")], NOON + timedelta(microseconds=1)),
    "zoned": (
        NOON_UTC,
        [NOON_UTC.astimezone(timezone(timedelta(hours=2))), pd.Timestamp(NOON_UTC).tz_convert("Asia/Tokyo")],
        NOON_UTC + timedelta(hours=1),
    ),
    "uuid": (UUID(int=10), [str(UUID(int=10))], UUID(int=11)),
    "period": (pd.Period("2024-03", "M"), [], pd.Period("2024-04", "M")),
    "interval": (pd.Interval(0.0, 5.0), [pd.Interval(0, 5)], pd.Interval(0, 5, closed="left")),
}


@pytest.mark.parametrize(("level", "equal", "different"), EQUAL_VALUES.values(), ids=list(EQUAL_VALUES))
def test_scalars_compare_by_value(level, equal, different):
    train = pd.DataFrame({"k": [level, level, None], "n": 1})
    recipe = catenc.Recipe(catenc.Count(["k", ["k", "n"]]), catenc.Hash("k", 2**30, output="index"))
    fit = recipe.fit(train)
    bucket = fit.transform(train)["k_hash"][0]

    def score_value(value):
        return list(fit.transform_row({"k": value, "n": 1}).values())

    for value in [level, *equal]:
        assert score_value(value) == [2, 2, bucket], value
    assert score_value(different)[:2] == [0, 0]
    for null in (None, float("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "ns"), Decimal("NaN")):
        assert score_value(null) == [1, 1, -1], null


@pytest.mark.parametrize(
    ("level", "value", "message"),
    [
        (7, True, "type bool"),
        (7, "7", "type str"),
        (7, np.timedelta64(7, "ns"), "type timedelta64"),
        (7, float("inf"), "not a whole number"),
        (0.5, 2**53 + 1, "cannot hold exactly"),
        (0.5, 10**400, "128 bits"),
        (Decimal("0.1"), Decimal("1e-19"), "18 after it"),
        (date(2024, 3, 1), NOON, "type datetime"),
        (NOON, NOON_UTC, "timestamp levels"),
        (NOON, pd.Timestamp(NOON) + pd.Timedelta(1, "ns"), "microsecond"),
        (NOON, np.datetime64(1, "ns"), "microsecond"),
        ("oak", ["oak"], "type list"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_incompatible_scalar_is_rejected(level, value, message):
    fit = catenc.Recipe(catenc.Count("k")).fit(pl.DataFrame({"k": [level]}))
    with expect_error("'k'", message):
        fit.transform_row({"k": value})


def test_unseen_value_outside_dtype_is_rejected():
    fit = catenc.Recipe(catenc.Impute("k", dtype="Int8")).fit(pl.DataFrame({"k": [1]}))
    with expect_error("dtype=Int8", "300"):
        fit.transform_row({"k": 300})
