"""A vectorized hash table from keys of one or two 64-bit words to consecutive ids."""

import numpy as np

from polars_catenc._core import thresholds
from polars_catenc._core.statistics import Array
from polars_catenc._kernels.arrays import NO_INDICES

ABSENT_ID = 0
_MULTIPLIERS = np.array([0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93], dtype=np.uint64)


class HashTable:
    """Open addressing with linear probing, one array of keys at a time. Ids start at 1.

    Args:
        word_count: The number of columns in an array of keys.
        has_uniform_keys: Whether the keys are already hashes, which need no mixing.
    """

    def __init__(self, word_count: int, *, has_uniform_keys: bool = False) -> None:
        self.has_uniform_keys = has_uniform_keys
        self.max_id = 0
        self.keys = np.zeros((1, word_count), dtype=np.uint64)  # indexed by id
        self.slots = np.zeros(thresholds.INITIAL_HASH_SLOTS, dtype=np.uint32)

    def find_ids(self, keys: Array) -> Array:
        """The id of each key, or ABSENT_ID."""
        slots = self._compute_initial_slots(keys)
        ids = self.slots.take(slots, mode="wrap")
        pending = self._find_mismatches(ids, keys)
        while len(pending := pending[ids[pending] != ABSENT_ID]):
            slots[pending] += 1
            ids[pending] = probed_ids = self.slots.take(slots[pending], mode="wrap")
            pending = pending[self._find_mismatches(probed_ids, keys.take(pending, axis=0))]
        return ids

    def insert_keys(self, keys: Array) -> tuple[Array, Array]:
        """Adds the absent `keys`. Returns the id of each key, and the index of one key for each new id."""
        self._reserve_capacity(len(keys))
        ids, new_indices = np.empty(len(keys), dtype=np.uint32), [NO_INDICES]
        pending, slots = np.arange(len(keys)), self._compute_initial_slots(keys)
        while len(pending):
            # Every key at a free slot writes its index there, and the last write wins.
            claimants = np.flatnonzero(self.slots.take(slots) == ABSENT_ID)
            claimed_slots = slots.take(claimants)
            self.slots[claimed_slots] = claimants
            winners = claimants[self.slots.take(claimed_slots) == claimants]

            first_id, self.max_id = self.max_id + 1, self.max_id + len(winners)
            self.slots[slots.take(winners)] = np.arange(first_id, self.max_id + 1, dtype=np.uint32)
            self.keys[first_id : self.max_id + 1] = keys.take(winners, axis=0)
            new_indices.append(pending.take(winners))

            ids[pending] = probed_ids = self.slots.take(slots)
            mismatches = self._find_mismatches(probed_ids, keys)
            pending, keys = pending.take(mismatches), keys.take(mismatches, axis=0)
            slots = (slots.take(mismatches) + 1) & (len(self.slots) - 1)
        self._reserve_capacity(0)
        return ids, np.concatenate(new_indices)

    def reserve_id(self) -> int:
        """Takes the next id for a value that has no key."""
        self._reserve_capacity(1)
        self.max_id += 1
        return self.max_id

    def assign_keys(self, keys: Array, keyless_indices: Array = NO_INDICES) -> None:
        """Fills an empty table so that `keys[i]` has id i + 1. `keyless_indices` only reserve their ids."""
        self.max_id, self.keys = len(keys), np.concatenate([self.keys, keys])
        ids = np.arange(1, len(keys) + 1, dtype=np.uint32)
        self._rebuild_slots(np.delete(ids, keyless_indices), 4 * len(keys))

    def _compute_initial_slots(self, keys: Array) -> Array:
        shift = 65 - len(self.slots).bit_length()
        slots: Array
        if self.has_uniform_keys:
            slots = keys[:, 0] >> shift
        else:
            slots = keys[:, 0] * _MULTIPLIERS[0]
            # Without the shift, evenly spaced integers could fall into a few runs of slots.
            slots ^= keys[:, 1] if keys.shape[1] > 1 else slots >> 32
            slots *= _MULTIPLIERS[1]
            slots >>= shift
        return slots.view(np.int64)

    def _find_mismatches(self, ids: Array, keys: Array) -> Array:
        """The indices at which the key of `ids` differs from `keys`."""
        is_different = self.keys.take(ids, axis=0, mode="wrap") != keys
        if keys.shape[1] > 1:
            is_different = is_different.view(np.uint16) != 0  # far faster than any(axis=1)
        return np.flatnonzero(is_different)

    def _reserve_capacity(self, new_key_count: int) -> None:
        """Keeps the slots at most a quarter full, and at most half full if every new key is distinct."""
        id_count = self.max_id + 1 + new_key_count
        if id_count > len(self.keys):
            # Resizing in place avoids holding two copies.
            self.keys.resize((id_count + id_count // 4, self.keys.shape[1]), refcheck=False)
        min_slot_count = max(4 * self.max_id, 2 * id_count)
        if min_slot_count > len(self.slots):
            self._rebuild_slots(np.sort(self.slots[self.slots != ABSENT_ID]), 2 * min_slot_count)

    def _rebuild_slots(self, ids: Array, min_slot_count: int) -> None:
        self.slots = np.zeros(max(len(self.slots), 1 << min_slot_count.bit_length()), dtype=np.uint32)
        # The last write to a slot wins. Descending order favors low ids, which tend to be the most frequent.
        ids = ids[::-1].copy()
        slots = self._compute_initial_slots(self.keys.take(ids, axis=0))
        self.slots[slots] = ids
        while len(pending := np.flatnonzero(self.slots.take(slots) != ids)):
            ids, slots = ids.take(pending), (slots.take(pending) + 1) & (len(self.slots) - 1)
            is_free = self.slots.take(slots) == ABSENT_ID
            self.slots[slots[is_free]] = ids[is_free]
