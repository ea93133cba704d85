"""Jobs that run as cold processes: `python scripts.py FUNCTION INPUT KEY...`, in their output directory.

Each function imports only the library that it uses, because the import is part of its time.
"""

import sys

OUTPUT = "features.parquet"
COMPRESSION = "snappy"  # as in catenc and DuckDB; the default of Polars is slower
SMOOTHING = 5
OUTPUT_CLASS_COUNT = 3  # the jobs with many classes compute all features, and write only this many


def _scan_file(path):
    import polars as pl

    return pl.scan_csv(path) if path.endswith(".csv") else pl.scan_parquet(path)


def _join_with_polars(path, mappings, prior):
    import polars as pl

    rows = _scan_file(path)
    for key, mapping in mappings.items():
        rows = rows.join(mapping.lazy(), on=key, how="left", maintain_order="left")
    features = (pl.col(f"{key}_target").fill_null(prior) for key in mappings)
    rows.select("id", "y", *features).sink_parquet(OUTPUT, compression=COMPRESSION)


def _join_with_duckdb(path, keys, prior):
    import duckdb

    features = ", ".join(f"coalesce({key}_target, {prior}) AS {key}_target" for key in keys)
    joins = " ".join(f"LEFT JOIN '{key}.parquet' USING ({key})" for key in keys)
    duckdb.execute("SET preserve_insertion_order = false")
    duckdb.execute(f"COPY (SELECT id, y, {features} FROM '{path}' {joins}) TO '{OUTPUT}'")


def fit_polars_mappings(rows, keys):
    """The in-sample mapping of each key, and the mean of `y`."""
    import polars as pl

    queries = [rows.group_by(key).agg(s=pl.col("y").sum(), n=pl.len()) for key in keys]
    all_sums = pl.collect_all(queries)
    prior = all_sums[0]["s"].sum() / all_sums[0]["n"].sum()
    value = (pl.col("s") + SMOOTHING * prior) / (pl.col("n") + SMOOTHING)
    mappings = {
        key: sums.select(key, value.alias(f"{key}_target")) for key, sums in zip(keys, all_sums, strict=True)
    }
    return mappings, prior


def save_mappings(mappings, prior, directory="."):
    import polars as pl

    for name, table in (mappings | {"prior": pl.DataFrame({"prior": [prior]})}).items():
        table.write_parquet(f"{directory}/{name}.parquet")


def build_with_polars(path, *keys):
    mappings, prior = fit_polars_mappings(_scan_file(path), keys)
    save_mappings(mappings, prior)
    _join_with_polars(path, mappings, prior)


def transform_with_polars(path, *keys):
    import polars as pl

    mappings = {key: pl.read_parquet(f"{key}.parquet") for key in keys}
    _join_with_polars(path, mappings, pl.read_parquet("prior.parquet").item())


def copy_with_polars(path, *_keys):
    _scan_file(path).sink_parquet(OUTPUT, compression=COMPRESSION)


def build_with_duckdb(path, *keys):
    import duckdb

    ((prior,),) = duckdb.execute(f"SELECT avg(y) FROM '{path}'").fetchall()
    for key in keys:
        value = f"(sum(y) + {SMOOTHING} * {prior:.17e}) / (count(*) + {SMOOTHING})"
        duckdb.execute(
            f"COPY (SELECT {key}, {value} AS {key}_target FROM '{path}' GROUP BY {key}) TO '{key}.parquet'"
        )
    _join_with_duckdb(path, keys, f"{prior:.17e}")


def transform_with_duckdb(path, *keys):
    import duckdb

    ((prior,),) = duckdb.execute("FROM 'prior.parquet'").fetchall()
    _join_with_duckdb(path, keys, f"{prior:.17e}")


def fit_scan_with_catenc(path, *_keys):
    import polars_catenc as catenc

    catenc.Recipe.from_toml("recipe.toml").fit(_scan_file(path))


def fit_scan_with_polars(path, *keys):
    fit_polars_mappings(_scan_file(path), keys)


def encode_classes_with_catenc(path, *_keys):
    import polars_catenc as catenc

    fit, features = catenc.Recipe.from_toml("recipe.toml").fit_transform(_scan_file(path).collect())
    features.select("id", *fit.feature_names[:OUTPUT_CLASS_COUNT]).write_parquet(OUTPUT)


def encode_classes_with_sklearn(path, *keys):
    import polars as pl
    from sklearn.model_selection import PredefinedSplit
    from sklearn.preprocessing import TargetEncoder

    rows = pl.read_parquet(path)
    encoder = TargetEncoder(smooth=SMOOTHING, target_type="multiclass", cv=PredefinedSplit(rows["fold"]))
    features = encoder.fit_transform(rows.select(keys), rows["label"])
    pl.DataFrame(features[:, :OUTPUT_CLASS_COUNT]).with_columns(rows["id"]).write_parquet(OUTPUT)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
