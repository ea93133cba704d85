"""The benchmark's interface to a peer, or to one interface of polars-catenc."""

import time
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from typing import ClassVar

import polars as pl

from tests.benchmarks.speed.agreement import EQUAL, select_sample_indices
from tests.benchmarks.speed.data import list_key_columns

# Each group is a column of the tables, which shows the group's fastest adapter.
CATENC_GROUP = "polars-catenc"
LIBRARY_GROUP = "fastest library"
POLARS_GROUP = "hand-written Polars"
DUCKDB_GROUP = "hand-written DuckDB"
BASELINE_GROUP = "baseline"
# A faster call is repeated for this long, and its minimum time is reported.
MIN_TIMING_SECONDS = 0.04
FILTER_FRACTION = 0.01


class Adapter:
    """Performs one case. Only the method that `case.operation` names is timed."""

    name: ClassVar[str]
    group: ClassVar[str] = LIBRARY_GROUP
    package: ClassVar[str]
    # The names of the supported settings. None stands for all.
    encoders: ClassVar = None
    # The agreement for each setting whose result is not expected to be equal.
    differences: ClassVar[dict] = {}

    def __init__(self, case, store):
        self.case, self.store, self.setting, self.target = case, store, case.setting, case.setting.target
        self.keys = list_key_columns(case.scan_rows(store).collect_schema())
        self.library = import_module(self.package)

    @classmethod
    def supports_case(cls, case):
        return cls.encoders is None or case.setting_name in cls.encoders

    @classmethod
    def is_installed(cls):
        return find_spec(cls.package.partition(".")[0]) is not None

    @classmethod
    def get_agreement(cls, case):
        """How the result must match that of polars-catenc, or None for a baseline with no features."""
        return cls.differences.get(case.setting_name, EQUAL)

    @cached_property
    def frame(self):
        frame = self.case.scan_rows(self.store).collect()
        chunks = frame.iter_slices(-(-frame.height // self.case.data.chunk_count))
        return pl.concat([chunk.rechunk() for chunk in chunks], rechunk=False)

    @property
    def file(self):
        return self.store.get_file(self.case.data, self.case.file_format)

    @property
    def filter_limit(self):
        """The query of a filtered case keeps the rows whose `id` is below this value."""
        return int(self.case.data.row_count * FILTER_FRACTION)

    def convert_input(self, frame):
        """`frame` in the library's fastest input format."""
        return frame

    def convert_batch(self, frame):
        """`convert_input` for the rows that a "transform" case encodes."""
        return self.convert_input(frame)

    def scan_file(self):
        return pl.scan_parquet(self.file)

    def fit(self, rows):
        raise NotImplementedError

    def transform(self, fitted, rows):
        return fitted.transform(rows)

    def fit_transform(self, rows):
        return self.transform(self.fit(rows), rows)

    def prepare_call(self):
        rows = self.scan_file() if self.case.file_format else self.convert_input(self.frame)
        if self.case.operation == "transform":
            fitted = self.fit(rows)
            batch = self.scan_file() if self.case.file_format else self._load_batch(self.case.row_count)
            self.call = partial(self.transform, fitted, batch)
        else:
            self.call = partial(getattr(self, self.case.operation), rows)

    def _load_batch(self, row_count):
        return self.convert_batch(self.frame.tail(row_count))

    def measure_call(self):
        """The seconds of one call, and its peak memory in bytes if that is measured."""
        times = []
        while sum(times) < MIN_TIMING_SECONDS:
            self.result = None
            start = time.perf_counter()
            self.result = self.call()
            times.append(time.perf_counter() - start)
        return min(times), None

    def sample_last_result(self):
        result, self.result = self.result, None
        if self.case.operation == "fit":
            result = self.transform(result, self._load_batch(5_000))
        return self.sample_result(result)

    def extract_features(self, result):
        return result.select(list_key_columns(result.columns))

    def sample_result(self, result):
        """The row count of `result`, and the features of a sample of its rows in input order."""
        result = pl.DataFrame(result)
        indices = select_sample_indices(result.height)
        if "row_index" in result.columns:
            sample = (
                result.filter(pl.col("row_index").is_in(indices.tolist())).sort("row_index").drop("row_index")
            )
        else:
            sample = result[indices]
        features = self.extract_features(sample)
        # Copied through lists, so that the sample does not keep the result's string buffers.
        return result.height, pl.DataFrame(features.to_dict(as_series=False), schema=features.schema)

    def close(self):
        """Removes any temporary files."""


def create_duckdb_table(connection, frame, name="input_rows"):
    """Copies `frame` into DuckDB's own storage, with a `row_index` because a join reorders rows."""
    connection.register("arrow_rows", frame.with_row_index("row_index").to_arrow())
    connection.execute(f"CREATE OR REPLACE TABLE {name} AS FROM arrow_rows")
    connection.unregister("arrow_rows")
    return name
