"""Hand-written Polars, in each form that a user would consider. It does not validate its input."""

import numpy as np
import polars as pl

import polars_catenc as catenc
from tests.benchmarks.speed.adapter import BASELINE_GROUP, POLARS_GROUP, Adapter
from tests.benchmarks.speed.agreement import CLOSE, COLUMN_ORDER, EQUAL
from tests.benchmarks.speed.settings import OUT_OF_FOLD, SETTINGS
from tests.reference.holdouts import hash_position

FOLD_SETTINGS = tuple(name for name, setting in SETTINGS.items() if isinstance(setting.holdout, catenc.Folds))
AGGREGATE_SETTINGS = (
    "Target",
    "Count",
    "Count with normalize",
    "Target with cut",
    "Target of another column",
)


def compute_smoothed_mean(target_sum, row_count, prior, smoothing):
    return (target_sum + smoothing * prior) / (row_count + smoothing)


class HandWritten(Adapter):
    """The fold handling that Polars and DuckDB share."""

    @classmethod
    def get_agreement(cls, case):
        # A user would hash a fold key with the engine's own function, which gives other folds than MD5.
        if getattr(case.setting.holdout, "key", None):
            return CLOSE
        return COLUMN_ORDER if case.setting_name == "OneHot" else EQUAL

    @property
    def has_folds(self):
        return self.case.setting_name in FOLD_SETTINGS

    @property
    def fold_keys(self):
        return self.setting.extra_columns if self.has_folds and self.setting.holdout.key else ()

    def convert_input(self, frame):
        """Folds by position are an untimed input column, so that the results must be equal."""
        if self.case.setting_name == OUT_OF_FOLD:
            return frame.with_columns(fold=(hash_position(np.arange(frame.height), 0) % 5).astype(np.int8))
        return frame


class PolarsAdapter(HandWritten):
    group = POLARS_GROUP
    package = "polars"

    @property
    def y(self):
        return pl.col(self.setting.options.get("target", "y"))

    def derive_columns(self, rows):
        """Normalizes or bins the keys, and hashes the fold key."""
        keys, options = pl.col(self.keys), self.setting.options
        if options.get("normalize"):
            lower_case = keys.str.normalize("NFC").str.to_lowercase()
            return rows.with_columns(lower_case.str.replace_all(r"\s+", " ").str.strip_chars())
        if bin_count := options.get("cut"):
            fractions = [index / bin_count for index in range(1, bin_count)]
            edges = rows.select(keys.quantile(fractions, "equiprobable")).lazy().collect()
            return rows.with_columns(
                pl.lit(edges[key][0]).search_sorted(pl.col(key), "left").alias(key) for key in self.keys
            )
        if self.fold_keys:
            return rows.with_columns(fold=(pl.struct(self.fold_keys).hash() % 5).cast(pl.Int8))
        return rows


class PolarsWindows(PolarsAdapter):
    name = "windows"
    encoders = (*AGGREGATE_SETTINGS, *FOLD_SETTINGS)
    engine = "in-memory"

    def build_feature(self, key, by):
        if not self.has_folds:
            return (self.y.mean() if self.target else pl.len()).over(*by, key)

        def sum_other_folds(aggregate, *partition):
            total = aggregate.over(partition) if partition else aggregate
            return total - aggregate.over(*partition, "fold")

        prior = sum_other_folds(self.y.sum(), *by) / sum_other_folds(pl.len(), *by)
        sums = (sum_other_folds(aggregate, *by, key) for aggregate in (self.y.sum(), pl.len()))
        return compute_smoothed_mean(*sums, prior, self.setting.smoothing)

    def fit_transform(self, rows):
        features = (self.build_feature(key, self.case.by).alias(key) for key in self.keys)
        return self.derive_columns(rows).lazy().select(features).collect(engine=self.engine)


class PolarsStreamedWindows(PolarsWindows):
    name = "streamed windows"
    engine = "streaming"


class PolarsNestedWindows(PolarsWindows):
    name = "nested windows"

    def build_feature(self, key, by):
        return super().build_feature(key, ()).over(by)


class PolarsStreamedNestedWindows(PolarsNestedWindows):
    name = "streamed nested windows"
    engine = "streaming"


class EmptyCallback(PolarsWindows):
    """The cost of Polars calling Python once for each group."""

    name = "empty callback"
    group = BASELINE_GROUP

    @classmethod
    def get_agreement(cls, case):
        return None

    def build_feature(self, key, by):
        columns = [key, *filter(None, [self.target])]
        return pl.map_batches(columns, lambda series: series[0], return_dtype=pl.String).over(by)


