"""What a release stored still opens, updates, republishes and rebuilds, with that release's results."""

import json
import lzma
import pickle
import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone

import polars_catenc as catenc
from tests.contract.checks import assert_columns
from tests.dbt import project as dbt_projects
from tests.engines import POLARS_ENGINES

RELEASES = {
    release: Path(__file__).parents[1] / "fixtures" / f"release_{release.replace('.', '_')}"
    for release in ("0.1.0", "0.2.0")
}
# The first release's directory also has the input rows of every release, and the only databases.
FIXTURES = RELEASES["0.1.0"]
TRAIN, BATCH, NEW = (pl.read_parquet(FIXTURES / f"{name}.parquet") for name in ("train", "batch", "new"))
FIT_IDS = {
    (release, name): fit_id
    for release, directory in RELEASES.items()
    for name, fit_id in json.loads((directory / "expected/fit_ids.json").read_bytes()).items()
}

pytestmark = pytest.mark.filterwarnings("ignore::polars_catenc.LeakageWarning")


def list_fits(suffix="", exclude=()):
    """Return the release and name of each fit that has a file `expected/<name><suffix>.parquet`."""
    return [
        (release, name)
        for release, name in FIT_IDS
        # The "intervals" fit reads pandas columns, and has tests of its own.
        if name not in ("intervals", *exclude)
        and (RELEASES[release] / "expected" / f"{name}{suffix}.parquet").exists()
    ]


def load_fit(name, release="0.1.0"):
    return catenc.load(RELEASES[release] / "fits" / f"{name}.catenc")


def read_expected(name, release="0.1.0"):
    return pl.read_parquet(RELEASES[release] / "expected" / f"{name}.parquet")


def assert_features(actual, expected):
    assert_columns(actual.select(expected.columns), expected)


def decompress_database(name, directory):
    (directory / name).write_bytes(lzma.decompress((FIXTURES / f"{name}.xz").read_bytes()))


# Fits


@pytest.mark.parametrize(("release", "name"), list(FIT_IDS))
def test_fit_keeps_id_through_load_and_save(release, name, tmp_path):
    fit = load_fit(name, release)
    fit.save(tmp_path / "fit.catenc")
    assert fit.id == catenc.load(tmp_path / "fit.catenc").id == FIT_IDS[release, name]


@pytest.mark.parametrize(("release", "name"), list_fits(exclude=["windows"]))
@pytest.mark.parametrize("engine", POLARS_ENGINES, indirect=True)
def test_fit_gives_same_features(engine, release, name):
    fit, expected = load_fit(name, release), read_expected(name, release)
    assert fit.feature_names == expected.columns
    assert_features(engine.transform(fit, NEW), expected)


def test_windowed_fit_gives_same_features_from_history():
    actual = load_fit("windows", "0.2.0").transform(NEW, history=BATCH)
    assert_features(actual, read_expected("windows", "0.2.0"))


@pytest.mark.parametrize(("release", "name"), list_fits(exclude=["windows"]))
@pytest.mark.parametrize("database", ["duckdb", "postgres"], indirect=True)
def test_fit_gives_same_features_in_sql(database, release, name):
    query = load_fit(name, release).to_sql(database.load_frame(NEW), dialect=database.dialect, columns=["id"])
    assert_features(database.run_query(query).sort("id"), read_expected(name, release))


@pytest.mark.parametrize(("release", "name"), list_fits("_updated"))
def test_fit_updates(release, name, tmp_path):
    load_fit(name, release).update(BATCH, batch="next").save(tmp_path / "fit.catenc")
    actual = catenc.load(tmp_path / "fit.catenc").transform(NEW)
    expected = read_expected(f"{name}_updated", release)
    assert_frame_equal(actual.select(expected.columns), expected, rel_tol=1e-6)


def test_fit_keeps_batch_labels():
    fit = load_fit("batches")
    assert fit.batches == ["day 1", "day 2"]
    assert fit.update(TRAIN[70:], batch="day 2").id == fit.id
    with pytest.raises(catenc.CatencError, match="day 2"):
        fit.update(BATCH, batch="day 2")


