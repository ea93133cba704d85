"""The peers that work on Polars frames or in DuckDB."""

from importlib import import_module
from typing import ClassVar

import polars as pl

from tests.benchmarks.speed.adapter import Adapter, create_duckdb_table
from tests.benchmarks.speed.agreement import CLOSE, COLUMN_ORDER, CONSTANT_PER_LEVEL, CORRELATED, RELABELLED
from tests.benchmarks.speed.settings import FLAG_SUBSTRING, RARE_FRACTION

# Smoothing is a sigmoid of the level's row count. One this steep gives the unsmoothed mean at the same cost.
PLAIN_MEAN = {"min_samples_leaf": 0, "smoothing": 0.01}


def _encode_rank_hot(steps, rows, keys):
    return [
        column for key in keys for column in steps.rank_hot_encode(key, rows[key].unique().sort().to_list())
    ]


class PolarsDs(Adapter):
    """Its fitting functions, called directly: a Blueprint adds only collects around them."""

    name = "polars-ds"
    package = "polars_ds.pipeline.transforms"
    encoders: ClassVar = {
        "Target": lambda steps, rows, keys: steps.target_encode(rows, keys, target="y", **PLAIN_MEAN),
        "Ordinal": lambda steps, rows, keys: steps.ordinal_encode(rows, keys),
        "OneHot": lambda steps, rows, keys: steps.one_hot_encode(rows, keys),
        "WOE": lambda steps, rows, keys: steps.woe_encode(rows, keys, target="y"),
        "Impute": lambda steps, rows, keys: steps.impute(rows, keys, "mode"),
        "Thermometer": _encode_rank_hot,
    }
    differences: ClassVar = {"WOE": CLOSE, "Ordinal": RELABELLED, "OneHot": COLUMN_ORDER}

    def convert_input(self, frame):
        return frame.cast({self.target: pl.Float64}) if self.target else frame

    def fit(self, rows):
        return self.encoders[self.case.setting_name](self.library, rows, self.keys)

    def transform(self, fitted, rows):
        # Its replace_strict lookups are faster in this engine than streamed.
        return rows.lazy().select(fitted).collect(engine="in-memory")


class Gators(Adapter):
    name = "gators"
    package = "gators"
    encoders: ClassVar = {
        "Target": lambda g, keys: g.encoders.TargetEncoder(subset=keys),
        "Ordinal": lambda g, keys: g.encoders.OrdinalEncoder(subset=keys),
        "Count": lambda g, keys: g.encoders.CountEncoder(subset=keys),
        "OneHot": lambda g, keys: g.encoders.OneHotEncoder(subset=keys),
        "Binary": lambda g, keys: g.encoders.BinaryEncoder(subset=keys),
        "Hash index": lambda g, keys: g.encoders.HashEncoder(subset=keys, n_features=8),
        "WOE": lambda g, keys: g.encoders.WOEEncoder(subset=keys),
        "LeaveOneOut": lambda g, keys: g.encoders.LeaveOneOutEncoder(subset=keys),
        "CatBoost": lambda g, keys: g.encoders.CatBoostEncoder(subset=keys),
        "RareLabel": lambda g, keys: g.encoders.RareCategoryEncoder(
            subset=keys, min_count=RARE_FRACTION, default="other"
        ),
        "Impute": lambda g, keys: g.imputers.StringImputer(subset=keys, strategy="most_frequent"),
        "Flag": lambda g, keys: g.feature_generation_str.Contains(
            contains_dict={k: [FLAG_SUBSTRING] for k in keys}
        ),
    }
    differences: ClassVar = {
        "Ordinal": RELABELLED,
        "Binary": RELABELLED,
        "OneHot": COLUMN_ORDER,
        "Hash index": CONSTANT_PER_LEVEL,
        "WOE": CLOSE,
        # These two give every row of a level one value, where ours differ from row to row.
        "LeaveOneOut": CLOSE,
        "CatBoost": CORRELATED,
    }

    def convert_input(self, frame):
        for part in ("encoders", "imputers", "feature_generation_str"):
            import_module(f"gators.{part}")
        return frame.select(self.keys), frame[self.target] if self.target else None

    def fit(self, rows):
        return self.encoders[self.case.setting_name](self.library, self.keys).fit(*rows)

    def transform(self, fitted, rows):
        return fitted.transform(rows[0])

    def extract_features(self, result):
        return result.drop(self.keys) if self.case.setting_name == "Flag" else result


class IbisMl(Adapter):
    """On a table inside DuckDB, without restoring the row order."""

    name = "ibis-ml"
    package = "ibis_ml"
    encoders: ClassVar = {
        "Target": lambda ml, keys: ml.TargetEncode(keys),
        "MEstimate": lambda ml, keys: ml.TargetEncode(keys, smooth=1.0),
        "Ordinal": lambda ml, keys: ml.OrdinalEncode(keys),
        "Count": lambda ml, keys: ml.CountEncode(keys),
        "OneHot": lambda ml, keys: ml.OneHotEncode(keys),
        "Impute": lambda ml, keys: ml.ImputeMode(keys),
    }
    differences: ClassVar = {"Ordinal": RELABELLED, "OneHot": COLUMN_ORDER}

    def convert_input(self, frame):
        ibis = import_module("ibis")
        # OrdinalEncode names its lookup tables, an argument that Ibis has since dropped.
        ibis.memtable = lambda rows, name=None, **options: ibis.expr.api.memtable(rows, **options)
        self.backend = ibis.duckdb.connect()
        return self.backend.table(create_duckdb_table(self.backend.con, frame))

    def convert_batch(self, frame):
        return self.backend.table(create_duckdb_table(self.backend.con, frame, "batch"))

    def fit(self, rows):
        step = self.encoders[self.case.setting_name](self.library, self.keys)
        return self.library.Recipe(step).fit(rows, self.target)

    def transform(self, fitted, rows):
        return fitted.to_pyarrow(rows.drop(self.target) if self.target else rows)