class PolarsJoins(PolarsAdapter):
    name = "joins"
    encoders = (*AGGREGATE_SETTINGS, *FOLD_SETTINGS, "Ordinal", "Ordinal by frequency")

    def convert_batch(self, frame):
        return frame.select(self.keys).lazy()

    def list_join_columns(self, key):
        return [*self.case.by, key, *(["fold"] if self.has_folds else [])]

    def build_mapping(self, rows, key):
        groups = rows.group_by(self.list_join_columns(key))
        if self.setting.method == "Ordinal":
            levels = rows.select(key).unique().sort(key, nulls_last=True)
            if self.setting.options:
                levels = groups.len().sort("len", key, descending=[True, False]).select(key)
            return levels.with_row_index("value")
        if not self.has_folds:
            return groups.agg(value=self.y.mean() if self.target else pl.len())
        by, sums = self.case.by, pl.col("s", "n")
        totals = sums.sum().over(by) if by else sums.sum()
        cells = groups.agg(s=self.y.sum(), n=pl.len()).with_columns(
            (totals - sums.sum().over(*by, "fold")).name.prefix("total_"),
            sums.sum().over(*by, key) - sums,
        )
        prior = pl.col("total_s") / pl.col("total_n")
        value = compute_smoothed_mean(pl.col("s"), pl.col("n"), prior, self.setting.smoothing)
        return cells.select(*self.list_join_columns(key), value=value)

    def fit(self, rows):
        return pl.collect_all(self.build_mapping(rows.lazy(), key) for key in self.keys)

    def transform(self, fitted, rows):
        query, keys = rows.lazy(), self.keys
        if self.case.is_filtered:
            query, keys, fitted = query.filter(pl.col("id") < self.filter_limit), keys[-1:], fitted[-1:]
        for key, mapping in zip(keys, fitted, strict=True):
            query = query.join(
                mapping.lazy().rename({"value": f"{key}_value"}),
                on=self.list_join_columns(key),
                how="left",
                nulls_equal=True,
                maintain_order="left",
            )
        return query.select(f"{key}_value" for key in keys).collect()

    def fit_transform(self, rows):
        return super().fit_transform(self.derive_columns(rows))


class PolarsGroupBy(PolarsJoins):
    """The name of the same code in a case that times only the fit."""

    name = "group_by"


class PolarsReplace(PolarsJoins):
    name = "replace_strict"
    encoders = ("Target",)

    def transform(self, fitted, rows):
        return rows.select(
            pl.col(key).replace_strict(mapping[key], mapping["value"], default=None)
            for key, mapping in zip(self.keys, fitted, strict=True)
        ).collect(engine="in-memory")  # three times as fast as the streaming engine


class PolarsEnum(PolarsAdapter):
    name = "Enum cast"
    encoders = ("Ordinal", "OneHot")

    @classmethod
    def supports_case(cls, case):
        return super().supports_case(case) and case.key_format is None

    def fit(self, rows):
        levels = pl.collect_all(
            rows.lazy().select(pl.col(key).unique().drop_nulls().sort()) for key in self.keys
        )
        return {frame.columns[0]: pl.Enum(frame.to_series()) for frame in levels}

    def transform(self, fitted, rows):
        codes = rows.lazy().select(
            pl.col(key).cast(dtype).to_physical().fill_null(len(dtype.categories))
            for key, dtype in fitted.items()
        )
        if self.setting.method == "OneHot":
            codes = codes.select(
                (pl.col(key) == code).cast(pl.Int8).alias(f"{key}_{code}")
                for key, dtype in fitted.items()
                for code in range(len(dtype.categories) + rows[key].has_nulls())
            )
        return codes.collect()


class PolarsRank(PolarsAdapter):
    name = "rank"
    encoders = ("Ordinal",)

    def fit_transform(self, rows):
        return rows.select(pl.all().rank("dense") - 1)


class PolarsDummies(PolarsAdapter):
    name = "to_dummies"
    encoders = ("OneHot",)

    def fit_transform(self, rows):
        return rows.to_dummies()


class PolarsItems(PolarsAdapter):
    name = "explode"
    encoders = ("Target of items",)

    def fit_transform(self, rows):
        (key,) = self.keys
        items = rows.lazy().with_row_index().with_columns(pl.col(key).str.split("|").list.unique())
        items = items.explode(key).select("index", value=self.y.mean().over(key))
        value = pl.col("value")
        features = items.group_by(pl.col("index").set_sorted(), maintain_order=True)
        return features.agg(mean=value.mean(), min=value.min(), max=value.max()).drop("index").collect()
