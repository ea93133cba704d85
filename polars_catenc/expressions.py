"""The expression namespace `pl.col(...).catenc`, with a method for each encoding."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

import polars as pl

from polars_catenc import encodings
from polars_catenc._core.key_expressions import select_column
from polars_catenc._core.keys import Level
from polars_catenc._expressions.builder import build_encoding_expression
from polars_catenc._expressions.options import (
    CountOptions,
    EncodingOptions,
    SupervisedOptions,
    TimeWeightedSupervisedOptions,
    document_options,
)
from polars_catenc.encodings.base import Encoding


class Expressions:
    """The expression namespace `pl.col(...).catenc`, which has a method for each encoding.

    `catenc.col(...)` returns the same namespace in a form that type checkers can resolve.

    An expression fits its encoding on the rows that the query gives it, and then encodes those rows. It
    stores no mapping, so use a `Recipe` to encode two frames alike. A supervised method encodes each row
    under a holdout, which by default is five folds.

    Under `over` or `group_by`, or with the option `by`, each group of rows gets its own fit. A struct
    expression is one combined key: each combination of its fields is a level.

    Args:
        key: The expression to encode.

    Examples:
        >>> data = pl.DataFrame({"wood": ["oak", "oak", "oak"], "shop": [1, 1, 2]})
        >>> data.select(pl.col("wood").catenc.count().over("shop"))["wood"].to_list()
        [2, 2, 1]
        >>> data.select(pl.col("wood").catenc.count(by="shop"))["wood"].to_list()
        [2, 2, 1]
        >>> data.select(pairs=pl.struct("wood", "shop").catenc.ordinal())["pairs"].to_list()
        [0, 0, 1]
    """

    def __init__(self, key: pl.Expr) -> None:
        self._key = key

    def encode(
        self, method: type[Encoding], target: str | pl.Expr | None = None, /, **options: Any
    ) -> pl.Expr:
        """Encode the column with any encoding class. Each of the other methods calls this one.

        Args:
            method: The encoding class.
            target: The target of a supervised encoding, as a column name or an expression.
            **options: The options of the encoding class. They may also include `positive`, `classes`,
                `weight` and `holdout`, as in `Recipe`, and `by`, which fits each group of rows separately.

        Returns:
            An expression with the input column's name. If the encoding has several features, it is a struct.

        Raises:
            RecipeError: If an option is unknown or invalid.

        Examples:
            >>> data = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> data.select(catenc.col("wood").encode(catenc.Count))["wood"].to_list()
            [2, 2, 1]
        """
        return build_encoding_expression(self._key, method, target, options)

    @document_options(encodings.Impute)
    def impute(self, **options: Unpack[EncodingOptions]) -> pl.Expr:
        """Replace null with the most frequent level.

        This is the expression form of `Impute`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["oak", "oak", "elm", None]})
            >>> encoded = catenc.col("wood").impute()
            >>> data.select(encoded)["wood"].to_list()
            ['oak', 'oak', 'elm', 'oak']
        """
        return self.encode(encodings.Impute, **options)

    @document_options(encodings.RareLabel)
    def rare_label(self, other: str = "other", **options: Unpack[EncodingOptions]) -> pl.Expr:
        """Replace rare levels with one label.

        By default, a level is rare if it has under 5% of the rows. This is the expression form of
        `RareLabel`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> encoded = catenc.col("wood").rare_label(min_count=2)
            >>> data.select(encoded)["wood"].to_list()
            ['oak', 'oak', 'other']
        """
        return self.encode(encodings.RareLabel, other=other, **options)

    @document_options(encodings.Replace)
    def replace(
        self,
        values: Mapping[Any, str | float],
        default: str | float | None = None,
        **options: Unpack[EncodingOptions],
    ) -> pl.Expr:
        """Replace each level with a value from a mapping.

        A level that is not in `values` gets `default`. This is the expression form of `Replace`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> encoded = catenc.col("wood").replace({"oak": 1}, default=0)
            >>> data.select(encoded)["wood"].to_list()
            [1, 1, 0]
        """
        return self.encode(encodings.Replace, values=values, default=default, **options)

    @document_options(encodings.Flag)
    def flag(
        self,
        contains: str | None = None,
        among: Sequence[Level] | None = None,
        **options: Unpack[EncodingOptions],
    ) -> pl.Expr:
        """Flag the rows that contain a substring, or whose value is in a list.

        A matching row gets 1, and any other row gets 0. This is the expression form of `Flag`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> encoded = catenc.col("wood").flag(contains="el")
            >>> data.select(encoded)["wood"].to_list()
            [0, 0, 1]
        """
        return self.encode(encodings.Flag, contains=contains, among=among, **options)

    @document_options(encodings.Ordinal)
    def ordinal(
        self,
        order: Literal["level", "frequency"] = "level",
        start: int = 0,
        **options: Unpack[EncodingOptions],
    ) -> pl.Expr:
        """Number the levels with consecutive integers.

        The first level gets `start`. This is the expression form of `Ordinal`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> encoded = catenc.col("wood").ordinal()
            >>> data.select(encoded)["wood"].to_list()
            [1, 1, 0]
            >>> data.select(catenc.col("wood").ordinal(order="frequency", start=1))["wood"].to_list()
            [1, 1, 2]
        """
        return self.encode(encodings.Ordinal, order=order, start=start, **options)

    @document_options(encodings.OneHot)
    def one_hot(
        self,
        drop: Literal["first", "if_binary"] | None = None,
        reference: Level | None = None,
        other: bool = True,
        **options: Unpack[EncodingOptions],
    ) -> pl.Expr:
        """Create an indicator for each level.

        The result is a struct whose fields are 1 where the row has that level, and 0 elsewhere. The fields
        are fixed before any row is read, so the levels must come from `levels`, an Enum column or a list of
        edges in `cut`. This is the expression form of `OneHot`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> encoded = catenc.col("wood").one_hot(levels=["elm", "oak"])
            >>> data.select(encoded).unnest("wood").rows()
            [(0, 1), (0, 1), (1, 0)]
        """
        return self.encode(encodings.OneHot, drop=drop, reference=reference, other=other, **options)

    @document_options(encodings.MultiHot)
    def multi_hot(self, separator: str | None = None, **options: Unpack[EncodingOptions]) -> pl.Expr:
        """Create an indicator for each item of a list or of a delimited string.

        The result is a struct whose fields are 1 where the row contains that item, and 0 elsewhere. The
        fields are fixed before any row is read, so the levels must come from `levels` or from an Enum column.
        This is the expression form of `MultiHot`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["elm,oak", "oak"]})
            >>> encoded = catenc.col("wood").multi_hot(",", levels=["elm", "oak"])
            >>> data.select(encoded).unnest("wood").rows()
            [(1, 1), (0, 1)]
        """
        return self.encode(encodings.MultiHot, separator=separator, **options)

    @document_options(encodings.Thermometer)
    def thermometer(self, **options: Unpack[EncodingOptions]) -> pl.Expr:
        """Create cumulative indicators of ordered levels.

        The result is a struct with a field for each level after the first. A field is 1 where the row has
        that level or a later one. The fields are fixed before any row is read, so the levels must come from
        `levels`, an Enum column or a list of edges in `cut`. This is the expression form of `Thermometer`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["ash", "elm", "oak"]})
            >>> encoded = catenc.col("wood").thermometer(levels=["ash", "elm", "oak"])
            >>> data.select(encoded).unnest("wood").rows()
            [(0, 0), (1, 0), (1, 1)]
        """
        return self.encode(encodings.Thermometer, **options)

    @document_options(encodings.Binary)
    def binary(self, **options: Unpack[EncodingOptions]) -> pl.Expr:
        """Encode each level's number as binary digits.

        Levels are numbered from 1, and the result is a struct with a field for each digit. The fields are
        fixed before any row is read, so the levels must come from `levels`, an Enum column or a list of edges
        in `cut`. This is the expression form of `Binary`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["ash", "elm", "oak"]})
            >>> encoded = catenc.col("wood").binary(levels=["ash", "elm", "oak"])
            >>> data.select(encoded).unnest("wood").rows()
            [(0, 1), (1, 0), (1, 1)]
        """
        return self.encode(encodings.Binary, **options)

    @document_options(encodings.BaseN)
    def base_n(self, base: int, **options: Unpack[EncodingOptions]) -> pl.Expr:
        """Encode each level's number as digits in any base.

        Levels are numbered from 1, and the result is a struct with a field for each digit. The fields are
        fixed before any row is read, so the levels must come from `levels`, an Enum column or a list of edges
        in `cut`. This is the expression form of `BaseN`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["ash", "elm", "oak"]})
            >>> encoded = catenc.col("wood").base_n(3, levels=["ash", "elm", "oak"])
            >>> data.select(encoded).unnest("wood").rows()
            [(0, 1), (0, 2), (1, 0)]
        """
        return self.encode(encodings.BaseN, base=base, **options)

    @document_options(encodings.Gray)
    def gray(self, **options: Unpack[EncodingOptions]) -> pl.Expr:
        """Encode each level's number as a Gray code, so that adjacent levels differ in one bit.

        Levels are numbered from 1, and the result is a struct with a field for each bit. The fields are fixed
        before any row is read, so the levels must come from `levels`, an Enum column or a list of edges in
        `cut`. This is the expression form of `Gray`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["ash", "elm", "oak"]})
            >>> encoded = catenc.col("wood").gray(levels=["ash", "elm", "oak"])
            >>> data.select(encoded).unnest("wood").rows()
            [(0, 1), (1, 1), (1, 0)]
        """
        return self.encode(encodings.Gray, **options)

    @document_options(encodings.Hash)
    def hash(
        self,
        buckets: int = 8,
        output: Literal["one_hot", "index"] = "one_hot",
        **options: Unpack[EncodingOptions],
    ) -> pl.Expr:
        """Assign each value to a bucket by its hash.

        The bucket is the MD5 hash of the value's text, modulo `buckets`. This is the expression form of
        `Hash`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["oak", "elm", None]})
            >>> encoded = catenc.col("wood").hash(100, output="index")
            >>> data.select(encoded)["wood"].to_list()
            [92, 62, -1]
        """
        return self.encode(encodings.Hash, buckets=buckets, output=output, **options)

    @document_options(encodings.Count)
    def count(self, **options: Unpack[CountOptions]) -> pl.Expr:
        """Replace each level with the number of rows that have it.

        This is the expression form of `Count`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> encoded = catenc.col("wood").count()
            >>> data.select(encoded)["wood"].to_list()
            [2, 2, 1]
            >>> recent = catenc.col("wood").count(window=[1, 7], holdout=catenc.Past("day"))
            >>> data.with_columns(day=pl.Series([1, 3, 4])).select(recent).unnest("wood").row(1, named=True)
            {'wood_count_1': 0, 'wood_count_7': 1}
        """
        return self.encode(encodings.Count, **options)

    @document_options(encodings.Frequency)
    def frequency(self, percent: bool = False, **options: Unpack[CountOptions]) -> pl.Expr:
        """Replace each level with the fraction of rows that have it.

        This is the expression form of `Frequency`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> encoded = catenc.col("wood").frequency()
            >>> data.select(encoded.round(3))["wood"].to_list()
            [0.667, 0.667, 0.333]
        """
        return self.encode(encodings.Frequency, percent=percent, **options)

    @document_options(encodings.Sum)
    def sum(self, intercept: bool = False, **options: Unpack[EncodingOptions]) -> pl.Expr:
        """Create contrasts that compare each level with the mean of all levels.

        The fields are fixed before any row is read, so the levels must come from `levels`, an Enum column or
        a list of edges in `cut`. This is the expression form of `Sum`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["ash", "elm", "oak"]})
            >>> encoded = catenc.col("wood").sum(levels=["ash", "elm", "oak"])
            >>> data.select(encoded).unnest("wood").rows()
            [(1.0, 0.0), (0.0, 1.0), (-1.0, -1.0)]
        """
        return self.encode(encodings.Sum, intercept=intercept, **options)

    @document_options(encodings.Helmert)
    def helmert(self, intercept: bool = False, **options: Unpack[EncodingOptions]) -> pl.Expr:
        """Create contrasts that compare each level with the mean of the preceding levels.

        The fields are fixed before any row is read, so the levels must come from `levels`, an Enum column or
        a list of edges in `cut`. This is the expression form of `Helmert`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["ash", "elm", "oak"]})
            >>> encoded = catenc.col("wood").helmert(levels=["ash", "elm", "oak"])
            >>> data.select(encoded).unnest("wood").rows()
            [(-1.0, -1.0), (1.0, -1.0), (0.0, 2.0)]
        """
        return self.encode(encodings.Helmert, intercept=intercept, **options)

    @document_options(encodings.BackwardDifference)
    def backward_difference(self, intercept: bool = False, **options: Unpack[EncodingOptions]) -> pl.Expr:
        """Create contrasts that compare each level with the previous level.

        The fields are fixed before any row is read, so the levels must come from `levels`, an Enum column or
        a list of edges in `cut`. This is the expression form of `BackwardDifference`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
            >>> encoded = catenc.col("wood").backward_difference(levels=["elm", "oak"])
            >>> data.select(encoded).unnest("wood").rows()
            [(0.5,), (0.5,), (-0.5,)]
        """
        return self.encode(encodings.BackwardDifference, intercept=intercept, **options)

    @document_options(encodings.Polynomial)
    def polynomial(
        self, degree: int | None = None, intercept: bool = False, **options: Unpack[EncodingOptions]
    ) -> pl.Expr:
        """Create contrasts for linear, quadratic and higher trends across ordered levels.

        The contrasts are orthonormal polynomials of the level index. The fields are fixed before any row is
        read, so the levels must come from `levels`, an Enum column or a list of edges in `cut`. This is the
        expression form of `Polynomial`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["ash", "elm", "oak"]})
            >>> encoded = catenc.col("wood").polynomial(1, levels=["ash", "elm", "oak"])
            >>> data.select(encoded.struct[0].round(3)).to_series().to_list()
            [-0.707, 0.0, 0.707]
        """
        return self.encode(encodings.Polynomial, degree=degree, intercept=intercept, **options)

    @document_options(encodings.Similarity)
    def similarity(self, prototypes: int = 10, **options: Unpack[EncodingOptions]) -> pl.Expr:
        """Measure how similar each string is to the most frequent levels.

        Each field of the result is the Jaccard similarity of the string's trigrams to those of one level. The
        fields are fixed before any row is read, so the levels must come from `levels`, an Enum column or a
        list of edges in `cut`. This is the expression form of `Similarity`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["maple", "maples"]})
            >>> encoded = catenc.col("wood").similarity(levels=["maple"])
            >>> data.select(encoded).unnest("wood").rows()
            [(1.0,), (0.75,)]
        """
        return self.encode(encodings.Similarity, prototypes=prototypes, **options)

    @document_options(encodings.Target)
    def target(
        self,
        target: str | pl.Expr,
        smoothing: float = 5,
        parent: str | None = None,
        separator: str | None = None,
        **options: Unpack[TimeWeightedSupervisedOptions],
    ) -> pl.Expr:
        """Replace each level with its mean target, smoothed towards the global mean.

        The value is `(sum + smoothing * global_mean) / (count + smoothing)`. With `separator`, or on a list
        column, the result is a struct with the mean, minimum and maximum of the items' values. This is the
        expression form of `Target`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["elm", "oak"] * 4, "price": [1, 5, 3, 7] * 2})
            >>> data = data.with_columns(fold=pl.int_range(8) // 4)
            >>> encoded = catenc.col("wood").target("price", smoothing=2, holdout=catenc.Folds(column="fold"))
            >>> data.select(encoded)["wood"].head(2).to_list()
            [3.0, 5.0]
        """
        return self.encode(
            encodings.Target, target, smoothing=smoothing, parent=parent, separator=separator, **options
        )

    @document_options(encodings.MEstimate)
    def m_estimate(
        self, target: str | pl.Expr, m: float = 1, **options: Unpack[TimeWeightedSupervisedOptions]
    ) -> pl.Expr:
        """Replace each level with the m-estimate of its mean target.

        The value is `(sum + m * global_mean) / (count + m)`. This is the expression form of `MEstimate`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["elm", "oak"] * 4, "price": [1, 5, 3, 7] * 2})
            >>> data = data.with_columns(fold=pl.int_range(8) // 4)
            >>> encoded = catenc.col("wood").m_estimate("price", m=2, holdout=catenc.Folds(column="fold"))
            >>> data.select(encoded)["wood"].head(2).to_list()
            [3.0, 5.0]
        """
        return self.encode(encodings.MEstimate, target, m=m, **options)

    @document_options(encodings.JamesStein)
    def james_stein(self, target: str | pl.Expr, **options: Unpack[SupervisedOptions]) -> pl.Expr:
        """Replace each level with its mean target, with smoothing estimated from the data.

        An analysis of variance sets the amount of smoothing. This is the expression form of `JamesStein`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["elm", "oak"] * 4, "price": [1, 5, 3, 7] * 2})
            >>> data = data.with_columns(fold=pl.int_range(8) // 4)
            >>> encoded = catenc.col("wood").james_stein("price", holdout=catenc.Folds(column="fold"))
            >>> data.select(encoded.round(3))["wood"].head(2).to_list()
            [2.25, 5.75]
        """
        return self.encode(encodings.JamesStein, target, **options)

    @document_options(encodings.LeaveOneOut)
    def leave_one_out(
        self, target: str | pl.Expr, smoothing: float = 0, **options: Unpack[SupervisedOptions]
    ) -> pl.Expr:
        """Encode each row as the mean target of the other rows of its level.

        This is the expression form of `LeaveOneOut`.

        Warns:
            LeakageWarning: Always, since a tree model can recover the target from the feature.

        Examples:
            >>> import warnings
            >>> data = pl.DataFrame({"wood": ["elm", "elm", "oak", "oak"], "price": [1, 3, 5, 7]})
            >>> with warnings.catch_warnings(action="ignore", category=catenc.LeakageWarning):
            ...     encoded = catenc.col("wood").leave_one_out("price")
            >>> data.select(encoded)["wood"].to_list()
            [3.0, 1.0, 7.0, 5.0]
        """
        return self.encode(encodings.LeaveOneOut, target, smoothing=smoothing, **options)

    @document_options(encodings.CatBoost)
    def catboost(
        self,
        target: str | pl.Expr,
        smoothing: float = 1,
        key: str | None = None,
        seed: int = 0,
        **options: Unpack[SupervisedOptions],
    ) -> pl.Expr:
        """Encode each row as the smoothed mean target of the earlier rows of its level.

        The rows are ordered by a deterministic shuffle. This is the expression form of `CatBoost`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["elm", "elm", "oak", "oak"], "price": [2, 2, 6, 6]})
            >>> sorted(data.select(catenc.col("wood").catboost("price"))["wood"])
            [3.0, 4.0, 4.0, 5.0]
        """
        return self.encode(encodings.CatBoost, target, smoothing=smoothing, key=key, seed=seed, **options)

    @document_options(encodings.TargetRank)
    def target_rank(
        self, target: str | pl.Expr, smoothing: float = 5, **options: Unpack[SupervisedOptions]
    ) -> pl.Expr:
        """Rank the levels by their smoothed mean target.

        The level with the lowest mean gets 0. This is the expression form of `TargetRank`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["elm", "oak"] * 4, "price": [1, 5, 3, 7] * 2})
            >>> data = data.with_columns(fold=pl.int_range(8) // 4)
            >>> encoded = catenc.col("wood").target_rank("price", holdout=catenc.Folds(column="fold"))
            >>> data.select(encoded)["wood"].head(2).to_list()
            [0, 1]
        """
        return self.encode(encodings.TargetRank, target, smoothing=smoothing, **options)

    @document_options(encodings.TargetBins)
    def target_bins(
        self, target: str | pl.Expr, bins: int = 8, smoothing: float = 5, **options: Unpack[SupervisedOptions]
    ) -> pl.Expr:
        """Group the levels into bins by their smoothed mean target.

        The bin with the lowest means gets 0. This is the expression form of `TargetBins`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["elm", "oak"] * 4, "price": [1, 5, 3, 7] * 2})
            >>> data = data.with_columns(fold=pl.int_range(8) // 4)
            >>> encoded = catenc.col("wood").target_bins("price", 2, holdout=catenc.Folds(column="fold"))
            >>> data.select(encoded)["wood"].head(2).to_list()
            [0, 1]
        """
        return self.encode(encodings.TargetBins, target, bins=bins, smoothing=smoothing, **options)

    @document_options(encodings.ProbabilityRatio)
    def probability_ratio(
        self, target: str | pl.Expr, smoothing: float = 5, **options: Unpack[TimeWeightedSupervisedOptions]
    ) -> pl.Expr:
        """Replace each level with the odds of a binary target.

        The value is `p / (1 - p)`, where `p` is the level's smoothed mean target. This is the expression form
        of `ProbabilityRatio`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["elm", "oak"] * 4, "sold": [0, 1] * 4})
            >>> data = data.with_columns(fold=pl.int_range(8) // 4)
            >>> encoded = catenc.col("wood").probability_ratio("sold", 2, holdout=catenc.Folds(column="fold"))
            >>> data.select(encoded.round(3))["wood"].head(2).to_list()
            [0.333, 3.0]
        """
        return self.encode(encodings.ProbabilityRatio, target, smoothing=smoothing, **options)

    @document_options(encodings.LogOdds)
    def log_odds(
        self, target: str | pl.Expr, smoothing: float = 5, **options: Unpack[TimeWeightedSupervisedOptions]
    ) -> pl.Expr:
        """Replace each level with the log-odds of a binary target.

        The value is `ln(p / (1 - p))`, where `p` is the level's smoothed mean target. This is the expression
        form of `LogOdds`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["elm", "oak"] * 4, "sold": [0, 1] * 4})
            >>> data = data.with_columns(fold=pl.int_range(8) // 4)
            >>> encoded = catenc.col("wood").log_odds("sold", 2, holdout=catenc.Folds(column="fold"))
            >>> data.select(encoded.round(3))["wood"].head(2).to_list()
            [-1.099, 1.099]
        """
        return self.encode(encodings.LogOdds, target, smoothing=smoothing, **options)

    @document_options(encodings.WOE)
    def woe(
        self, target: str | pl.Expr, smoothing: float = 5, **options: Unpack[TimeWeightedSupervisedOptions]
    ) -> pl.Expr:
        """Replace each level with its weight of evidence for a binary target.

        The value is `logit(p) - logit(global_mean)`, where `p` is the level's smoothed mean target. This is
        the expression form of `WOE`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["elm", "oak"] * 4, "sold": [0, 1] * 4})
            >>> data = data.with_columns(fold=pl.int_range(8) // 4)
            >>> encoded = catenc.col("wood").woe("sold", smoothing=2, holdout=catenc.Folds(column="fold"))
            >>> data.select(encoded.round(3))["wood"].head(2).to_list()
            [-1.099, 1.099]
        """
        return self.encode(encodings.WOE, target, smoothing=smoothing, **options)

    @document_options(encodings.Quantile)
    def quantile(
        self,
        target: str | pl.Expr,
        quantiles: Sequence[float] = (0.5,),
        smoothing: float = 5,
        **options: Unpack[SupervisedOptions],
    ) -> pl.Expr:
        """Replace each level with quantiles of its targets, smoothed towards the global quantiles.

        This is the expression form of `Quantile`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["elm", "oak"] * 4, "price": [1, 5, 3, 7] * 2})
            >>> data = data.with_columns(fold=pl.int_range(8) // 4)
            >>> encoded = catenc.col("wood").quantile("price", [1], 0, holdout=catenc.Folds(column="fold"))
            >>> data.select(encoded)["wood"].head(2).to_list()
            [3.0, 7.0]
        """
        return self.encode(encodings.Quantile, target, quantiles=quantiles, smoothing=smoothing, **options)

    @document_options(encodings.GLMM)
    def glmm(self, target: str | pl.Expr, **options: Unpack[SupervisedOptions]) -> pl.Expr:
        """Replace each level with its random intercept in a mixed model of the target.

        This is the expression form of `GLMM`.

        Examples:
            >>> data = pl.DataFrame({"wood": ["elm", "oak"] * 4, "price": [1, 5, 3, 7] * 2})
            >>> data = data.with_columns(fold=pl.int_range(8) // 4)
            >>> encoded = catenc.col("wood").glmm("price", holdout=catenc.Folds(column="fold"))
            >>> data.select(encoded.round(3))["wood"].head(2).to_list()
            [-1.75, 1.75]
        """
        return self.encode(encodings.GLMM, target, **options)


def col(name: str | pl.Expr) -> Expressions:
    """Return `pl.col(name).catenc` in a form that type checkers and editors can resolve.

    Args:
        name: A column name or an expression.

    Returns:
        The namespace, which has a method for each encoding.

    Examples:
        >>> data = pl.DataFrame({"wood": ["oak", "oak", "elm"]})
        >>> data.select(catenc.col("wood").count())["wood"].to_list()
        [2, 2, 1]
    """
    return Expressions(select_column(name) if isinstance(name, str) else name)
