"""Sums per level that accumulate over batches, in memory proportional to the level count."""

import numpy as np
import polars as pl

from polars_catenc._core import limits, thresholds
from polars_catenc._core.keys import Key
from polars_catenc._core.statistics import Array, check_level_count
from polars_catenc._kernels.arrays import Summands, add_by_group
from polars_catenc._kernels.dictionary_encoder import DictionaryEncoder


class RunningSums:
    """The sums of one key. They are kept per fold for as long as `has_fold_sums` is true."""

    def __init__(self, key: Key) -> None:
        self.key = key
        self.encoder = DictionaryEncoder()
        self.sums: dict[str, Array] = {}  # one row per dictionary id, one column per fold
        self.has_fold_sums = True
        self.row_totals: dict[str, float] = {}  # for a key of items, the target's sums over rows

    def add_batch(self, levels: pl.Series, summands: Summands, fold_ids: Array | None) -> None:
        """A row that holds a list of levels counts once for each."""
        if levels.dtype == pl.List:
            levels, summands = self._explode_items(levels, summands)
            fold_ids = None  # the totals of a fold are over rows, so they cannot come from its items
        ids = self.encoder.encode_batch(levels)
        id_count = len(self.encoder.values)
        check_level_count(self.key, id_count - 2)  # excludes id 0 and null
        fold_count = 1 if fold_ids is None else int(fold_ids.max(initial=0)) + 1
        is_too_large = (
            fold_count > limits.MAX_HASHED_FOLDS or id_count * fold_count > thresholds.MAX_STREAMED_FOLD_CELLS
        )
        if fold_ids is None or is_too_large:
            self.has_fold_sums = False
        ids, cell_indices = ids.astype(np.intp), None
        for name, summand in self._select_summands(summands).items():
            if fold_ids is not None and self.has_fold_sums and name != "rows":
                sums = self._resize_sums(name, id_count, fold_count)
                if cell_indices is None:
                    cell_indices = ids * sums.shape[1] + fold_ids
                add_by_group(sums.ravel(), cell_indices, summand)
            else:
                add_by_group(self._resize_sums(name, id_count, None).ravel(), ids, summand)

    def _select_summands(self, summands: Summands) -> Summands:
        """Omits "rows" for as long as it equals "n", which is until a row has a weight or no target."""
        if "rows" in self.sums or "n" not in summands:
            return summands
        if summands["n"] is None:
            return {name: summand for name, summand in summands.items() if name != "rows"}
        if "n" in self.sums:
            self.sums["rows"] = self.sums["n"].sum(axis=1, keepdims=True)
        return summands

    def _explode_items(self, lists: pl.Series, summands: Summands) -> tuple[pl.Series, Summands]:
        """The items and their summands. A null row is counted as a null item, which has no target."""
        items, item_summands = lists.explode(empty_as_null=False), dict(summands)
        for name, summand in summands.items():
            if name != "rows":
                row_values = np.ones(len(lists)) if summand is None else summand
                # Added in row order, so that the total does not depend on where a batch ends.
                prefix_sums = np.append(self.row_totals.get(name, 0.0), row_values).cumsum()
                self.row_totals[name] = float(prefix_sums[-1])
                non_null_summand = np.where(lists.is_null().to_numpy(), 0.0, row_values)
                item_summands[name] = np.repeat(non_null_summand, lists.list.len().fill_null(1).to_numpy())
        return items, item_summands

    def _resize_sums(self, name: str, id_count: int, fold_count: int | None) -> Array:
        """Grows one sum's array to the given shape. A `fold_count` of None merges its folds."""
        sums = self.sums.pop(name, np.zeros((0, 1)))
        if fold_count is None and sums.shape[1] > 1:
            sums = sums.sum(axis=1, keepdims=True)
        if fold_count is not None and fold_count > sums.shape[1]:
            sums = np.pad(sums, ((0, 0), (0, fold_count - sums.shape[1])))
        if id_count > len(sums):
            # Resizing in place avoids holding two copies.
            sums.resize((id_count + id_count // 8, sums.shape[1]), refcheck=False)
        self.sums[name] = sums
        return sums

    def get_fold_sums(self, name: str) -> Array:
        """One row per group of `build_groups`, and one column per fold."""
        return self.sums[name][1 : len(self.encoder.values)]

    def build_groups(self) -> pl.DataFrame:
        """One row per distinct value: the key's parts, then each sum over all folds."""
        values = self.encoder.values[1:].alias("level")
        parts = values.struct.unnest() if values.dtype == pl.Struct else values.to_frame()
        totals = {name: np.einsum("ij->i", self.get_fold_sums(name)) for name in self.sums}
        totals = {"rows": totals["rows" if "rows" in totals else "n"], **totals}
        return parts.hstack([pl.Series(name, total) for name, total in totals.items()])
