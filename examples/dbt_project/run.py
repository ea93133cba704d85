"""Builds this project on DuckDB. It needs dbt-duckdb, and runs from any folder."""

import os
import subprocess
import sys
from pathlib import Path

CATENC = [sys.executable, "-m", "polars_catenc"]
DBT = [sys.executable, "-c", "from dbt.cli.main import cli; cli()"]
STEPS = [
    # One way in: fit in Python, and write that fit as models. Your own project would commit them.
    [
        *CATENC,
        "fit",
        "../quickstart/cars.csv",
        "--recipe",
        "../quickstart/recipe.toml",
        "--out",
        "cars.catenc",
    ],
    [*CATENC, "dbt", "cars.catenc", "--ref", "cars_new", "--out", "models/from_python"],
    # The other: the package, whose macros the models in models/ call.
    [*DBT, "deps"],
    [*DBT, "build"],
]

for step in STEPS:
    subprocess.run(
        step, cwd=Path(__file__).parent, env=os.environ | {"DBT_VERSION_CHECK": "false"}, check=True
    )
