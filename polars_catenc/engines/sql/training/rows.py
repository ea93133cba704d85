"""The first two steps over a table: each row's keys, slot, targets and groups."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import batched, chain
from math import isqrt

import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.formula import Term
from polars_catenc._core.keys import Key, KeyType
from polars_catenc._core.targets import TargetColumns, TargetSpec
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.engines.sql.columns.source import build_typed_summands
from polars_catenc.engines.sql.columns.terms import FLOAT64
from polars_catenc.engines.sql.lookup.rows import RowPipeline
from polars_catenc.engines.sql.query import build_checked_value, build_select
from polars_catenc.engines.sql.training.grouping import Grouping, build_grouping
from polars_catenc.engines.sql.training.holdouts import add_strategies
from polars_catenc.engines.sql.training.items import ItemRows
from polars_catenc.engines.sql.training.strategy import HoldoutStrategy
from polars_catenc.errors import UnsupportedError


@dataclass(frozen=True, eq=False)
class TargetTerms:
    """The columns of one target. The default is that of an unsupervised encoding."""

    values: list[Term] = field(default_factory=list)
    summands: dict[str, Term] = field(default_factory=lambda: {"rows": Term("1")})
    label: Term | None = None  # the target as a string, if it is compared with one positive label

    @property
    def columns(self) -> list[Term]:
        """The terms that are columns of the rows, rather than constants."""
        return [*self.values, *(term for name, term in self.summands.items() if name != "rows")]


@dataclass(frozen=True)
class TrainingRows:
    """A table as one statistical encoding reads it."""

    table: str  # SQL that can follow FROM; the terms below are its columns
    target: TargetTerms
    strategy: HoldoutStrategy
    grouping: Grouping
    items: ItemRows | None  # for a key of items
    level_table: str  # the table that `grouping` reads: `table`, some of its columns, or the items


def add_training_steps(
    rows: RowPipeline, encodings: Iterable[FittedEncoding], reads_targets: bool = True
) -> dict[FittedEncoding, TrainingRows]:
    """Adds the steps that the statistical `encodings` need. Rows encoded with a history have no targets."""
    state = rows.state
    state.check_training_options()
    holdouts = {fitted: state.holdouts.get(fitted) for fitted in encodings}
    for fitted in holdouts:
        _check_sql_support(fitted)
    specs = dict.fromkeys(fitted.target_spec for fitted in holdouts if fitted.target_spec and reads_targets)

    rows.add_key_columns()
    strategies_by_holdout = add_strategies(rows, holdouts.values())
    target_inputs = {target_spec: _add_target_columns(rows, target_spec) for target_spec in specs}
    numbers_rows = any(
        strategy.slot is not None and not holdout.columns
        for holdout, strategy in strategies_by_holdout.items()
        if holdout is not None
    )
    rows.end_step("keys", materialized=numbers_rows)

    strategies = {}
    for fitted, holdout in holdouts.items():
        values = target_inputs[fitted.target_spec][0].values if fitted.target_spec in target_inputs else []
        strategies[fitted] = strategies_by_holdout[holdout].add_slot_column(rows, values)
    targets: dict[TargetSpec | None, TargetTerms] = {
        target_spec: TargetTerms(columns.values, _add_summand_columns(rows, target_spec, columns), label)
        for target_spec, (columns, label) in target_inputs.items()
    }
    groupings = {fitted: build_grouping(rows, fitted) for fitted in holdouts if not fitted.key.items}
    rows.end_step("rows")

    table, training_rows = f"{rows.table} AS src", {}
    for fitted, strategy in strategies.items():
        target, items = targets.get(fitted.target_spec, TargetTerms()), None
        if fitted.key.items:
            items = ItemRows(rows, fitted, strategy.slot, target.summands.values() if reads_targets else [])
        grouping = groupings[fitted] if items is None else items.grouping
        level_table = table if items is None else items.grouped_table
        training_rows[fitted] = TrainingRows(
            table, target, strategy, grouping.add_slot(strategy.slot), items, level_table
        )
    return training_rows | _narrow_level_tables(rows, training_rows)


def _narrow_level_tables(
    rows: RowPipeline, training_rows: dict[FittedEncoding, TrainingRows]
) -> dict[FittedEncoding, TrainingRows]:
    """Gives each batch of keys a step with only its columns, if DuckDB would otherwise plan too slowly.

    DuckDB binds every column of a step for each reference to it, which is quadratic in the key count.
    """
    encodings_by_key: dict[Key, list[FittedEncoding]] = defaultdict(list)
    for fitted, encoding_rows in training_rows.items():
        if encoding_rows.items is None:
            encodings_by_key[fitted.key].append(fitted)
    if rows.dialect.plans_many_joins or len(encodings_by_key) <= thresholds.MAX_KEYS_IN_ONE_STEP:
        return {}
    narrowed: dict[FittedEncoding, TrainingRows] = {}
    for batch in batched(encodings_by_key.values(), isqrt(len(encodings_by_key)), strict=False):
        members = {fitted: training_rows[fitted] for fitted in chain(*batch)}
        columns = dict.fromkeys(
            term.sql
            for member in members.values()
            for term in (*member.grouping.columns.values(), *member.target.columns)
        )
        step = rows.query.add_step(
            "key_batch", build_select(columns, f"{rows.table} AS src"), materialized=True
        )
        narrowed |= {
            fitted: replace(member, level_table=f"{step} AS src") for fitted, member in members.items()
        }
    return narrowed


def _check_sql_support(fitted: FittedEncoding) -> None:
    encoding = fitted.statistical
    assert encoding is not None
    has_weight = fitted.target_spec is not None and fitted.target_spec.weight is not None
    has_weighted_quantiles = bool(encoding.required_quantiles) and has_weight
    if has_weighted_quantiles or not encoding.runs_in_sql:
        raise UnsupportedError(
            f"{'A weighted ' * has_weighted_quantiles}{encoding.class_name} cannot encode training rows "
            "in SQL (training=True or history=), because of its cost. Use fit_transform on a Polars frame; "
            "new rows can still be encoded in SQL."
        )


def _add_target_columns(rows: RowPipeline, target_spec: TargetSpec) -> tuple[TargetColumns, Term | None]:
    """Returns references to the numeric targets and the weight, and `TargetTerms.label`."""
    source_columns, label = rows.source.read_targets(target_spec), None
    weight = None if source_columns.weight is None else rows.add_column("weight", source_columns.weight)
    targets = [rows.add_column("target", value) for value in source_columns.values]
    if target_spec.label_type is KeyType.TEXT and not target_spec.per_class:
        label = rows.add_column("label", rows.source.read_key(target_spec.column, KeyType.TEXT).value)
    return TargetColumns(targets, weight), label


def _add_summand_columns(
    rows: RowPipeline, target_spec: TargetSpec, target_columns: TargetColumns
) -> dict[str, Term]:
    """Every formula reads `n`, so that summand fails the query on an invalid target or weight."""
    error_conditions = target_spec.build_error_conditions(target_columns)
    for fitted in rows.state.fitted_encodings:
        needs_both_classes = fitted.statistical is not None and fitted.statistical.needs_both_classes
        if needs_both_classes and fitted.target_spec == target_spec and not target_spec.labels:
            message = target_spec.describe_non_binary(fitted.encoding.class_name)
            error_conditions[message] = target_spec.is_non_binary(target_columns)
    summands = build_typed_summands(target_spec, target_columns)
    if error_conditions:
        dtype = pl.Int32() if target_columns.weight is None else FLOAT64
        summands["n"] = build_checked_value(rows.dialect, summands["n"], error_conditions, dtype)
    return {name: rows.add_column(name, summand) for name, summand in summands.items()}
