"""What `catenc transform` prints and rejects, for files and for database tables."""

import re
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

from polars_catenc import Count, MultiHot, Ordinal, Recipe, Target
from tests.databases import Postgres


@pytest.fixture(params=["parquet", "csv", "duckdb", "postgres"])
def store_rows(request, run_cli):
    """A function that stores a frame, and returns the DATA arguments that read it."""

    def store(rows):
        if request.param == "postgres":
            url = request.getfixturevalue("postgres_url")
            database = Postgres(url)
            request.addfinalizer(database.close)
            return [f"{database.schema}.{database.load_frame(rows)}", "--database", url]
        if request.param == "duckdb":
            with duckdb.connect("batch.duckdb") as connection:
                connection.execute("CREATE OR REPLACE TABLE batch AS FROM rows")
            return ["batch", "--database", "batch.duckdb"]
        getattr(rows, f"write_{request.param}")(f"batch.{request.param}")
        return [f"batch.{request.param}"]

    return store


def make_cities(**counts):
    cities = [None if city == "null" else city for city, count in counts.items() for _ in range(count)]
    return pl.DataFrame({"city": cities}).with_row_index("id").with_columns(pl.col("id").cast(int), size=1)


def parse_fractions(output):
    return dict(re.findall(r"^(\S.*?)\s+([\d.]+%)$", output, re.MULTILINE))


def test_unseen_fractions_are_printed(run_cli, store_rows):
    recipe = Recipe(Ordinal("city", merge={"Christiania": "Oslo"}), Count(["size", ["city", "size"]]))
    recipe.fit(make_cities(Lima=2, Oslo=1, null=1)).save("fit")
    data = store_rows(make_cities(Lima=60, Christiania=4, Rome=25, LIMA=1, null=10))
    output = run_cli("transform fit --out out.parquet", *data).out
    assert parse_fractions(output) == {"city": "26.0%", "size": "0%", "city, size": "30.0%"}
    codes = pl.read_parquet("out.parquet").sort("id")["city_ordinal"]
    assert codes.head(90).to_list() == [0] * 60 + [1] * 4 + [-1] * 26


@pytest.mark.parametrize("encoding", [Count("city"), Count([["city", "size"]]), MultiHot("city", "|")])
def test_respelled_levels_are_rejected_unless_normalized(run_cli, store_rows, encoding):
    training_rows, data = make_cities(Lima=2, Oslo=1), store_rows(make_cities(Lima=90, Rome=8, OSLO=2))
    Recipe(encoding).fit(training_rows).save("fit")
    Path("out.csv").write_text("previous")
    error = run_cli("transform fit --out out.csv", *data, status=1).err
    assert "'city'" in error and "2.0% of rows" in error and "normalize" in error
    assert Path("out.csv").read_text() == "previous"

    Recipe(encoding.with_options(normalize=True)).fit(training_rows).save("fit")
    assert list(parse_fractions(run_cli("transform fit --out out.csv", *data).out).values()) == ["8.0%"]


def test_training_rows_require_in_sample(run_cli, store_rows):
    generator = np.random.default_rng(0)
    rows = pl.DataFrame({"k": generator.integers(100, size=2_000), "y": generator.integers(2, size=2_000)})
    Recipe(Target("k"), target="y").fit(rows.head(1_000)).save("fit")
    data = store_rows(rows.head(1_000).reverse())
    assert "--in-sample" in run_cli("transform fit --out out.parquet", *data, status=1).err
    assert not Path("out.parquet").exists()
    run_cli("transform fit --out out.parquet --in-sample", *data)
    run_cli("transform fit --out out.parquet", *store_rows(rows.tail(1_000)))


@pytest.mark.parametrize("data", ["batch.parquet", "batch --database batch.duckdb"])
def test_list_items_are_counted(run_cli, data):
    Recipe(MultiHot("tags")).fit(pl.DataFrame({"tags": [["a", "b"]]})).save("fit")
    pl.DataFrame({"tags": [["a", "c", "c"], [], ["b", None], ["a"]]}).write_parquet("batch.parquet")
    with duckdb.connect("batch.duckdb") as connection:
        connection.execute("CREATE TABLE batch AS FROM 'batch.parquet'")
    output = run_cli(f"transform fit {data} --out out.parquet").out
    assert parse_fractions(output) == {"tags": "25.0%"}


@pytest.mark.parametrize("input_format", ["parquet", "csv"])
def test_suggested_fold_key_leaves_measurements_numeric(run_cli, input_format):
    generator = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            "k": [f"v{code}" for code in generator.integers(100, size=500)],
            "amount": generator.normal(size=500).round(3),
            "y": generator.integers(2, size=500),
        }
    )
    getattr(pl.concat([rows] * 2), f"write_{input_format}")(f"doubled.{input_format}")
    run_cli(f"build doubled.{input_format} --target y --out out")
    features = pl.read_parquet("out/features.parquet")
    assert features["amount"].to_list() == rows["amount"].to_list() * 2
    assert features.head(500).equals(features.tail(500))


@pytest.mark.parametrize("encoding", [Count("city"), MultiHot("city", "|")])
@pytest.mark.parametrize("output", ["out.parquet", "out.csv", "out.arrow", "out.jsonl"])
@pytest.mark.parametrize("input_format", ["parquet", "csv"])
def test_only_selected_rows_are_counted(run_cli, input_format, output, encoding):
    Recipe(encoding).fit(make_cities(Lima=2, Oslo=1)).save("fit")
    getattr(make_cities(Lima=75, Rome=25, OSLO=100), f"write_{input_format}")(f"batch.{input_format}")
    printed = run_cli(f"transform fit batch.{input_format} --out {output} --where id<100").out
    assert parse_fractions(printed) == {"city": "25.0%"}


def test_rejected_batch_leaves_no_temporary_file(run_cli):
    Recipe(Count("city")).fit(make_cities(Lima=2, Oslo=1)).save("fit")
    make_cities(Lima=90, OSLO=10).write_parquet("batch.parquet")
    paths = set(Path().iterdir())
    run_cli("transform fit batch.parquet --out out.parquet", status=1)
    assert set(Path().iterdir()) == paths


@pytest.mark.parametrize("max_pending_rows", [0, 100], ids=["each batch", "some batches"])
def test_respelled_rows_are_counted_once_across_batches(run_cli, monkeypatch, max_pending_rows):
    monkeypatch.setattr("polars_catenc._core.thresholds.MAX_PENDING_UNSEEN_ROWS", max_pending_rows)
    Recipe(Count("city")).fit(make_cities(Lima=2, Oslo=1)).save("fit")
    make_cities(Lima=700, Rome=50, OSLO=250).write_parquet("rows.parquet", row_group_size=70)
    assert "25.0% of rows" in run_cli("transform fit rows.parquet --out out.csv", status=1).err
