"""The sizes that select a fast path. They affect speed and memory use, never results.

Read them at call time, as `thresholds.NAME`, so that tests can lower them.
"""

# Rows per chunk of a long array. A chunk and its temporary arrays stay in the CPU cache.
CHUNK_ROWS = 2**17
# Below this row count, starting threads costs more than they save.
MIN_PARALLEL_ROWS = 2**15

# Below these row counts, for strings and for other types, `short_columns` beats the dictionary encoder.
MIN_HASHED_FIT_ROWS = 2**17
MIN_DIRECT_FIT_ROWS = 2**15
# From this row count on, each category of a Categorical is looked up once, and not once per row.
MIN_HASHED_LOOKUP_SIZE = 2**15
# Rows in the first chunk that an empty dictionary encoder reads, and the slots of its hash table.
FIRST_CHUNK_ROWS = 2**11
INITIAL_HASH_SLOTS = 2**15  # a power of two
# From this count on, strings are sorted by an integer made of their first bytes.
MIN_WORD_SORT_SIZE = 2**12
# Integers in a range up to this wide always index an array directly, without hashing.
DIRECT_FIT_RANGE = 2**16
DIRECT_LOOKUP_RANGE = 2**14
# From this row count on, a column of delimited strings is split once per distinct string.
MIN_DEDUPLICATED_ROWS = 2**15

# A streamed batch has about BATCH_CELLS values, within these row counts.
BATCH_CELLS = 2**22
MIN_BATCH_ROWS = 2**13
MAX_BATCH_ROWS = 2**17
# `catenc transform` buffers this many unseen values of a key before it compares their spelling.
MAX_PENDING_UNSEEN_ROWS = 2**18
# A streamed fit keeps per-fold sums for at most this many (level, fold) pairs.
MAX_STREAMED_FOLD_CELLS = 2**27
# With more classes, a LazyFrame is collected if it has fewer than two rows per (level, fold) pair.
MAX_ALWAYS_STREAMED_CLASSES = 8
# Out-of-fold values come from a (fold, code) table up to the larger of these sizes, else from prefix sums.
FOLD_TABLE_CELLS = 2**22
FOLD_TABLE_CELLS_PER_ROW = 10

# A batch of holdout keys is hashed in NumPy from this row count on, unless a key exceeds this length.
MIN_VECTORIZED_MD5_ROWS = 2**10
MAX_VECTORIZED_MD5_BYTES = 2**8
# From this many rows per holdout key on, dictionary encoding costs less than the hashes that it saves.
MIN_ROWS_PER_DEDUPLICATED_KEY = 6

# Prefix sums of groups up to this size are computed across groups, which avoids a call for each.
MAX_INTERLEAVED_RUN_ROWS = 2**5

# Values that are dense at one time while a sparse matrix is built.
MAX_DENSE_CELLS = 2**22
# Up to this many rows and values, a Python dict is faster to build and to search than a hash table.
MAX_DICT_LOOKUP_SIZE = 2**11
# Up to this many distinct values, a Python loop is faster than planning and running a Polars query.
MAX_LOOPED_VALUES = 2**9
# Short columns are factorized as one column of up to this many rows.
MAX_STACKED_ROWS = 2**16
# Feature values that `transform_row` caches per encoding.
MAX_CACHED_ROW_VALUES = 2**24

# Building a lookup table costs as much as a binary search of one row for every so many values.
VALUES_PER_SEARCHED_ROW = 2**4
SEARCH_CALL_ROWS = 2**9  # the fixed cost of a search, in rows
# A longer table is read by a callback, because Polars spends 25 ns per entry of a literal in each query.
MAX_LITERAL_TABLE_SIZE = 2**12
# In a lazy query, one callback computes all indicators of a key of items, if there are at most this many.
MAX_STRUCT_FEATURES = 2**8
# From this batch size on, a lazy lookup caches the value code of each category of a Categorical.
MIN_CACHED_CATEGORY_ROWS = 2**12
# With more keys, DuckDB's training query aggregates them from several narrower steps.
MAX_KEYS_IN_ONE_STEP = 2**7