def add_intervals(rows):
    frame = rows.select("price").to_pandas()
    frame["float_edges"] = pd.cut(frame["price"], [0.0, 45.0, 52.5, 100.0])
    frame["integer_edges"] = pd.cut(frame["price"], [0, 50, 100])
    return frame


def test_interval_fit_gives_same_features_and_updates():
    fit = load_fit("intervals")
    assert_features(pl.from_pandas(fit.transform(add_intervals(NEW))), read_expected("intervals"))
    updated = fit.update(add_intervals(BATCH), batch="next")
    assert_features(pl.from_pandas(updated.transform(add_intervals(NEW))), read_expected("intervals_updated"))


def test_interval_fit_gives_same_features_by_row():
    fit = load_fit("intervals")
    actual = [fit.transform_row(row) for row in add_intervals(NEW).to_dict("records")]
    assert actual == read_expected("intervals").to_dicts()


# Pickles


def load_pickle(name, release="0.1.0"):
    return pickle.loads((RELEASES[release] / name).read_bytes())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("release", RELEASES)
def test_pickled_pipeline_predicts_and_refits(release):
    columns = ["id", "wood", "tags", "mass"]
    pipeline = load_pickle("pipeline.pickle", release)
    refitted = clone(pipeline).fit(TRAIN[columns].to_pandas(), TRAIN["price"].to_pandas())
    for model in (pipeline, pickle.loads(pickle.dumps(pipeline)), refitted):
        np.testing.assert_allclose(
            model.predict(NEW[columns].to_pandas()), read_expected("pipeline", release)["prediction"]
        )
    assert pipeline[0].get_feature_names_out().tolist() == refitted[0].get_feature_names_out().tolist()


@pytest.mark.parametrize(("release", "name"), list_fits("_training", exclude=["past_min_count"]))
def test_pickled_recipe_gives_same_training_features(release, name):
    recipe = load_pickle("recipes.pickle", release)[name]
    assert recipe.to_toml() == catenc.Recipe.from_dict(recipe.to_dict()).to_toml()
    expected = read_expected(f"{name}_training", release)
    assert_frame_equal(recipe.fit_transform(TRAIN)[1].select(expected.columns), expected, rel_tol=1e-6)


def test_pickled_recipe_cannot_pool_by_later_rows():
    """Its fit still opens, but its training features would depend on later rows."""
    with pytest.raises(catenc.CatencError, match="min_count"):
        load_pickle("recipes.pickle")["past_min_count"].fit_transform(TRAIN)


# Output directories


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("build_output", ["--recipe", FIXTURES / "recipe.toml"]),
        ("build_output", ["--recipe", "out/recipe.toml"]),
        ("suggested_output", ["--target", "price", "--columns", "wood,tags"]),
    ],
    ids=["same recipe", "own recipe", "suggested recipe"],
)
@pytest.mark.parametrize("release", RELEASES)
def test_output_directory_rebuilds(run_cli, release, name, options):
    shutil.copytree(RELEASES[release] / name, "out")
    Path("out/notes.txt").write_text("written by the user")
    pl.concat([TRAIN, BATCH]).write_parquet("train.parquet")
    run_cli("build", "train.parquet", *options, "--out", "out")
    fit = catenc.load("out/fit.catenc")
    assert pl.read_parquet("out/features.parquet").height == len(TRAIN) + len(BATCH)
    assert fit.id in Path("out/views.sql").read_text(encoding="utf-8")
    assert {path.stem for path in Path("out/mappings").iterdir()} == set(fit.mappings)
    assert Path("out/notes.txt").read_text() == "written by the user"


@pytest.mark.parametrize("release", RELEASES)
def test_output_directory_keeps_edited_file(run_cli, release):
    shutil.copytree(RELEASES[release] / "build_output", "out")
    Path("out/views.sql").write_text("-- edited")
    arguments = ["build", FIXTURES / "train.parquet", "--recipe", FIXTURES / "recipe.toml", "--out", "out"]
    assert "views.sql" in run_cli(*arguments, exit_codes={1}).err
    assert Path("out/views.sql").read_text() == "-- edited"


# Published objects


@pytest.fixture
def published_connection(tmp_path):
    decompress_database("published.duckdb", tmp_path)
    with duckdb.connect(tmp_path / "published.duckdb") as connection:
        yield connection


