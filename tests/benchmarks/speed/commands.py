"""Adapters that time a whole process, from interpreter start-up to exit, and measure its peak memory."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from tests.benchmarks.speed import scripts
from tests.benchmarks.speed.adapter import (
    BASELINE_GROUP,
    CATENC_GROUP,
    DUCKDB_GROUP,
    LIBRARY_GROUP,
    POLARS_GROUP,
    Adapter,
)
from tests.benchmarks.speed.agreement import CLOSE, EQUAL, select_sample_indices
from tests.reference.holdouts import hash_position

CATENC = ("-m", "polars_catenc")
# A child's peak RSS starts from its parent's, so a minimal parent process measures it.
MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
peak_rss = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak_rss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status)
"""
# A "transform" case fits on this fraction of the base rows, so that its input has unseen levels.
TRAINING_FRACTION = 0.8


class Command(Adapter):
    group = CATENC_GROUP
    package = "polars"
    success_statuses: ClassVar = (0,)
    output: ClassVar[str | None] = scripts.OUTPUT

    @classmethod
    def get_agreement(cls, case):
        return EQUAL if cls.output else None

    def list_arguments(self):
        """The arguments of the Python interpreter."""
        raise NotImplementedError

    def scan_training_rows(self):
        return self.case.scan_rows(self.store).head(int(self.case.data.base_row_count * TRAINING_FRACTION))

    def write_inputs(self):
        recipe = self.setting.build_recipe(self.keys)
        (self.directory / "recipe.toml").write_text(recipe.to_toml(), encoding="utf-8")
        if self.case.operation == "transform" and self.group == CATENC_GROUP:
            recipe.fit(self.scan_training_rows()).save(self.directory / "fit.catenc")
        elif self.case.operation == "transform" and self.output:
            scripts.save_mappings(
                *scripts.fit_polars_mappings(self.scan_training_rows(), self.keys), self.directory
            )

    def prepare_call(self):
        self.temporary_directory = tempfile.TemporaryDirectory(dir=self.store.directory)
        self.directory = Path(self.temporary_directory.name)
        self.write_inputs()

    def measure_call(self):
        command = [sys.executable, "-S", "-c", MEASUREMENT_SCRIPT, sys.executable, *self.list_arguments()]
        # An installed package has compiled bytecode, so the warm-up run must be able to cache it.
        bytecode_options = {
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(self.store.directory / "bytecode"),
        }
        process = subprocess.run(
            command, cwd=self.directory, env=os.environ | bytecode_options, capture_output=True, text=True
        )
        if process.returncode not in self.success_statuses:
            raise RuntimeError(f"exit status {process.returncode}: {process.stderr[-300:]}")
        seconds, peak_bytes = process.stdout.split()
        return float(seconds), int(peak_bytes)

    def sample_last_result(self):
        if self.output is None:
            return None
        rows = pl.scan_parquet(self.directory / self.output)
        row_count = rows.select(pl.len()).collect().item()
        if row_count != self.case.data.row_count:
            raise RuntimeError(f"{self.output} has {row_count} rows, expected {self.case.data.row_count}")
        sample = rows.filter(pl.col("id").is_in(select_sample_indices(row_count).tolist())).sort("id")
        return row_count, self.extract_features(sample.collect())

    def close(self):
        self.temporary_directory.cleanup()


class CatencBuild(Command):
    name = "catenc build"

    def list_arguments(self):
        # A new directory for each run, so that no run replaces an earlier build.
        self.output = f"{tempfile.mkdtemp(dir=self.directory)}/{scripts.OUTPUT}"
        return [*CATENC, "build", self.file, "--recipe", "recipe.toml", "--out", Path(self.output).parent]


class CatencTransform(Command):
    name = "catenc transform"

    def list_arguments(self):
        (self.directory / self.output).unlink(missing_ok=True)
        return [*CATENC, "transform", "fit.catenc", self.file, "--out", self.output]


class CatencSuggest(Command):
    name = "catenc suggest"
    output = None

    def list_arguments(self):
        return [*CATENC, "suggest", self.file, "--target", "y"]


class CatencCheck(Command):
    name = "catenc check"
    success_statuses = (0, 3)  # 3 reports drift
    output = None

    def list_arguments(self):
        return [*CATENC, "check", "fit.catenc", self.file]


class CatencUpdate(Command):
    name = "catenc update"
    output = None

    def list_arguments(self):
        updated_fit = f"{tempfile.mkdtemp(dir=self.directory)}/fit.catenc"
        return [*CATENC, "update", "fit.catenc", self.file, "--batch", "new", "--out", updated_fit]


class CatencReport(Command):
    name = "catenc report"
    output = None

    def list_arguments(self):
        return [*CATENC, "report", "fit.catenc", self.file, "--out", "report.html"]


class CatencHelp(Command):
    name = "catenc --help"
    output = None

    def list_arguments(self):
        return [*CATENC, "--help"]


class CatencImport(Command):
    name = "import polars_catenc"
    output = None

    def list_arguments(self):
        return ["-c", self.name]


class PolarsImport(CatencImport):
    name = "import polars"
    group = BASELINE_GROUP


class Script(Command):
    function: ClassVar[str]  # in scripts.py

    def list_arguments(self):
        return ["-P", scripts.__file__, self.function, self.file, *self.keys]


class PolarsBuild(Script):
    name = "in-sample joins"
    group = POLARS_GROUP
    function = "build_with_polars"

    @classmethod
    def get_agreement(cls, case):
        return CLOSE if case.setting.holdout else EQUAL


class DuckDBBuild(PolarsBuild):
    group = DUCKDB_GROUP
    function = "build_with_duckdb"


class PolarsTransform(Script):
    name = "joins"
    group = POLARS_GROUP
    function = "transform_with_polars"


class DuckDBTransform(PolarsTransform):
    group = DUCKDB_GROUP
    function = "transform_with_duckdb"


class PolarsCopy(Script):
    name = "copy to Parquet"
    group = BASELINE_GROUP
    function = "copy_with_polars"
    output = None


class CatencScanFit(Script):
    name = "fit"
    function = "fit_scan_with_catenc"
    output = None


class PolarsScanFit(CatencScanFit):
    name = "group_by"
    group = POLARS_GROUP
    function = "fit_scan_with_polars"


class CatencClasses(Script):
    name = "fit_transform"
    function = "encode_classes_with_catenc"

    @property
    def file(self):
        return self.directory / "rows.parquet"

    def write_inputs(self):
        super().write_inputs()
        ids = np.arange(self.frame.height)
        self.frame.with_columns(id=ids, fold=hash_position(ids, seed=0) % 5).write_parquet(self.file)


class ScikitLearnClasses(CatencClasses):
    name = "scikit-learn"
    group = LIBRARY_GROUP
    function = "encode_classes_with_sklearn"
