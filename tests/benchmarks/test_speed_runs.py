"""The speed benchmark on tiny inputs: it runs, and the results agree. No time is asserted."""

from dataclasses import replace
from xml.etree import ElementTree

import polars as pl
import pytest

from tests.benchmarks.speed import agreement, commands, sections, tables
from tests.benchmarks.speed.__main__ import main
from tests.benchmarks.speed.adapter import CATENC_GROUP, LIBRARY_GROUP, POLARS_GROUP
from tests.benchmarks.speed.case import Case
from tests.benchmarks.speed.catenc_adapters import Eager
from tests.benchmarks.speed.data import DataStore, SyntheticData
from tests.benchmarks.speed.frame_peers import PolarsDs
from tests.benchmarks.speed.page import update_page
from tests.benchmarks.speed.results import Comparison, Timing, append_result, load_results
from tests.benchmarks.speed.runner import BenchmarkRunner
from tests.benchmarks.speed.settings import OUT_OF_FOLD, SETTINGS
from tests.benchmarks.speed.worker import Worker, WorkerError, WorkerSession

pytestmark = pytest.mark.filterwarnings("ignore")

TINY_DATA = SyntheticData(1_000)


class InProcessWorker(WorkerSession):
    """Tiny inputs need no timeout, so these tests avoid starting a process per adapter."""

    is_warm = True

    def call_method(self, method_name, *arguments, timeout=None):
        return getattr(self, method_name)(*arguments)

    def close_case(self):
        self.adapter.close()


class InProcessRunner(BenchmarkRunner):
    def _get_worker(self, adapter):
        return self._workers.setdefault(adapter, InProcessWorker())


@pytest.fixture
def runner(tmp_path, monkeypatch):
    monkeypatch.setattr("tests.benchmarks.speed.adapter.MIN_TIMING_SECONDS", 1e-9)
    return InProcessRunner(DataStore(tmp_path), max_round_count=1)


def assert_peers_agree(runner, cases):
    comparisons = [runner.run_case(case) for case in cases]
    assert [failure for comparison in comparisons for failure in comparison.list_failures()] == []
    assert any(timing.agreement for comparison in comparisons for timing in comparison.timings)


@pytest.mark.slow
@pytest.mark.parametrize("library", sections.LIBRARIES, ids=lambda library: library.name)
def test_library_results_agree(runner, library):
    if not library.is_installed():
        pytest.skip(f'{library.name} is not installed: pip install ".[bench]"')
    # polars-ds imputes the mode with a list method that Polars rejects for strings.
    cases = [
        Case(name, TINY_DATA, (Eager, library))
        for name in SETTINGS
        if (library, name) != (PolarsDs, "Impute")
    ]
    assert_peers_agree(runner, filter(library.supports_case, cases))


@pytest.mark.parametrize("section_name", ["eager", "lazy", "scan", "fold", "time", "group", "option"])
def test_hand_written_results_agree(runner, section_name):
    cases = [
        replace(
            case,
            data=case.data.scale_rows(0),
            adapters=tuple(adapter for adapter in case.adapters if adapter.group != LIBRARY_GROUP),
        )
        for case in getattr(sections, f"list_{section_name}_cases")()
        if not case.data.has_long_keys
    ]
    assert_peers_agree(runner, dict.fromkeys(cases))


@pytest.mark.slow
def test_command_results_agree(runner):
    cases = [*sections.list_command_cases(), *list(sections.list_memory_cases())[-1:]]
    assert_peers_agree(runner, [replace(case, data=case.data.scale_rows(0)) for case in cases])


def test_command_reports_peak_memory(runner):
    case = Case(OUT_OF_FOLD, TINY_DATA, (commands.PolarsImport,))
    assert 10e6 < runner.run_case(case).timings[0].peak_bytes < 1e9


class OffByOne(Eager):
    name = "off by one"
    group = POLARS_GROUP

    def fit_transform(self, rows):
        return super().fit_transform(rows) + 1


def test_disagreement_is_a_failure(runner):
    comparison = runner.run_case(Case("Count", TINY_DATA, (Eager, OffByOne)))
    assert comparison.list_failures() == [
        "Count: hand-written Polars (off by one) disagrees, expected: equal"
    ]


@pytest.mark.parametrize(
    "name", ["EQUAL", "COLUMN_ORDER", "RELABELLED", "CONSTANT_PER_LEVEL", "CLOSE", "CORRELATED"]
)
def test_no_check_accepts_rows_out_of_order(name):
    frame = SyntheticData(5_000, (10,)).generate_frame()
    means, levels = frame.select(pl.col("amount").mean().over("c0")), agreement.count_levels(frame[:, :1])
    predicate = getattr(agreement, name).predicate
    assert predicate(means, means, levels)
    assert not predicate(means, means.reverse(), levels)


def test_worker_over_memory_limit_raises():
    with pytest.raises(WorkerError, match="out of memory"):
        Worker(max_bytes=1).call_method("close_case")


def make_comparison(**peer_fields):
    timings = [Timing("", CATENC_GROUP, [2.0, 1.0]), Timing("scikit-learn", LIBRARY_GROUP, **peer_fields)]
    return Comparison("Count", 1_000, timings)


@pytest.mark.parametrize(
    ("peer_fields", "expected"),
    [
        ({"times": [5.0, 4.0]}, "4,000 (4.0x)"),
        ({"times": [0.5], "peak_bytes": 3e8}, "500 (0.50x), 300 MB"),
        ({"timeout_seconds": 4.0, "error": "timed out"}, "> 4,000 (> 4.0x)"),
        ({"error": "failed: ValueError"}, "failed"),
    ],
)
def test_table_shows_the_time_and_ratio(peer_fields, expected):
    table = tables.render_group_table([make_comparison(**peer_fields)])
    assert table.splitlines()[-1] == f"| Count | 1,000 | 1,000 | scikit-learn: {expected} |"


def test_page_and_chart_use_the_last_stored_result(tmp_path):
    page, results = tmp_path / "page.md", tmp_path / "results.jsonl"
    page.write_text("Before.\n\n<!-- rounds: eager -->\nstale\n<!-- end -->\n\nAfter.\n")
    for times in ([9.0, 9.0], [5.0, 4.0]):
        append_result(results, "eager", make_comparison(times=times), {})
    assert main(["--page", str(page), "--results", str(results)]) == 0
    assert page.read_text().startswith("Before.\n\n<!-- rounds: eager -->\n\n| case |")
    assert page.read_text().endswith("--- |\n| Count | 1,000 | 2.5x, 4.0x |  |\n\n<!-- end -->\n\nAfter.\n")
    assert "4.00 s" in ElementTree.parse(tmp_path / "speed.svg").getroot().itertext()
    with pytest.raises(ValueError, match="no stored results"):
        update_page(page, {}, {})


def test_main_prints_and_stores_the_selected_case(tmp_path, capsys):
    results = tmp_path / "results.jsonl"
    selection = ["small", "--case=^Count, 1,000 rows", "--peer=^$", "--rounds=1"]
    assert main([*selection, f"--data={tmp_path}", f"--results={results}"]) == 0
    assert "| Count | 1,000 |" in capsys.readouterr().out
    (comparison,) = load_results(results)[0]["small"]
    assert [len(timing.times) for timing in comparison.timings] == [1]