def read_table(connection, name):
    return connection.sql(f"FROM {name} ORDER BY id").pl()


def test_published_objects_republish_with_same_fit(published_connection):
    connection, fit = published_connection, catenc.load(FIXTURES / "build_output/fit.catenc")
    assert_features(read_table(connection, "features"), read_expected("build_output"))
    fit.publish(connection, "new_rows", view="features")
    assert_features(read_table(connection, "features"), read_expected("build_output"))
    fit.publish(connection, "train", table="training_features", training=True)
    expected = pl.read_parquet(FIXTURES / "build_output/features.parquet").select(fit.feature_names)
    assert_features(read_table(connection, "training_features"), expected)


def test_published_view_republishes_with_updated_fit(published_connection):
    fit = catenc.load(FIXTURES / "build_output/fit.catenc").update(BATCH, batch="next")
    fit.publish(published_connection, "new_rows", view="features")
    assert_features(
        read_table(published_connection, "features"), fit.transform(NEW).select(fit.feature_names)
    )
    query = "SELECT table_comment FROM information_schema.tables WHERE table_name LIKE 'features%'"
    assert {fit.id in comment for (comment,) in published_connection.sql(query).fetchall()} == {True}


@pytest.mark.parametrize("dialect", ["postgres", "spark"])
def test_published_view_republishes_on_server(request, dialect):
    database = request.getfixturevalue(f"{dialect}_database")
    storage = "USING parquet" if dialect == "spark" else ""
    database.run_script(f"CREATE TABLE release_rows {storage} AS SELECT * FROM {database.load_frame(NEW)}")
    database.run_script((FIXTURES / f"published_{dialect}.sql").read_text(encoding="utf-8"))

    def assert_view_equals(expected):
        actual = database.run_query("SELECT * FROM release_features")
        assert_features(actual.sort(expected.columns), expected.sort(expected.columns))

    assert_view_equals(read_expected("build_output"))
    original = catenc.load(FIXTURES / "build_output/fit.catenc")
    for fit in (original, original.update(BATCH, batch="next")):
        fit.publish(database.connection, "release_rows", view="release_features")
        assert_view_equals(fit.transform(NEW).select(fit.feature_names))


# dbt


@pytest.fixture
def dbt_project(tmp_path):
    """The project and warehouse of release 0.1.0, with the current dbt package installed."""
    decompress_database("warehouse.duckdb", tmp_path)
    for directory in ("models", "macros"):
        shutil.copytree(FIXTURES / "dbt_project" / directory, tmp_path / directory)
    warehouse = dbt_projects.DuckDB(tmp_path)
    yield dbt_projects.Project(tmp_path, warehouse)
    warehouse.close()


@pytest.mark.dbt
def test_dbt_fit_table_transforms_and_refits(dbt_project):
    # The fit table must stay frozen, although its source has grown.
    dbt_project.warehouse.connection.from_arrow(BATCH.to_arrow()).insert_into("train")
    dbt_project.run_dbt("build")
    assert_columns(dbt_project.read_table("features", "id"), read_expected("dbt_features").drop("price"))
    assert_features(dbt_project.read_table("new_rows_features", "id"), read_expected("build_output"))

    dbt_project.run_dbt("run", "--select", "encodings+", "--vars", "{catenc_refit: [encodings]}")
    fit = catenc.Recipe.from_toml(FIXTURES / "recipe.toml").fit(pl.concat([TRAIN, BATCH]))
    assert_features(dbt_project.read_table("features", "id"), fit.transform(NEW).select(fit.feature_names))


@pytest.mark.dbt
def test_dbt_models_regenerate(dbt_project, run_cli):
    fit = catenc.load(FIXTURES / "build_output/fit.catenc").update(BATCH, batch="next")
    fit.save("updated.catenc")
    run_cli("dbt", "updated.catenc", "--source", "raw.new_rows", "--out", "models/generated")
    dbt_project.run_dbt("build", "--select", "+new_rows_features")
    assert_features(
        dbt_project.read_table("new_rows_features", "id"), fit.transform(NEW).select(fit.feature_names)
    )
