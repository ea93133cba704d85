"""The recipes that are timed, by name."""

from dataclasses import dataclass, field

import polars_catenc as catenc
from tests.benchmarks.speed.data import CLASS_COUNT, format_level_name

REPLACEMENTS = {format_level_name(code): 10 * code for code in range(5)}
RARE_FRACTION = 0.01
FLAG_SUBSTRING = "7"
DEFAULT_SMOOTHING = 5


@dataclass(frozen=True)
class Setting:
    method: str
    options: dict = field(default_factory=dict)
    # Encodings that give a column for each level or digit read only the keys with few levels.
    columns: slice = field(default_factory=lambda: slice(None))
    target: str | None = None
    key_format: str = "string"
    # The default is in-sample, like a peer's fit followed by its transform.
    recipe_options: dict = field(default_factory=lambda: {"holdout": None})
    extra_columns: tuple[str, ...] = ()  # read by the holdout or by `by=`

    @property
    def holdout(self):
        return self.recipe_options.get("holdout")

    @property
    def smoothing(self):
        return self.options.get("smoothing", DEFAULT_SMOOTHING)

    def build_recipe(self, keys):
        encoding = getattr(catenc, self.method)(keys, **self.options)
        return catenc.Recipe(encoding, target=self.target, **(self.recipe_options if self.target else {}))


def _make_holdout_setting(holdout, *extra_columns, **options):
    return Setting(
        "Target", options, target="y", recipe_options={"holdout": holdout}, extra_columns=extra_columns
    )


SMALL_KEYS = slice(2)
UNSMOOTHED = {"smoothing": 0}
ENCODINGS = {
    setting.method: setting
    for setting in (
        Setting("Target", UNSMOOTHED, target="y"),
        Setting("Ordinal"),
        Setting("Count"),
        Setting("OneHot", columns=SMALL_KEYS),
        Setting("Frequency"),
        Setting("RareLabel", {"min_share": RARE_FRACTION}),
        Setting("Replace", {"values": REPLACEMENTS}, slice(1)),
        Setting("Flag", {"contains": FLAG_SUBSTRING}),
        Setting("Impute", key_format="nullable"),
        Setting("MultiHot", {"separator": "|"}, slice(1, 2), key_format="items"),
        Setting("Thermometer", columns=SMALL_KEYS),
        Setting("Binary", columns=slice(3)),
        Setting("BaseN", {"base": 4}, slice(3)),
        Setting("Gray", columns=slice(3)),
        Setting("Hash", columns=slice(3, 4)),
        Setting("Similarity", columns=slice(2, 3)),
        Setting("Sum", columns=SMALL_KEYS),
        Setting("Helmert", columns=SMALL_KEYS),
        Setting("BackwardDifference", columns=SMALL_KEYS),
        Setting("Polynomial", columns=slice(1)),
        Setting("MEstimate", target="y"),
        Setting("JamesStein", target="y"),
        Setting("LeaveOneOut", target="y", recipe_options={}),
        Setting("CatBoost", target="y", recipe_options={}),
        Setting("WOE", target="y"),
        Setting("LogOdds", target="y"),
        Setting("ProbabilityRatio", target="y"),
        Setting("TargetRank", UNSMOOTHED, target="y"),
        Setting("TargetBins", columns=slice(3), target="y"),
        Setting("Quantile", target="amount"),
        Setting("GLMM", columns=slice(1, 2), target="amount"),
    )
} | {"Hash index": Setting("Hash", {"output": "index"})}
HEADLINE_ENCODINGS = ("Target", "Ordinal", "Count", "OneHot")

OUT_OF_FOLD = "Target out of fold"
PAST = catenc.Past(time="time")
SETTINGS = ENCODINGS | {
    OUT_OF_FOLD: _make_holdout_setting(catenc.Folds()),
    "Folds by integer key": _make_holdout_setting(catenc.Folds(key="id"), "id"),
    "Folds by UUID key": _make_holdout_setting(catenc.Folds(key="uuid"), "uuid"),
    "Folds by two keys": _make_holdout_setting(catenc.Folds(key=["segment", "id"]), "segment", "id"),
    "Target with a fold column": _make_holdout_setting(catenc.Folds(column="fold"), "fold"),
    "Past": _make_holdout_setting(PAST, "time"),
    "One window": _make_holdout_setting(PAST, "time", window=[200_000]),
    "Two windows": _make_holdout_setting(PAST, "time", window=[1_000, 200_000]),
    "Half-life": _make_holdout_setting(PAST, "time", half_life=50_000),
    "Count with normalize": Setting("Count", {"normalize": True}, key_format="mixed case"),
    "Target with cut": Setting("Target", UNSMOOTHED | {"cut": 10}, slice(3, 5), "y", "float"),
    "Target of items": Setting("Target", UNSMOOTHED | {"separator": "|"}, slice(3, 4), "y", "items"),
    "Target of another column": Setting(
        "Target", UNSMOOTHED | {"target": "amount"}, target="y", extra_columns=("amount",)
    ),
    "Ordinal by frequency": Setting("Ordinal", {"order": "frequency"}),
    f"{CLASS_COUNT} classes": Setting(
        "Target", target="label", recipe_options={"classes": list(range(CLASS_COUNT))}
    ),
}
