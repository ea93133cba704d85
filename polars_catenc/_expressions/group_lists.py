"""Callbacks that receive many groups of `over` or `group_by` in one call, instead of one call each."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from polars_catenc._expressions.partition import Partition

# Given rows and their groups, returns a value for each row. None stands for a single group.
type EncodeGroups = Callable[[pl.DataFrame, Partition | None], pl.Series]


def map_groups(rows: pl.Expr, encode_groups: EncodeGroups, dtype: pl.DataType) -> pl.Expr:
    """Apply `encode_groups` to the struct `rows`. A query without groups has one group.

    `implode` makes each group one list, and Polars passes many lists at once to an elementwise callback.
    """
    callback = partial(_encode_lists, encode_groups, dtype)
    lists = pl.map_batches([rows.implode()], callback, pl.List(dtype), is_elementwise=True)
    return lists.explode(empty_as_null=False, keep_nulls=False)


def _encode_lists(encode_groups: EncodeGroups, dtype: pl.DataType, columns: Sequence[pl.Series]) -> pl.Series:
    [lists] = columns
    frame = lists.explode(empty_as_null=False, keep_nulls=False).struct.unnest()
    if not frame.height:
        return pl.Series([[]] * len(lists), dtype=pl.List(dtype))
    if len(lists) == 1:
        return encode_groups(frame, None).implode()
    sizes = lists.list.len().fill_null(0).to_numpy()
    group_ids = np.repeat(np.arange(len(lists)), sizes)
    values = encode_groups(frame, Partition(group_ids, len(lists)))
    rows = pl.DataFrame({"group": pl.Series(group_ids).set_sorted(), "value": values})
    value_lists = rows.group_by("group", maintain_order=True).agg("value").get_column("value")
    # An empty group gets a null list, which `map_groups` drops.
    return value_lists[pl.Series(np.cumsum(sizes > 0, dtype=np.uint32) - 1).set(pl.Series(sizes == 0), None)]
