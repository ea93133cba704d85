-- polars-catenc fit 000000000000
WITH catenc_source AS (
  SELECT
    COLUMNS(lambda name: CASE
      WHEN lower(name) IN ('make_frequency', '__make', '__slot')
      THEN CAST('«catenc: A feature would overwrite the column ''' || name || '''. Drop or rename it, or give the encoding a name=.»' AS BOOLEAN)
      ELSE TRUE
    END)
  FROM "raw"."cars" AS src
),

catenc_keys AS (
  SELECT
    src.*,
    CASE
      WHEN typeof("make") SIMILAR TO 'VARCHAR|UUID|(?s)ENUM.*[)]' THEN CAST("make" AS VARCHAR) COLLATE C
      WHEN "make" IS NOT NULL THEN error(CONCAT('«catenc: Column ''make'' holds values of type ', typeof("make"), ', but its encoding takes text levels. Cast the column first.»'))
    END AS __make,
    CASE WHEN CASE
      WHEN typeof("day") SIMILAR TO 'VARCHAR|UUID|(?s)ENUM.*[)]' THEN error(CONCAT('«catenc: Past(time=''day'') cannot use a column of type ', typeof("day"), '. It takes dates or timestamps with a duration as the gap, or numbers with a numeric one.»'))
      WHEN "day" IS NULL OR typeof("day") SIMILAR TO 'FLOAT|DOUBLE|DECIMAL.*[)]' AND CAST("day" AS VARCHAR) IN ('nan', '-nan', 'NaN') THEN error('«catenc: Column ''day'' holds a null, so the holdout cannot place that row. Fill it or drop the row.»')
      ELSE TRUE
    END THEN "day" END AS __slot
  FROM catenc_source AS src
),

catenc_make_frequency_sums AS (
  SELECT
    src.__make AS level,
    src.__slot AS slot,
    CAST(SUM(1) AS DOUBLE) AS row_count
  FROM catenc_keys AS src
  GROUP BY src.__make, src.__slot
),

catenc_make_frequency_visible_events AS (
  SELECT
    level,
    slot,
    slot AS moment,
    1 AS answers,
    row_count
  FROM catenc_make_frequency_sums
  UNION ALL
  SELECT
    level,
    slot,
    slot - CAST(2 AS BIGINT),
    0,
    0
  FROM catenc_make_frequency_sums
),

catenc_make_frequency_visible_running AS (
  SELECT
    level,
    slot,
    answers,
    COALESCE(SUM(row_count) OVER earlier, 0) AS row_count
  FROM catenc_make_frequency_visible_events
  WINDOW earlier AS (PARTITION BY level ORDER BY moment ASC, answers ASC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),

catenc_make_frequency_visible AS (
  SELECT
    level,
    slot,
    row_count
  FROM catenc_make_frequency_visible_running
  WHERE answers <> 1
),

catenc_all_sums AS (
  SELECT
    src.__slot AS slot,
    CAST(SUM(1) AS DOUBLE) AS row_count
  FROM catenc_keys AS src
  GROUP BY src.__slot
),

catenc_all_visible_events AS (
  SELECT
    slot,
    slot AS moment,
    1 AS answers,
    row_count
  FROM catenc_all_sums
  UNION ALL
  SELECT
    slot,
    slot - CAST(2 AS BIGINT),
    0,
    0
  FROM catenc_all_sums
),

catenc_all_visible_running AS (
  SELECT
    slot,
    answers,
    COALESCE(SUM(row_count) OVER earlier, 0) AS row_count
  FROM catenc_all_visible_events
  WINDOW earlier AS (ORDER BY moment ASC, answers ASC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),

catenc_all_visible AS (
  SELECT
    slot,
    row_count
  FROM catenc_all_visible_running
  WHERE answers <> 1
),

catenc_make_frequency_values AS (
  SELECT
    own.level,
    own.slot,
    own.row_count / NULLIF(whole.row_count, 0) AS value
  FROM catenc_make_frequency_visible AS own
  JOIN catenc_all_visible AS whole ON own.slot = whole.slot
)

SELECT
  src.* EXCLUDE ("make", __make, __slot),
  CAST(m1.value AS DOUBLE) AS "make_frequency"
FROM catenc_keys AS src
LEFT JOIN catenc_make_frequency_values AS m1 ON src.__make IS NOT DISTINCT FROM m1.level AND src.__slot = m1.slot
