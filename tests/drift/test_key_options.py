"""`check`, `diff` and the report on bins, item targets, several targets, windows and snapshots."""

import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from polars_catenc import WOE, Count, MultiHot, Ordinal, Past, Recipe, Target
from polars_catenc._drift.unseen import UnseenFractions, build_counters, transform_and_count
from polars_catenc.diff import diff
from polars_catenc.report import page


def build_rows(seed, row_count=600):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "wood": random.choice(["oak", "elm", "ash"], row_count),
            "title": random.choice(["red oak", "red elm", "old oak"], row_count),
            "age": random.uniform(0, 90, row_count),
            "day": random.integers(30, size=row_count),
            "sold": random.integers(2, size=row_count),
            "price": random.normal(size=row_count),
        }
    )


TRAIN, BATCH = build_rows(0), build_rows(1).drop("sold", "price")
DRIFTED = BATCH.with_columns(
    pl.col("age") + 50, pl.col("title").str.replace("red", "new"), pl.col("wood").replace("oak", "yew")
)
SEVERAL_TARGETS = Recipe(Target("wood"), Target("wood", target="price"), target="sold")
WINDOWS = Recipe(Target("wood", window=7, half_life=3), Count("wood"), target="sold", holdout=Past("day"))


def list_changes(old, new):
    return set(diff(old, new).table["encoding", "change"].rows())


def list_headings(html):
    return re.findall("<h3>(.*?)(?: <span|</h3>)", html)


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.DataFrame.lazy])
def test_check_compares_bins(convert):
    fit = Recipe(WOE("age", cut=5), target="sold").fit(TRAIN)
    assert fit.check(convert(BATCH)).ok
    [row] = fit.check(convert(DRIFTED)).table.to_dicts()
    assert (row["ok"], row["unseen_share"]) == (False, 0) and "inf]" in row["reason"]


@pytest.mark.parametrize("batch", [BATCH, DRIFTED], ids=["stable", "drifted"])
@pytest.mark.parametrize(
    ("recipe", "simple_encoding"),
    [
        (Recipe(Target("title", separator=" "), target="sold"), MultiHot("title", " ")),
        (SEVERAL_TARGETS, Count("wood")),
        (Recipe(Target("wood", target="price")), Count("wood")),
        (WINDOWS, Count("wood")),
    ],
    ids=["items", "several targets", "own target", "windows"],
)
def test_check_depends_only_on_key(recipe, simple_encoding, batch):
    actual, expected = recipe.fit(TRAIN).check(batch), Recipe(simple_encoding).fit(TRAIN).check(batch)
    assert actual.ok == (batch is BATCH)
    assert_frame_equal(actual.table, expected.table)
    assert [finding.values["checks"] for finding in actual.findings.values()] == [1]


def test_check_reads_level_options_of_each_target():
    recipe = Recipe(Target("wood"), Target("wood", target="price", levels=["oak", "fir"]), target="sold")
    assert recipe.fit(TRAIN).check(BATCH).table["unseen_share"].item() == (BATCH["wood"] != "oak").mean()


def test_snapshot_is_checked_against_training_rows():
    fit = WINDOWS.fit(TRAIN)
    snapshot = fit.snapshot(TRAIN.filter(wood="oak"), at=20)
    for batch in (BATCH, DRIFTED):
        assert_frame_equal(snapshot.check(batch).table, fit.check(batch).table)


def test_unseen_counter_counts_each_key_once():
    encodings = *SEVERAL_TARGETS.encode, Ordinal("age", cut=[60], levels=["(60, inf]"])
    state = Recipe(*encodings, target="sold").fit(TRAIN).state
    counters = build_counters(state)
    transform_and_count(state, DRIFTED.lazy(), counters).collect()
    expected = [(DRIFTED["wood"] == "yew").mean(), (DRIFTED["age"] <= 60).mean()]
    assert [counter.compute_fractions() for counter in counters] == [
        UnseenFractions(0, value) for value in expected
    ]


def test_diff_shows_computed_edges():
    recipe = Recipe(Count("age", cut=2))
    old, new = (recipe.fit(pl.DataFrame({"age": ages})) for ages in ([1, 2], [3, 4]))
    assert diff(old, new).table.filter(change="settings changed")["name", "old", "new"].rows() == [
        ("edges", "(1.0,)", "(3.0,)")
    ]


def test_diff_attributes_changes_to_their_target():
    recipe = Recipe(Target("wood"), Target("title", separator=" ", target="price"), target="sold")
    changed = recipe.fit(TRAIN.with_columns(pl.col("price") + 1))
    assert list_changes(recipe.fit(TRAIN), changed) == {("title_target_price", "values changed")}
    assert diff(recipe.fit(TRAIN), changed).table["move"].to_numpy() == pytest.approx(1)


def test_diff_compares_window_values_only_between_snapshots():
    fit = WINDOWS.fit(TRAIN)
    assert list_changes(fit, WINDOWS.fit(build_rows(1))) == {("wood_count", "values changed")}
    early, late = fit.snapshot(TRAIN, at=10), fit.snapshot(TRAIN, at=30)
    assert list_changes(fit, late) == {(None, "settings changed")}
    changes = diff(early, late).table
    assert changes.filter(name="snapshot time")["old", "new"].rows() == [("10", "30")]
    expected = late.transform_row({"wood": "oak"})["wood_target_7"]
    assert float(changes.filter(encoding="wood_target_7", level="oak")["new"].item()) == expected


def test_report_has_section_for_each_key_and_shows_drift_once():
    encodings = *SEVERAL_TARGETS.encode, WOE("age", cut=[9, 50]), Target("title", separator=" ")
    fit = Recipe(*encodings, target="sold").fit(TRAIN)
    html = page(fit, fit.check(DRIFTED))
    assert list_headings(html) == ["wood", "wood (target price)", "age (bins)", "title (items)"]
    assert html.count('class="badge"') == 3
    html = page(fit)
    assert html.index("(-inf, 9]") < html.index("(9, 50]") < html.index("(50, inf]")


@pytest.mark.parametrize("at", [0, 20])
def test_report_shows_window_values_only_in_snapshot(at):
    fit = WINDOWS.fit(TRAIN)
    html, snapshot_html = page(fit), page(fit.snapshot(TRAIN, at=at))
    assert "<th>wood_target_7" not in html and "<th>wood_count" in html and "only in a snapshot" in html
    assert "<th>wood_target_7" in snapshot_html and "only in a snapshot" not in snapshot_html
