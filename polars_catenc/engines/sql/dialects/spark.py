"""The Spark dialect."""

import polars as pl

from polars_catenc._core.keys import KeyType
from polars_catenc.engines.sql.dialects.base import Dialect
from polars_catenc.engines.sql.dialects.common import (
    COMMON_TEMPLATES,
    COMMON_TYPES,
    CONTROL_CHARACTERS,
    concatenate_escapes,
)
from polars_catenc.engines.sql.dialects.normalization import TRANSLATE_ARGUMENTS

# Spark has no NFC function, but `reflect` reaches the ICU library that it ships. That call rejects null.
_NFC = "reflect('com.ibm.icu.text.Normalizer', 'compose', %s, FALSE)"
_LOWER_CASE = f"lower(translate({_NFC % '{0}'}, {TRANSLATE_ARGUMENTS}))"
_NORMALIZE = (
    "trim(regexp_replace(CASE WHEN octet_length({0}) = length({0}) THEN lower({0}) "
    f"WHEN {{0}} IS NOT NULL THEN {_NFC % _LOWER_CASE} END, "
    "concat(chr(92), 'p{IsWhite_Space}+'), ' '))"
)


def _format_string(text: str) -> str:
    # Spark substitutes ${x} even inside a literal, and escapedStringLiterals changes every escape sequence.
    return concatenate_escapes(f"'{text}'", rf"{CONTROL_CHARACTERS}$'\\")


SPARK = Dialect(
    name="spark",
    types=COMMON_TYPES
    | {pl.String: "STRING", pl.Binary: "BINARY"}
    | {pl.Datetime: "TIMESTAMP_NTZ", KeyType.TIMESTAMP_TZ: "TIMESTAMP_LTZ"},
    text=_format_string,
    quote_mark="`",
    unquotable_text="${",
    exclude_keyword="EXCEPT",
    has_stable_row_numbers=False,
    hides_padding=True,
    type_tests={
        "text": "typeof({0}) RLIKE '^(string|varchar|char)'",
        "whole": "typeof({0}) IN ('tinyint', 'smallint', 'int', 'bigint')",
        "real": "typeof({0}) RLIKE '^(float|double|decimal)'",
        "boolean": "typeof({0}) = 'boolean'",
        "date": "typeof({0}) = 'date'",
        "float": "typeof({0}) IN ('float', 'double')",
        "float32": "typeof({0}) = 'float'",
        "timestamp": "typeof({0}) = 'timestamp_ntz'",
        "timestamp_tz": "typeof({0}) = 'timestamp'",
        "binary": "typeof({0}) = 'binary'",
    },
    templates=COMMON_TEMPLATES
    | {
        "fail": "raise_error({0})",
        "fail_text": "raise_error({0})",
        "identifier": "IDENTIFIER({0})",
        "convert": "CAST(CAST({0} AS STRING) AS {1})",
        "exact": "CAST({0} AS STRING)",
        "normalize": _NORMALIZE,
        "date_text": "CAST({0} AS STRING)",
        # A cast would use scientific notation when ANSI mode is off.
        "decimal_text": "format_number({0}, '0.##################')",
        "timestamp_text": "to_csv(struct({0}), map('timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS'))",
        "utc_text": "to_csv(struct({0}), "
        "map('timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSSxxx', 'timeZone', 'UTC'))",
        # Through a string, an instant would be ambiguous at the end of daylight saving time.
        "convert_instant": "CAST({0} AS TIMESTAMP_LTZ)",
        "matches": "{0} RLIKE {1}",
        # The optimizer evaluates a query of literal rows itself, and fails on `reflect` inside a lambda.
        # It leaves a projection that has a subquery to the executors.
        "map_items": "CASE WHEN (SELECT count(*) FROM range(1)) = 1 THEN transform({0}, item -> {1}) END",
        "has_fraction": "{0} % 1 <> 0",
        "null_safe_equals": "{0} <=> {1}",
        "digest": "CAST(conv(right(md5({0}), {1}), 16, 10) AS BIGINT)",
        "xor": "{0} ^ {1}",
        # The zone-free type would be read in the session's zone, which may have daylight saving time.
        "microseconds": "IF(typeof({0}) = 'timestamp', unix_micros(CAST({0} AS TIMESTAMP_LTZ)), "
        "CAST(CAST(CAST({0} AS TIMESTAMP_NTZ) - TIMESTAMP_NTZ '1970-01-01' AS DECIMAL(25, 6))"
        " * 1000000 AS BIGINT))",
        "trigram_count": "size(array_distinct("
        "transform(sequence(1, greatest(length({0}) - 2, 1)), i -> substring({0}, i, 3))))",
        "split": "array_remove(split({0}, "
        "regexp_replace({1}, '[^a-zA-Z0-9]', concat(chr(92), chr(92), '$0'))), '')",
        "items": "array_compact(CAST({0} AS ARRAY<{1}>))",
        "first_item": "get({0}, 0)",
        "list": "CAST(array({0}) AS ARRAY<{1}>)",
        "has_item_in": "arrays_overlap({0}, {1})",
        "has_item_not_in": "size(array_except({0}, {1})) > 0",
        "distinct_items": "explode(array_distinct({0}))",
        "join_items": "LATERAL VIEW explode({0}) list_items AS item",
        "range": "SELECT id AS {1} FROM range({0})",
        "json_rows": "SELECT inline(from_json({0}, 'ARRAY<STRUCT<{1}>>'))",
        "json_field": "{0}: {1}",
        # EXCEPT rejects a missing column, so a join with no rows supplies it. The optimizer removes the join.
        "omit_columns": "SELECT * EXCEPT ({2})\n"
        "FROM {0} AS src NATURAL LEFT JOIN (SELECT {3} WHERE FALSE) AS omitted",
        "broadcast": "/*+ BROADCAST({0}) */",
        # A window with no partition runs on one core. These split its sort order at deterministic samples.
        "span_bounds": "SELECT collect_list({0}) AS bounds\n"
        "FROM (SELECT {0} FROM {1} ORDER BY xxhash64({0}) ASC, {0} ASC LIMIT 128)",
        "span": "size(filter(bounds, bound -> bound <= {0}))",
    },
)
