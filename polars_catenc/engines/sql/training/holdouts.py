"""The strategies of keyed holdouts, and the choice of a strategy for each holdout."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

from polars_catenc._core.formula import Term, Value, is_null, to_term, where
from polars_catenc.engines.sql.columns.source import SourceColumns
from polars_catenc.engines.sql.columns.terms import TEXT, KeyTerm
from polars_catenc.engines.sql.dialects.base import Dialect
from polars_catenc.engines.sql.lookup.rows import RowPipeline
from polars_catenc.engines.sql.query import Query
from polars_catenc.engines.sql.request import SelectRequest
from polars_catenc.engines.sql.training.past import (
    DecayedPastStrategy,
    PastStrategy,
    WeightedPastStrategy,
    WindowedPastStrategy,
)
from polars_catenc.engines.sql.training.slots import (
    build_key_slot,
    read_holdout_key,
)
from polars_catenc.engines.sql.training.strategy import HoldoutStrategy, LeaveOneOutStrategy, SlotStrategy
from polars_catenc.engines.sql.training.visible_sums import (
    CellTable,
    add_other_fold_sums,
)
from polars_catenc.errors import UnsupportedError
from polars_catenc.holdouts import (
    DecayedPast,
    Folds,
    Holdout,
    OtherRows,
    Past,
    Shuffle,
    WindowedPast,
    hash_position,
)

# The fold of the rows without a target. A fold column that has this value would only share their fold.
_UNLABELED_NUMBER, _UNLABELED_TEXT = -(2**63) + 1, "catenc: no target"


class _KeyedStrategy[H: Folds | Shuffle](SlotStrategy[H]):
    """A holdout whose slot comes from key columns or, without any, from the row's position."""

    key_example: str  # for the error message
    key: KeyTerm | None = None

    def add_input_columns(self, rows: RowPipeline) -> None:
        if self.holdout.columns:
            key = read_holdout_key(self.holdout, rows.source)
            self.key = replace(key, value=rows.add_column(self.holdout.columns[0], key.value))
        else:
            super().add_input_columns(rows)

    def add_slot_column(self, rows: RowPipeline, targets: Sequence[Term]) -> Self:
        if self.slot is None:
            self.slot = rows.add_column("slot", self.build_slot(rows.source, rows.request))
        return self

    def build_slot(self, source: SourceColumns, request: SelectRequest) -> Term:
        if self.holdout.columns:
            return build_key_slot(self.holdout, source, self.key)
        if not (request.number_rows and request.dialect.has_stable_row_numbers):
            raise UnsupportedError(
                "Without a key, the holdout depends on row order, which SQL does not keep. "
                f"Name a column such as a row or customer id, as in {self.key_example}."
            )
        return hash_row_number(request.dialect, Term("ROW_NUMBER() OVER ()") - 1, self.holdout.seed)


class ShuffleStrategy(_KeyedStrategy[Shuffle]):
    key_example = 'key="id" on the encoding'


class FoldsStrategy(_KeyedStrategy[Folds]):
    key_example = 'Folds(key="id")'
    restricts_totals = True
    is_ordered = False

    def __init__(self, holdout: Folds) -> None:
        super().__init__(holdout)
        self.slot_dtype = None if holdout.column is None else TEXT
        self._by_target: dict[str, Self] = {}

    def build_slot(self, source: SourceColumns, request: SelectRequest) -> Term:
        slot = super().build_slot(source, request)
        return slot if self.holdout.columns else slot % self.holdout.n

    def add_slot_column(self, rows: RowPipeline, targets: Sequence[Term]) -> Self:
        """Rows with a null target get their own fold, from which every labeled row is visible."""
        if not targets:
            return super().add_slot_column(rows, targets)
        if targets[0].sql in self._by_target:
            return self._by_target[targets[0].sql]
        fold = self.slot or self.build_slot(rows.source, rows.request)
        is_text = self.holdout.column is not None and self.key is not None and self.key.key_type.dtype == TEXT
        unlabeled_fold = rows.dialect.build_literal(_UNLABELED_TEXT if is_text else _UNLABELED_NUMBER)
        strategy = self._by_target[targets[0].sql] = copy(self)
        strategy.slot = rows.add_column("slot", where(is_null(targets[0]), unlabeled_fold, fold))
        return strategy

    def estimate_cell_count(self, code_count: int, row_count: int) -> int | None:
        return min(code_count * self.holdout.n, row_count) if self.holdout.column is None else None

    def is_visible(self, dialect: Dialect, slot: Term, own_slot: Term) -> Term:
        is_other_fold: Value = slot != own_slot
        return to_term(is_other_fold)

    def add_visible_sums(self, query: Query, purpose: str, cells: CellTable) -> str:
        fold_count = self.holdout.n if self.holdout.column is None else None
        return add_other_fold_sums(query, purpose, cells, fold_count)


def add_strategies(
    rows: RowPipeline, holdouts: Iterable[Holdout | None]
) -> dict[Holdout | None, HoldoutStrategy]:
    """Returns a strategy for each of `holdouts`, and adds their input columns to the current step."""
    strategies = {holdout: create_strategy(holdout) for holdout in holdouts}
    past_strategies: list[PastStrategy[Any]] = []
    for strategy in strategies.values():
        if isinstance(strategy, PastStrategy):
            strategy.check_time_type(rows)
            past_strategies.append(strategy)
        else:
            strategy.add_input_columns(rows)
    if past_strategies:  # They share one slot, in the unit of a window or a half-life if there is one.
        first = max(past_strategies, key=lambda strategy: isinstance(strategy, WeightedPastStrategy))
        first.add_input_columns(rows)
        for strategy in past_strategies:
            strategy.slot = first.slot
    return strategies


def create_strategy(holdout: Holdout | None) -> HoldoutStrategy:
    if holdout is None:
        return HoldoutStrategy()
    return LeaveOneOutStrategy() if isinstance(holdout, OtherRows) else create_slot_strategy(holdout)


def create_slot_strategy(holdout: Folds | Past | Shuffle) -> SlotStrategy[Any]:
    match holdout:
        case Folds():
            return FoldsStrategy(holdout)
        case WindowedPast():
            return WindowedPastStrategy(holdout)
        case DecayedPast():
            return DecayedPastStrategy(holdout)
        case Past():
            return PastStrategy(holdout)
        case Shuffle():
            return ShuffleStrategy(holdout)


def hash_row_number(dialect: Dialect, position: Term, seed: int) -> Term:
    """Returns `hash_position` as SQL."""

    def apply_xorshift(value: Term) -> Term:
        return dialect("xor", dialect("shift", value, 16), value)

    hashed: Term = hash_position(position, seed, lambda value: value % 2**32, apply_xorshift)
    return hashed
