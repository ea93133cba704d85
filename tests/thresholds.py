"""Values for `polars_catenc._kernels.thresholds` under which a 54-row frame takes the large-data paths."""

LOWERED = {
    "CHUNK_ROWS": 16,
    "MIN_PARALLEL_ROWS": 8,
    "MIN_HASHED_FIT_ROWS": 2,
    "MIN_DIRECT_FIT_ROWS": 2,
    "MIN_HASHED_LOOKUP_SIZE": 2,
    "FIRST_CHUNK_ROWS": 4,
    "INITIAL_HASH_SLOTS": 4,
    "MIN_WORD_SORT_SIZE": 2,
    "DIRECT_FIT_RANGE": 0,
    "DIRECT_LOOKUP_RANGE": 0,
    "MIN_DEDUPLICATED_ROWS": 2,
    "MIN_BATCH_ROWS": 16,
    "MAX_BATCH_ROWS": 16,
    # In the contract scenarios a Boolean key still uses the table, and a larger key uses prefix sums.
    "FOLD_TABLE_CELLS": 20,
    "FOLD_TABLE_CELLS_PER_ROW": 0,
    "MIN_VECTORIZED_MD5_ROWS": 16,
    "MAX_INTERLEAVED_RUN_ROWS": 4,
    "MAX_STRUCT_FEATURES": 0,
    "MAX_LITERAL_TABLE_SIZE": 2,
    "MIN_CACHED_CATEGORY_ROWS": 2,
    "MAX_DENSE_CELLS": 64,
    "MAX_STACKED_ROWS": 0,
    "MAX_DICT_LOOKUP_SIZE": 0,
    "MAX_CACHED_ROW_VALUES": 16,
}
