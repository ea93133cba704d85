"""Times each adapter of a case, and checks its result against that of polars-catenc."""

from dataclasses import dataclass, field

import polars as pl
import psutil

from tests.benchmarks.speed.adapter import CATENC_GROUP, LIBRARY_GROUP
from tests.benchmarks.speed.agreement import EQUAL, count_levels, select_sample_indices
from tests.benchmarks.speed.data import DataStore, list_key_columns
from tests.benchmarks.speed.results import Comparison, Timing
from tests.benchmarks.speed.worker import Worker, WorkerError

CATENC_TIMEOUT_SECONDS = 300
# A peer that is this many times slower than the fastest of its group runs in no further round.
MAX_REPEATED_RATIO = 1.5


@dataclass
class BenchmarkRunner:
    store: DataStore
    max_round_count: int = 3
    timeout_factor: float = 1.0
    _workers: dict = field(default_factory=dict)

    def generate_files(self, case):
        self.store.scan_rows(case.data)
        if case.file_format:
            self.store.get_file(case.data, case.file_format)

    def run_case(self, case):
        self.generate_files(case)
        timings = {
            adapter: Timing(adapter.name, adapter.group)
            for adapter in case.adapters
            if adapter.supports_case(case)
        }
        comparison, samples = Comparison(case.label, case.row_count, list(timings.values())), {}
        for _ in range(min(case.round_count, self.max_round_count)):
            for adapter in [
                adapter for adapter in timings if self._needs_round(timings[adapter], comparison)
            ]:
                self._measure_adapter(adapter, case, timings[adapter], samples)
        for adapter in timings:
            self._get_worker(adapter).close_case()
        if expected := samples.pop(case.adapters[0], None):
            for adapter, actual in samples.items():
                self._check_agreement(adapter, case, timings[adapter], expected, actual)
        return comparison

    def _needs_round(self, timing, comparison):
        if timing.error or not timing.times:
            return not timing.error
        return timing.seconds <= MAX_REPEATED_RATIO * comparison.find_fastest(timing.group).seconds

    def _measure_adapter(self, adapter, case, timing, samples):
        if not adapter.is_installed():
            timing.error = "not installed"
            return
        worker, is_first_round = self._get_worker(adapter), not timing.times
        timeout = CATENC_TIMEOUT_SECONDS if adapter.group == CATENC_GROUP else case.timeout_seconds
        try:
            if is_first_round:
                worker.call_method("prepare_case", adapter, case, self.store)
            seconds, peak_bytes = worker.call_method("measure_call", timeout=timeout * self.timeout_factor)
            if is_first_round and adapter.get_agreement(case):
                samples[adapter] = worker.call_method("sample_result")
        except WorkerError as error:
            timing.error, timing.timeout_seconds = str(error), error.timeout_seconds
        else:
            timing.times.append(seconds)
            timing.peak_bytes = peak_bytes and max(peak_bytes, timing.peak_bytes or 0)

    def _check_agreement(self, adapter, case, timing, expected, actual):
        (expected_row_count, expected), (row_count, actual) = expected, actual
        agreement, keys = adapter.get_agreement(case), None
        timing.agreement = agreement.description
        if row_count != expected_row_count:
            timing.disagrees = True
            return
        if agreement is not EQUAL or case.data.has_nulls:
            keys = self._sample_keys(case)
            if case.data.has_nulls and adapter.group == LIBRARY_GROUP:
                # Each library has its own rule for a null key.
                is_complete = keys.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
                keys, expected, actual = (frame.filter(is_complete) for frame in (keys, expected, actual))
            keys = count_levels(keys)
        timing.disagrees = not agreement.predicate(expected, actual, keys)

    def _sample_keys(self, case):
        rows, indices = case.scan_rows(self.store), select_sample_indices(case.data.row_count)
        sample = rows.with_row_index().filter(pl.col("index").is_in(indices.tolist()))
        return sample.select(list_key_columns(rows.collect_schema())).collect()

    def _get_worker(self, adapter):
        return self._workers.setdefault(adapter, Worker(max_bytes=0.4 * psutil.virtual_memory().total))

    def close(self):
        for worker in self._workers.values():
            worker.stop()
