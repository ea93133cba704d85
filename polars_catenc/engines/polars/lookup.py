"""Features as Polars expressions: key to value code, value code to values, and values to features."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from polars_catenc._core.key_expressions import (
    ItemsExpr,
    KeyExpr,
    attach_row_check,
    build_row_check,
    canonicalize_items,
    format_levels,
    select_column,
)
from polars_catenc._core.keys import Key, KeyType
from polars_catenc._core.levels import RAISE_ERROR, describe_missing_value, describe_unseen_value
from polars_catenc._core.naming import make_unique_name
from polars_catenc._core.statistics import FIRST_VALUE_CODE, NULL_CODE, UNSEEN_CODE
from polars_catenc._model.fitted_encoding import Feature, FittedEncoding
from polars_catenc.encodings.base import Rule
from polars_catenc.engines.polars.items import attach_item_checks, look_up_items, reduce_item_values
from polars_catenc.engines.polars.key_lookup import (
    build_gather,
    build_key_lookup,
    build_key_part,
    build_typed_lookup,
    decode_long_enum,
)

type BuildFromDtype = Callable[[pl.Expr, pl.DataType], pl.Expr]

# The stages of shared subexpressions. Each reads only source columns and earlier stages.
CODE_STAGE, CHECK_STAGE, VALUE_STAGE = range(3)


@dataclass(frozen=True)
class FoldTables:
    """Out-of-fold values for streamed training rows, indexed by fold_id × code count + value_code."""

    fold_code: pl.Expr  # FIRST_VALUE_CODE + fold_id
    tables: Mapping[FittedEncoding, Mapping[str, pl.Series]]


class FeatureExpressionBuilder:
    """Builds feature expressions, and each common subexpression only once.

    Args:
        schema: The dtypes of the source columns, or None if they are unknown until the query is planned.
        share_expression: Given a common subexpression and its stage, returns an expression for its result.
        fold_tables: Out-of-fold values, which replace the fit's own lookup tables.
        read_column: Returns the expression of a source column, given its name.
    """

    def __init__(
        self,
        schema: Mapping[str, pl.DataType] | None,
        share_expression: Callable[[pl.Expr, int], pl.Expr] = lambda expression, _: expression,
        fold_tables: FoldTables | None = None,
        read_column: Callable[[str], pl.Expr] = select_column,
    ) -> None:
        self.schema, self.read_column = schema, read_column
        self.share_expression, self.fold_tables = share_expression, fold_tables
        self.cache: dict[object, pl.Expr] = {}
        self.rule_values: dict[FittedEncoding, dict[str, pl.Expr]] = {}
        self.fused_keys: set[Key] = set()  # for these, one expression finds the code and reads the table
        self.enum_columns: set[str] = set()  # without `schema`, the columns that are likely to be an Enum

    def build_features(self, features: Sequence[tuple[FittedEncoding, Feature]]) -> list[pl.Expr]:
        self.fused_keys = _find_single_table_keys(features)
        return [self.build_feature(fitted, feature) for fitted, feature in features]

    def build_feature(self, fitted: FittedEncoding, feature: Feature) -> pl.Expr:
        if feature.output.reduction:
            value = self._reduce_item_values(fitted, feature)
        elif fitted.key.items:
            value = fitted.build_item_feature(self._build_items(fitted), feature)
        elif feature.output.derive is None:
            value = self.build_value(*feature.inputs[0])
        else:
            value = feature.derive_value([self._get_shared_value(*source) for source in feature.inputs])
        return value.cast(fitted.dtype).alias(feature.name)

    def build_value(self, fitted: FittedEncoding, name: str) -> pl.Expr:
        """The value `name` of `fitted` for each row."""
        fold_tables, key = self.fold_tables, fitted.key
        if key in self.fused_keys and key not in self.cache and fold_tables is None:
            return self._build_lookup(fitted, fitted.lookup_tables[name])
        code = self.get_code(fitted)
        if fitted.level_mapping.can_raise_error:
            code = self._get_shared((fitted, "code"), CHECK_STAGE, lambda: self._build_checked_code(fitted))
        if fold_tables is not None and fitted in fold_tables.tables:
            fold_id = self._get_shared("fold", CODE_STAGE, lambda: fold_tables.fold_code - FIRST_VALUE_CODE)
            return build_gather(
                fold_tables.tables[fitted][name], fold_id * fitted.statistics.code_count + code
            )
        table = fitted.lookup_tables[name]
        value = build_gather(table, code)
        if not fitted.applies_rule_to_unseen:
            return value
        unseen_value = self._get_rule_values(fitted)[name].cast(table.dtype)
        return pl.when(code == UNSEEN_CODE).then(unseen_value).otherwise(value)

    def _get_shared(self, cache_key: object, stage: int, build_expression: Callable[[], pl.Expr]) -> pl.Expr:
        if cache_key not in self.cache:
            self.cache[cache_key] = self.share_expression(build_expression(), stage)
        return self.cache[cache_key]

    def _get_shared_value(self, fitted: FittedEncoding, name: str) -> pl.Expr:
        return self._get_shared((fitted, name), VALUE_STAGE, lambda: self.build_value(fitted, name))

    def get_code(self, fitted: FittedEncoding) -> pl.Expr:
        return self._get_shared(fitted.key, CODE_STAGE, lambda: self._build_lookup(fitted, None))

    def _apply_to_column(self, name: str, build_from_dtype: BuildFromDtype) -> pl.Expr:
        if self.schema is None:
            return self.read_column(name).pipe_with_dtype(build_from_dtype)
        return build_from_dtype(self.read_column(name), self.schema[name])

    def _build_lookup(self, fitted: FittedEncoding, table: pl.Series | None) -> pl.Expr:
        """The entry of `table` at each row's value code, or without `table` the code."""
        statistics, names = fitted.statistics, fitted.key.columns
        is_shared = table is None or len(fitted.features) > 1
        # Polars evaluates a shared callback only once if the features contain no `pipe_with_dtype`.
        # An Enum needs its dtype in any case, because a callback would convert that for each batch.
        if self.schema is None and is_shared and self.enum_columns.isdisjoint(names):
            return build_key_lookup(statistics, list(map(self.read_column, names)), table)
        if len(names) == 1:
            return self._apply_to_column(names[0], partial(build_typed_lookup, statistics, table))
        return build_key_lookup(
            statistics, [self._apply_to_column(name, decode_long_enum) for name in names], table
        )

    def _get_key_parts(self, fitted: FittedEncoding) -> list[pl.Expr]:
        key = fitted.key
        return [
            self._get_shared(
                (key, index),
                CODE_STAGE,
                partial(build_key_part, key, index, key_type, self.read_column(name)),
            )
            for index, (name, key_type) in enumerate(zip(key.columns, fitted.statistics.types, strict=True))
        ]

    def _build_checked_code(self, fitted: FittedEncoding) -> pl.Expr:
        """The value code, with checks that fail the query on a row that the level policy rejects."""
        code, level_mapping = self.get_code(fitted), fitted.level_mapping
        is_rejected = build_gather(pl.Series(level_mapping.level_indices == RAISE_ERROR), code)
        if fitted.encoding.missing == "error":
            is_missing = build_gather(pl.Series(level_mapping.merged_codes == NULL_CODE), code)
            code = attach_row_check(
                code, build_row_check(is_missing, describe_missing_value(fitted.statistics))
            )
            is_rejected &= ~is_missing
        part_texts = map(format_levels, self._get_key_parts(fitted), fitted.statistics.types, strict=True)
        key_text = pl.concat_str([text.fill_null("null") for text in part_texts], separator=", ")
        prefix, suffix = describe_unseen_value(fitted.statistics)
        return attach_row_check(code, build_row_check(is_rejected, prefix + "'", key_text, "'" + suffix))

    def _get_rule_values(self, fitted: FittedEncoding) -> dict[str, pl.Expr]:
        """The rule applied to unseen values. Other rows are null in its input, so they cost nothing."""
        assert isinstance(fitted.encoding, Rule)
        if fitted not in self.rule_values:
            key_type, code = fitted.statistics.types[0], self.get_code(fitted)
            if key_type is KeyType.INTEGER:
                key_type = KeyType.WIDE_INTEGER  # an unseen value may exceed 64 bits
            [value] = self._get_key_parts(fitted)
            unseen_key = self._get_shared(
                (fitted.key, "unseen"), CHECK_STAGE, lambda: pl.when(code == UNSEEN_CODE).then(value)
            )
            key_view = KeyExpr(unseen_key, key_type)
            self.rule_values[fitted] = fitted.encoding.apply_rule(key_view, fitted.level_mapping)
        return self.rule_values[fitted]

    def _reduce_item_values(self, fitted: FittedEncoding, feature: Feature) -> pl.Expr:
        items, name = self._build_items(fitted).value, feature.value_name
        values = self._get_shared((fitted, name), VALUE_STAGE, lambda: look_up_items(fitted, items, name))
        return reduce_item_values(fitted, feature, values)

    def _build_items(self, fitted: FittedEncoding) -> ItemsExpr:
        key, key_type = fitted.key, fitted.statistics.types[0]

        def build_from_dtype(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
            return canonicalize_items(value, dtype, key_type, key)

        items = self._get_shared(
            key, CODE_STAGE, lambda: self._apply_to_column(key.columns[0], build_from_dtype)
        )
        if not fitted.level_mapping.can_raise_error:
            return ItemsExpr(items, key_type)
        checked = self._get_shared((fitted, "items"), CHECK_STAGE, lambda: attach_item_checks(fitted, items))
        return ItemsExpr(checked, key_type)


def _find_single_table_keys(features: Sequence[tuple[FittedEncoding, Feature]]) -> set[Key]:
    """The keys whose value code indexes one table, and is needed for no check and no rule."""
    tables = {source for _, feature in features for source in feature.inputs}
    table_counts = Counter(fitted.key for fitted, _ in tables)
    return {
        fitted.key
        for fitted, _ in tables
        if table_counts[fitted.key] == 1
        and not (fitted.level_mapping.can_raise_error or fitted.applies_rule_to_unseen)
    }


def build_feature_expressions(
    features: Sequence[tuple[FittedEncoding, Feature]], source_dtypes: Mapping[str, pl.DataType]
) -> list[pl.Expr]:
    """Self-contained expressions for columns of any dtype. `source_dtypes` affects only their speed."""
    builder = FeatureExpressionBuilder(None)
    builder.enum_columns = {name for name, dtype in source_dtypes.items() if isinstance(dtype, pl.Enum)}
    return builder.build_features(features)


class QueryStages:
    """Common subexpressions as temporary columns, with one `with_columns` call per stage."""

    def __init__(self, schema: Mapping[str, pl.DataType]) -> None:
        self.schema = schema
        self.prefix = make_unused_prefix(schema)
        self.stages: list[list[pl.Expr]] = [[] for _ in range(VALUE_STAGE + 1)]

    def create_builder(self, fold_tables: FoldTables | None = None) -> FeatureExpressionBuilder:
        """A builder whose expressions are valid on the result of `add_columns`."""
        return FeatureExpressionBuilder(self.schema, self._share_expression, fold_tables)

    def _share_expression(self, expression: pl.Expr, stage: int) -> pl.Expr:
        name = f"{self.prefix}{stage}_{len(self.stages[stage])}"
        self.stages[stage].append(expression.alias(name))
        return pl.col(name)

    def add_columns(self, query: pl.LazyFrame) -> pl.LazyFrame:
        for expressions in filter(None, self.stages):
            query = query.with_columns(expressions)
        return query


def make_unused_prefix(schema: Mapping[str, object]) -> str:
    """A prefix that no column name starts with."""
    return make_unique_name("__catenc", lambda prefix: any(name.startswith(prefix) for name in schema), "_")
