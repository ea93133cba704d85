"""Operations on long arrays, in cache-sized chunks and on several threads."""

from collections.abc import Mapping
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.statistics import Array
from polars_catenc._kernels.threads import parallel_map

# What each row adds to each named sum. None adds 1, which counts rows.
type Summands = Mapping[str, Array | None]

NO_INDICES: Array = np.zeros(0, dtype=np.intp)
_NUMPY_DTYPES = (pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.UInt32)


def make_chunk_slices(stop: int, start: int = 0, min_size: int = 0) -> list[slice]:
    size = max(thresholds.CHUNK_ROWS, min_size)
    return [slice(offset, min(offset + size, stop)) for offset in range(start, stop, size)]


def make_series_slices(column: pl.Series) -> list[slice]:
    """Like `make_chunk_slices`, but within the Arrow chunks of `column`, so that a slice needs no copy."""
    lengths = column.chunk_lengths()
    if 4 * len(column) < len(lengths) * thresholds.CHUNK_ROWS:
        return make_chunk_slices(len(column))
    bounds = pairwise(accumulate(lengths, initial=0))
    return [chunk for start, stop in bounds for chunk in make_chunk_slices(stop, start)]


def gather_array(table: Array, indices: Array, out: Array | None = None) -> Array:
    """`table[indices]` without NumPy's full-length copy of `indices`. It may overwrite and return `out`."""
    if len(indices) <= thresholds.CHUNK_ROWS:
        return table.take(indices)
    result = np.empty(len(indices), table.dtype) if out is None else out

    def fill_chunk(chunk: slice) -> None:
        # mode="raise" would buffer the output.
        table.take(indices[chunk].astype(np.intp, copy=False), out=result[chunk], mode="wrap")

    parallel_map(fill_chunk, make_chunk_slices(len(indices)), len(indices))
    return result


def gather_series(table: pl.Series, indices: Array) -> pl.Series:
    if len(indices) > thresholds.CHUNK_ROWS and table.dtype in _NUMPY_DTYPES and not table.has_nulls():
        # NumPy asks for huge pages. Polars spends longer on page faults than on the gather.
        return pl.Series(table.name, gather_array(table.to_numpy(), indices))
    return table[pl.Series(indices)]  # unlike Series.gather, this plans no query


def sum_by_group(group_ids: Array, group_count: int, summands: Summands) -> dict[str, Array]:
    """The total of each summand in each group."""
    sums = {name: np.zeros(group_count) for name in summands}
    for chunk in make_chunk_slices(len(group_ids), min_size=4 * group_count):
        chunk_ids, counts = group_ids[chunk], None
        for name, summand in summands.items():
            # Unlike np.add.at, bincount releases the GIL.
            if summand is not None and summand.dtype == bool:
                # One count of (group id, Boolean summand) pairs gives both the sum and the row count.
                pairs = np.left_shift(chunk_ids, 1, dtype=np.intp)
                pairs += summand[chunk]
                pair_counts = np.bincount(pairs, minlength=2 * group_count)
                sums[name] += pair_counts[1::2]
                counts = pair_counts[::2] + pair_counts[1::2]
            elif summand is not None:
                chunk_ids = chunk_ids.astype(np.intp, copy=False)
                sums[name] += np.bincount(chunk_ids, summand[chunk], group_count)
        for name, summand in summands.items():
            if summand is None:
                counts = np.bincount(chunk_ids, minlength=group_count) if counts is None else counts
                sums[name] += counts
    return sums


def add_by_group(sums: Array, group_ids: Array, summand: Array | None) -> None:
    """Adds each row's `summand`, or 1, to its entry of `sums`.

    Floats are added in row order, so that the result does not depend on where a batch ends.
    """
    if summand is None and 4 * len(sums) < len(group_ids):
        sums += np.bincount(group_ids, minlength=len(sums))
    else:
        np.add.at(sums, group_ids, 1.0 if summand is None else summand)
