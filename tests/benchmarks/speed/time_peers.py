"""Hand-written Polars for `Past`. Unlike polars-catenc, it relies on every row having a distinct time."""

import numpy as np
import polars as pl

from tests.benchmarks.speed.polars_peers import PolarsAdapter, PolarsJoins, compute_smoothed_mean
from tests.benchmarks.speed.settings import DEFAULT_SMOOTHING

Y, PRIOR = pl.col("y"), pl.col("prior")


def _smooth_mean(target_sum, row_count, prior):
    return compute_smoothed_mean(target_sum, row_count, prior, DEFAULT_SMOOTHING)


class PolarsCumulativeSums(PolarsAdapter):
    """One window expression for each key. Rows out of time order are sorted once for all keys."""

    name = "cum_sum"
    encoders = ("Past",)

    def build_mean(self, prior):
        return _smooth_mean(Y.cum_sum() - Y, pl.int_range(pl.len()), prior)

    def select_features(self, rows):
        return rows.select(self.build_mean(PRIOR).over(key).alias(key) for key in self.keys)

    def fit_transform(self, rows):
        order = None if rows["time"].is_sorted() else rows["time"].arg_sort()
        rows = (rows if order is None else rows[order]).lazy().set_sorted("time").cast({"y": pl.Float64})
        prior = (Y.cum_sum() - Y) / pl.int_range(pl.len())
        features = self.select_features(rows.with_columns(prior=prior.fill_nan(None))).collect()
        if order is None:
            return features
        inverse_order = np.empty(len(order), np.uint32)
        inverse_order[order.to_numpy()] = np.arange(len(order))
        return features[inverse_order]


class PolarsRollingSums(PolarsCumulativeSums):
    name = "rolling_sum_by"
    encoders = ("Two windows",)

    def select_features(self, rows):
        def build_mean(window, prior):
            sums = (
                pl.col(name).rolling_sum_by("time", f"{window}i", closed="left").fill_null(0)
                for name in ("y", "one")
            )
            return _smooth_mean(*sums, prior)

        windows = self.setting.options["window"]
        rows = rows.with_columns(one=1.0).with_columns(
            build_mean(window, PRIOR).alias(f"prior_{window}") for window in windows
        )
        return rows.select(
            build_mean(window, pl.col(f"prior_{window}")).over(key).alias(f"{key}_{window}")
            for key in self.keys
            for window in windows
        )


class PolarsDecayedSums(PolarsCumulativeSums):
    """Cumulative sums of growing weights. They overflow after 1,024 half-lives, which no case reaches."""

    encoders = ("Half-life",)

    def build_mean(self, prior):
        weight = pl.col("weight")
        sums = (value.cum_sum().shift(fill_value=0) / weight for value in (Y * weight, weight))
        return _smooth_mean(*sums, prior)

    def select_features(self, rows):
        rows = rows.with_columns(weight=2 ** (pl.col("time") / self.setting.options["half_life"]))
        return super().select_features(rows.with_columns(prior=self.build_mean(PRIOR)))


class PolarsAsofJoins(PolarsAdapter):
    """Point-in-time features of new rows. Both the rows and the history must be in time order."""

    name = "join_asof"

    def fit(self, rows):
        return rows.lazy()

    def transform(self, fitted, rows):
        def join_sums(query, key=None):
            sums = [Y.cum_sum().alias(f"s_{key}"), Y.cum_count().alias(f"n_{key}")]
            history = (
                fitted.select("time", key, *(value.over(key) for value in sums))
                if key
                else fitted.select("time", *sums)
            )
            return query.join_asof(
                history, on="time", by=key, allow_exact_matches=False, check_sortedness=False
            )

        query = join_sums(rows.lazy()).with_columns(prior=pl.col("s_None") / pl.col("n_None"))
        for key in self.keys:
            query = join_sums(query, key)
        return query.select(
            _smooth_mean(pl.col(f"s_{key}").fill_null(0), pl.col(f"n_{key}").fill_null(0), PRIOR).alias(key)
            for key in self.keys
        ).collect(engine="in-memory")


class PolarsConcatenatedHistory(PolarsAsofJoins):
    name = "cum_sum"

    def transform(self, fitted, rows):
        # A new row sorts before a history row of the same time, and so does not count it.
        merged = pl.concat([rows.lazy().drop("y"), fitted], how="diagonal").sort("time", maintain_order=True)
        target_sum, row_count = Y.fill_null(0).cum_sum(), Y.cum_count()
        merged = merged.with_columns(prior=(target_sum / row_count).fill_nan(None))
        features = merged.with_columns(
            _smooth_mean(target_sum, row_count, PRIOR).over(key).alias(key) for key in self.keys
        )
        return features.filter(Y.is_null()).select(self.keys).collect(engine="in-memory")


class PolarsSnapshot(PolarsJoins):
    name = "group_by"
    encoders = ("One window",)

    def fit(self, rows):
        (window,) = self.setting.options["window"]
        recent = rows.filter(pl.col("time") >= rows.height - window)
        self.prior = _smooth_mean(recent["y"].sum(), recent.height, rows["y"].mean())
        value = _smooth_mean(Y.sum(), pl.len(), self.prior)
        return pl.collect_all(recent.lazy().group_by(key).agg(value=value) for key in self.keys)

    def transform(self, fitted, rows):
        return super().transform(fitted, rows).fill_null(self.prior)
