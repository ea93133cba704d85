"""The package in a project: rollbacks, other adapters, dbt's docs, and the compiled SQL."""

import shutil

import polars as pl
import pytest

from tests.contract.checks import build_recipe_dict
from tests.dbt.project import PACKAGE
from tests.dbt.test_frozen import read_counts, write_car_models, write_recipe
from tests.engines import add_row_ids

REFIT_ALL = ("--vars", "{catenc_refit: all}")
ROLLBACK = ("--select", "encodings", "--vars", "{catenc_rollback: [encodings]}")


def read_fit_version(project):
    return project.read_table("encodings", "kind").select("fit_id", "fitted_at").unique().row(0)


def test_rollback_restores_previous_fit(new_project, adapter):
    project = new_project(adapter)
    cars = write_car_models(project, tests=[])
    project.run_dbt("run")
    first_version = read_fit_version(project)
    if adapter == "duckdb":
        assert "no previous fit" in project.get_results("run", *ROLLBACK)["encodings"].message

    project.warehouse.run_script(f"INSERT INTO {cars} VALUES ('oak', 3)")
    project.run_dbt("run", "--select", "encodings", *REFIT_ALL)
    fit_id, fitted_at = read_fit_version(project)
    assert fit_id != first_version[0] and fitted_at >= first_version[1]
    assert read_counts(project) == [3, 3, 1, 3]

    project.run_dbt("run", *ROLLBACK)
    assert read_fit_version(project) == first_version
    assert read_counts(project) == [2, 2, 1, 2]
    assert set(project.read_table("encodings__previous", "kind")["fit_id"]) == {fit_id}


def test_refit_adds_version_columns_to_older_fit_table(new_project, adapter):
    project = new_project(adapter)
    write_car_models(project, tests=[])
    project.run_dbt("run", "--select", "encodings")
    table = f"{project.warehouse.schema}.encodings"
    for statement in (
        f"CREATE TABLE {table}_copy AS SELECT name, kind, level, row_count, n, value, recipe_id FROM {table}",
        f"DROP TABLE {table}",
        f"CREATE TABLE {table} AS SELECT * FROM {table}_copy",
    ):
        project.warehouse.run_script(statement)
    project.run_dbt("run", "--select", "encodings", *REFIT_ALL)
    assert None not in read_fit_version(project)
    assert project.read_table("encodings__previous", "kind")["fit_id"].is_null().all()


def test_unsupported_adapter_fails_only_package_models_until_project_adds_it(new_project, tmp_path):
    """DuckDB stands for an unsupported adapter, in a copy of the package that has no macros for it."""
    package = shutil.copytree(PACKAGE, tmp_path / "sql")
    names = []
    for path in (package / "macros/generated").iterdir():
        text = path.read_text(encoding="utf-8")
        names += [
            line.split("duckdb__")[1].split(" -%}")[0]
            for line in text.splitlines()
            if "macro duckdb__" in line
        ]
        path.write_text(text.replace("duckdb__", "other__"), encoding="utf-8")
    project = new_project("duckdb", {"local": str(package)})
    write_car_models(project)
    results = project.get_results("run")
    assert (results["makes"].status, results["encodings"].status) == ("success", "error")
    assert "defining the macro duckdb__catenc_" in results["encodings"].message

    macros = [f"{{% macro duckdb__{name} %}}{{{{ catenc.other__{name} }}}}{{% endmacro %}}" for name in names]
    project.write_file("macros/adapter.sql", "\n".join(macros))
    project.run_dbt("run")
    assert read_counts(project) == [2, 2, 1]


def test_docs_show_only_public_macros(new_project):
    macros = new_project("duckdb").run_dbt("parse", "--warn-error").macros.values()
    shown = {macro.name for macro in macros if macro.package_name == "catenc" and macro.docs.show}
    tests = {"test_no_drift", "test_unseen_share"}
    assert shown == {"fit", "transform", "fit_transform", "materialization_catenc_fit_default", *tests}


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_transform_of_four_columns_compiles_to_at_most_50_lines(new_project, engine):
    project = new_project(engine)
    rows = pl.DataFrame({"a": ["x", "y"], "b": ["x", None], "c": [1, 2], "d": [True, False], "y": [1.0, 2.0]})
    source = project.add_source("rows", add_row_ids(rows))
    recipe = build_recipe_dict({"method": "target", "columns": ["a", "b", "c", "d"]}, target="y")
    project.write_model("encodings", f"catenc.fit({source}, {recipe})")
    project.write_model("features", f"catenc.transform({source}, ref('encodings'), {recipe})")
    result = project.get_results("run")["features"]
    assert result.status == "success", result.message
    assert len(result.node.compiled_code.splitlines()) <= 50, result.node.compiled_code


def test_fit_transform_disables_jit_only_for_its_own_model(new_project):
    project = new_project("postgres")
    source = project.add_source("rows", add_row_ids(pl.DataFrame({"c": ["x", "y"]})))
    select = "{{ config(materialized='table') }} SELECT *, current_setting('jit') AS jit FROM "
    features = f"{{{{ catenc.fit_transform({source}, {build_recipe_dict('count')}) }}}}"
    project.write_file("models/features.sql", f"{select}({features}) AS features")
    project.write_file(
        "models/downstream.sql", select + "(SELECT 1 AS one FROM {{ ref('features') }}) AS features"
    )
    project.run_dbt("run")
    assert project.read_table("features", "jit")["jit"].to_list() == ["off", "off"]
    assert project.read_table("downstream", "jit")["jit"].to_list() == ["on", "on"]


def test_view_fails_after_key_type_changes(new_project):
    project = new_project("duckdb")
    cars = write_car_models(project, tests=[])
    project.run_dbt("run")
    project.warehouse.run_script(f"ALTER TABLE {cars} ALTER make TYPE INTEGER USING length(make)")
    with pytest.raises(project.warehouse.error, match="no longer has the type text"):
        read_counts(project)

    project.run_dbt("run", "--select", "encodings", *REFIT_ALL)
    project.warehouse.run_script(f"ALTER TABLE {cars} ALTER make TYPE VARCHAR")
    with pytest.raises(project.warehouse.error, match="changed the type of a key"):
        read_counts(project)


def test_slim_ci_reads_production_fit_until_recipe_changes(new_project):
    project = new_project("duckdb")
    cars = write_car_models(project, tests=[])
    project.run_dbt("run", "--target-path", "production")
    project.warehouse.run_script(f"INSERT INTO {cars} VALUES ('oak', 3)")
    project.warehouse.schema = "ci"
    output = project.warehouse.output | {"schema": "ci"}
    project.write_yaml("profiles.yml", {"shop": {"target": "ci", "outputs": {"ci": output}}})
    arguments = ("build", "--select", "state:modified+", "--defer", "--state", "production")

    with (project.directory / "models/features.sql").open("a") as model:
        model.write("-- edited")
    assert set(project.get_results(*arguments)) == {"features"}
    assert read_counts(project) == [2, 2, 1, 2]
    project.run_dbt("compile", "--no-introspect")

    write_recipe(project, {"encode": [{"method": "count", "columns": ["make"], "unseen": "null"}]})
    assert set(project.get_results(*arguments)) == {"encodings", "features"}
    assert read_counts(project) == [3, 3, 1, 3]
