"""Stable sorts of rows. Sorting `key << index_bits | row_index` is several times as fast as argsort."""

import numpy as np

from polars_catenc._core.statistics import Array
from polars_catenc._kernels.arrays import make_chunk_slices
from polars_catenc._kernels.threads import parallel_map

# A binary search over this many consecutive queries stays in the CPU cache.
_SEARCH_CHUNK_ROWS = 2**13


def sort_by_group(group_ids: Array) -> tuple[Array, Array]:
    """The sort order, and `bounds` such that group i has the rows `order[bounds[i]:bounds[i + 1]]`."""
    group_count, index_bits = int(group_ids.max(initial=0)) + 1, len(group_ids).bit_length()
    packed = _sort_packed(group_ids, 0, (group_count - 1).bit_length() + index_bits)
    starts = search_sorted(packed, np.arange(group_count, dtype=packed.dtype) << index_bits, np.intp)
    return _unpack_indices(packed), np.append(starts, len(packed))


def sort_keys(keys: Array) -> tuple[Array, Array]:
    """The sort order of non-empty `keys`, and the sorted keys."""
    index_bits = len(keys).bit_length()
    if keys.dtype.kind in "iu":
        min_key = int(keys.min())
        if (total_bits := (int(keys.max()) - min_key).bit_length() + index_bits) < 64:
            packed = _sort_packed(keys, min_key, total_bits)
            sorted_keys = np.right_shift(packed, index_bits, dtype=np.int64)
            sorted_keys += min_key
            return _unpack_indices(packed), sorted_keys
    order = np.argsort(keys)
    sorted_keys = keys.take(order)
    is_new_key = sorted_keys[1:] != sorted_keys[:-1]
    if not is_new_key.all():
        order = np.sort(np.cumulative_sum(is_new_key, include_initial=True) << 32 | order) & (2**32 - 1)
    return order, sorted_keys


def search_sorted(keys: Array, queries: Array, dtype: type) -> Array:
    """`np.searchsorted` for ascending `queries`."""
    positions: Array = np.empty(len(queries), dtype)

    def search_chunk(start: int) -> None:
        chunk = slice(start, start + _SEARCH_CHUNK_ROWS)
        low, high = np.searchsorted(keys, queries[chunk][[0, -1]])
        positions[chunk] = np.searchsorted(keys[low:high], queries[chunk]) + low

    parallel_map(search_chunk, range(0, len(queries), _SEARCH_CHUNK_ROWS), len(queries))
    return positions


def _sort_packed(keys: Array, min_key: int, total_bits: int) -> Array:
    packed: Array = np.empty(len(keys), np.uint32 if total_bits <= 32 else np.int64)  # uint32 sorts faster

    def pack_chunk(chunk: slice) -> None:
        values = packed[chunk]
        values[:] = keys[chunk] - min_key if min_key else keys[chunk]
        values <<= len(keys).bit_length()
        values |= np.arange(chunk.start, chunk.stop, dtype=packed.dtype)

    parallel_map(pack_chunk, make_chunk_slices(len(keys)), len(keys))
    packed.sort()
    return packed


def _unpack_indices(packed: Array) -> Array:
    """Overwrites `packed`, because a new array would cost more in page faults."""
    packed &= 2 ** len(packed).bit_length() - 1
    return packed.view(np.int32) if packed.dtype == np.uint32 and len(packed) < 2**31 else packed
