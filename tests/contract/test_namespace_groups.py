"""`by=`, struct keys, bins, items and windows in the expression namespace."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_catenc as catenc
from polars_catenc._expressions import groups
from tests.contract.checks import expect_error

pytestmark = pytest.mark.filterwarnings("ignore::polars_catenc.LeakageWarning")

QUERY_ERRORS = (catenc.CatencError, pl.exceptions.PolarsError)
PAST = catenc.Past("day", gap=1)
LEVELS = ["oak", "elm", "ash"]


def build_rows(row_count=240):
    """Groups of very different sizes, among them a null group and groups too small to learn from."""
    random = np.random.default_rng(0)

    def draw_values(values):
        return pl.Series(values).gather(random.integers(len(values), size=row_count))

    rows = pl.DataFrame(
        {
            "g": draw_values([0] * 9 + [1] * 4 + [None] * 3 + [2]),
            "k": draw_values([*LEVELS, "oak", "Oak ", "yew", None]),
            "shop": draw_values([1, 2, 3, None]),
            "text": draw_values(["red oak", "red elm", "old oak oak", "", None]),
            "y": draw_values([0, 0, 1, 1, 1, None]),
            "label": draw_values(["a", "b", "c"]),
            "price": random.normal(size=row_count),
            "w": random.integers(3, size=row_count) / 2,
            "day": random.integers(20, size=row_count),
            "fold": random.integers(3, size=row_count),
        }
    )
    small_groups = rows.head(12).with_columns(
        g=pl.Series([3, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 6]), y=pl.Series([1, None, None] + [0] * 8 + [1])
    )
    rows = pl.concat([rows, small_groups]).sample(fraction=1, shuffle=True, seed=0).with_row_index("id")
    return rows.with_columns(enum=pl.col("k").cast(pl.Enum(["yew", *LEVELS, "fir"]), strict=False))


ROWS = build_rows()
KEY, PRICE, COMBINED = catenc.col("k"), catenc.col("price"), catenc.col(pl.struct("k", "shop"))
VECTORIZED_CASES = [
    (KEY.count, {}),
    (KEY.count, {"normalize": True, "missing": "null", "dtype": pl.Int16}),
    (KEY.count, {"holdout": PAST}),
    (KEY.count, {"holdout": PAST, "window": [2, 5], "half_life": 3}),
    (KEY.frequency, {"merge": {"elm": "oak"}, "percent": True}),
    (KEY.frequency, {"holdout": PAST, "window": 4, "half_life": 3}),
    (KEY.ordinal, {}),
    (KEY.ordinal, {"missing": "null", "start": 3, "merge": {"ash": "zelkova"}}),
    (KEY.ordinal, {"order": "frequency"}),
    (KEY.ordinal, {"order": "frequency", "missing": "null"}),
    (COMBINED.ordinal, {"order": "frequency"}),
    (COMBINED.target, {"target": "y"}),
    (PRICE.count, {"cut": [-1, 0, 1]}),
    (KEY.target, {"target": "y"}),
    (KEY.target, {"target": "price", "holdout": None, "smoothing": 0}),
    (KEY.target, {"target": pl.col("price") * 2, "weight": "w", "holdout": catenc.Folds(3, seed=4)}),
    (KEY.target, {"target": "y", "holdout": catenc.Folds(key="id"), "missing": "null"}),
    (KEY.target, {"target": "y", "holdout": catenc.Folds(column="fold"), "parent": "shop"}),
    (KEY.target, {"target": "y", "positive": 1, "holdout": PAST}),
    (KEY.target, {"target": "label", "classes": ["a", "b", "c"]}),
    (KEY.target, {"target": "price", "holdout": PAST, "window": 3, "half_life": 2, "weight": "w"}),
    (KEY.m_estimate, {"target": "y"}),
    (KEY.woe, {"target": "y"}),
    (KEY.woe, {"target": "y", "holdout": PAST, "window": 5}),
    (KEY.log_odds, {"target": "y", "holdout": None}),
    (KEY.probability_ratio, {"target": "y"}),
    (KEY.leave_one_out, {"target": "y", "weight": "w"}),
    (KEY.catboost, {"target": "price"}),
    (KEY.catboost, {"target": "y", "key": "id"}),
    (KEY.count, {"min_count": 9}),
    (KEY.rare_label, {}),
    (KEY.james_stein, {"target": "price"}),
    (KEY.target_rank, {"target": "price"}),
    (KEY.quantile, {"target": "price", "quantiles": [0.25, 0.75]}),
    (KEY.count, {"max_levels": 2, "missing": "null", "merge": {"elm": "oak"}}),
    (KEY.ordinal, {"order": "frequency", "min_share": 0.13}),
    (KEY.ordinal, {"max_levels": 3, "missing": "mode"}),
    (COMBINED.frequency, {"missing": "mode", "min_count": 4}),
    (KEY.rare_label, {"max_levels": 2, "other": "rest"}),
    (catenc.col("enum").rare_label, {"min_count": 5}),
    (catenc.col("fold").rare_label, {"min_share": 0.3}),
    (KEY.impute, {}),
    (KEY.target, {"target": "y", "min_count": 8, "parent": "shop"}),
    (
        KEY.james_stein,
        {
            "target": pl.col("price")
            + 1e9 * (pl.col("g") == 0).fill_null(False)
            + pl.col("k").str.len_bytes().fill_null(0),
            "weight": "w",
        },
    ),
    (KEY.james_stein, {"target": "label", "classes": ["a", "b", "c"], "holdout": None, "missing": "null"}),
    (KEY.target_rank, {"target": "y", "holdout": catenc.Folds(column="fold"), "max_levels": 3}),
    (KEY.quantile, {"target": "price", "holdout": None, "weight": "w", "missing": "null"}),
    (KEY.quantile, {"target": "y", "holdout": PAST}),
]
OTHER_CASES = [
    (KEY.impute, {"missing": "level"}),
    (KEY.hash, {}),
    (KEY.flag, {"contains": "o"}),
    (KEY.replace, {"values": {"oak": 1}, "default": 0}),
    (PRICE.ordinal, {"cut": 3}),
    (PRICE.ordinal, {"cut": [0]}),
    (PRICE.one_hot, {"cut": [0]}),
    (catenc.col("enum").ordinal, {}),
    (catenc.col("enum").ordinal, {"order": "frequency"}),
    (catenc.col("enum").thermometer, {}),
    (catenc.col("text").target, {"target": "y", "separator": " "}),
    (KEY.one_hot, {"levels": [*LEVELS, "yew", "Oak "]}),
    (KEY.ordinal, {"levels": [*LEVELS, "yew", "Oak "]}),
    (KEY.glmm, {"target": "price"}),
]


def select_features(rows, expression):
    query = rows.lazy().select(expression)
    result = query.collect()
    assert result.schema == query.collect_schema()
    return result.unnest(pl.selectors.struct())


def assert_close(actual, expected):
    assert_frame_equal(actual, expected, rel_tol=1e-9, abs_tol=1e-9)


def get_case_id(value):
    return value.__name__ if callable(value) else "-".join(value)


def encode_each_group(rows, expression):
    """The features from a separate query for each group, in the order of `rows`."""
    frames = rows.partition_by("g")
    features = pl.concat(select_features(group, expression) for group in frames)
    return features[pl.concat(frames)["id"].arg_sort()]


def check_groups(rows, method, options, expected):
    assert_close(select_features(rows, method(**options, by="g")), expected)
    assert_close(select_features(rows, method(**options).over("g")), expected)
    assert_close(rows.select(method(**options).over("g")).unnest(pl.selectors.struct()), expected)


@pytest.mark.parametrize(("method", "options"), VECTORIZED_CASES, ids=get_case_id)
def test_all_groups_are_fitted_at_once(method, options, monkeypatch):
    expected = encode_each_group(ROWS, method(**options))
    monkeypatch.delattr(groups, "_encode_each_group")
    check_groups(ROWS, method, options, expected)


@pytest.mark.parametrize(("method", "options"), OTHER_CASES, ids=get_case_id)
def test_by_and_over_fit_each_group(method, options):
    check_groups(ROWS, method, options, encode_each_group(ROWS, method(**options)))


@pytest.mark.parametrize("method", [KEY.target, KEY.james_stein, KEY.quantile], ids=get_case_id)
@pytest.mark.parametrize("unseen", ["default", "null"])
def test_groups_encode_unlisted_values(method, unseen):
    rows, options = ROWS.filter(pl.col("g") < 2), {"target": "y", "levels": LEVELS, "unseen": unseen}
    check_groups(rows, method, options, encode_each_group(rows, method(**options)))


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (KEY.count(levels=["oak"]), "levels="),
        (KEY.ordinal(levels=["oak"]), "levels="),
        (KEY.one_hot(levels=["oak"]), "levels="),
        (KEY.multi_hot(",", levels=["oak"]), "levels="),
        (KEY.target("label", positive="a"), "positive="),
        (catenc.col("sparse").impute(), "no mode"),
    ],
    ids=["count", "ordinal", "one_hot", "multi_hot", "positive", "impute"],
)
def test_over_checks_each_group(expression, message):
    rows = pl.DataFrame(
        {
            "g": [1, 1, 2, 2],
            "k": ["oak", "elm", "elm", "ash"],
            "label": list("abbc"),
            "sparse": [1, 2, None, None],
        }
    )
    rows.select(expression)
    with expect_error(message, by=QUERY_ERRORS):
        rows.select(expression.over("g"))


def test_empty_groups_stay_empty():
    rows = pl.DataFrame({"g": [1, 2, 2, 2, 3, 4], "k": list("xaabxa")})
    counts = pl.col("k").filter(pl.col("k") != "x").catenc.count()
    assert rows.group_by("g").agg(counts).sort("g")["k"].to_list() == [[], [2, 2, 1], [], [1]]
    assert rows.head(1).group_by("g").agg(counts)["k"].to_list() == [[]]


@pytest.mark.parametrize(
    "by",
    [
        ["g", "label"],
        ["k", "day"],
        [pl.col("day") // 7, pl.col("day") % 2],
        pl.col("fold", "label"),
        pl.col("g").cast(pl.Float64).replace({0: float("nan")}),
        pl.concat_list("fold", "g"),
        pl.col("y") > 0,
    ],
)
def test_by_groups_rows_as_over_does(by):
    keys = [
        item if isinstance(item, pl.Expr) else pl.col(item) for item in (by if isinstance(by, list) else [by])
    ]
    keys = [pl.struct(key).alias(str(index)) for index, key in enumerate(keys)]
    expected = ROWS.select(k=pl.len().over(*keys, "k").cast(pl.Int64))
    assert_close(select_features(ROWS, KEY.count(by=by)), expected)


def test_by_encodes_each_selected_column():
    expression = pl.col("k", "shop").catenc
    assert_close(ROWS.select(expression.count(by="g")), ROWS.select(expression.count().over("g")))


def test_by_accepts_empty_frame():
    assert ROWS.clear().select(KEY.target("y", by="g")).schema == {"k": pl.Float64}


def test_dtype_must_hold_only_values_of_each_group():
    rows = pl.DataFrame({"k": "oak", "g": [0, 1] * 100})
    assert rows.select(KEY.count(by="g", dtype=pl.Int8))["k"].to_list() == [100] * 200


@pytest.mark.parametrize("by", [[], 3, ["g", None]])
def test_invalid_by_is_rejected(by):
    with pytest.raises(catenc.RecipeError, match="by= takes"):
        KEY.count(by=by)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (KEY.count(by="g", missing="error"), "holds a null"),
        (KEY.woe("price", by="g"), "binary target"),
        (KEY.target("label", by="g", positive="z"), "positive="),
        (KEY.target("y", by="g", holdout=catenc.Past("shop")), "'shop' holds a null"),
        (PRICE.one_hot(cut=4), "list of edges"),
        (KEY.one_hot(cut=[1]), "cut= takes numbers"),
        (COMBINED.one_hot(levels=LEVELS), "must have 2 values"),
        (COMBINED.hash(), "single columns"),
        (COMBINED.target("shop"), "would leak"),
        (COMBINED.target("y", holdout=catenc.Folds(key="k")), "can learn nothing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_is_rejected(expression, message):
    with expect_error(message, by=QUERY_ERRORS):
        ROWS.select(expression)


def test_window_requires_past():
    with pytest.raises(catenc.RecipeError, match="holdout=Past"):
        KEY.count(window=3)


PAIRS = [("oak", 1), ("elm", 2)]
DERIVED_STRUCT = catenc.col(pl.struct(pl.col("k").str.slice(0), "shop"))
WORDS = catenc.col(pl.col("text").str.split(" ").list.filter(pl.element() != ""))


@pytest.mark.parametrize(
    ("expression", "encoding", "options"),
    [
        (COMBINED.count(), catenc.Count([["k", "shop"]]), {}),
        (DERIVED_STRUCT.target("y"), catenc.Target([["k", "shop"]]), {}),
        (catenc.col("pair").ordinal(), catenc.Ordinal([["k", "shop"]]), {}),
        (
            COMBINED.one_hot(levels=PAIRS, missing="null"),
            catenc.OneHot([["k", "shop"]], levels=PAIRS, missing="null"),
            {},
        ),
        (PRICE.woe("y", cut=4), catenc.WOE("price", cut=4), {}),
        (PRICE.one_hot(cut=[-1, 1]), catenc.OneHot("price", cut=[-1, 1]), {}),
        (PRICE.one_hot("if_binary", cut=[0]), catenc.OneHot("price", cut=[0], drop="first"), {}),
        (PRICE.impute(cut=[0]), catenc.Impute("price", cut=[0]), {}),
        (catenc.col("text").target("y", separator=" "), catenc.Target("text", separator=" "), {}),
        (WORDS.target("y"), catenc.Target("text", separator=" "), {}),
        (KEY.target("y", window=3, holdout=PAST), catenc.Target("k", window=3), {"holdout": PAST}),
        (
            catenc.col(pl.col("k").str.slice(0)).count(window=[2, 5], half_life=1, holdout=PAST),
            catenc.Count("k", window=[2, 5], half_life=1),
            {"holdout": PAST},
        ),
    ],
    ids=lambda value: repr(value) if isinstance(value, catenc.Encoding) else "",
)
def test_expression_equals_recipe(expression, encoding, options):
    fit, expected = catenc.Recipe(encoding, target="y", **options).fit_transform(ROWS)
    actual = select_features(ROWS.with_columns(pair=pl.struct("k", "shop")), expression)
    if len(fit.feature_names) == 1:
        actual.columns = fit.feature_names
    assert_close(actual, expected.select(fit.feature_names))
