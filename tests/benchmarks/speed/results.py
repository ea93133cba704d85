"""Measurements, and the JSON Lines file that stores them."""

import json
from dataclasses import asdict, dataclass, field

from tests.benchmarks.speed.adapter import CATENC_GROUP, LIBRARY_GROUP


@dataclass
class Timing:
    name: str
    group: str
    times: list[float] = field(default_factory=list)  # in seconds, one for each round
    peak_bytes: int | None = None  # the maximum over the rounds
    timeout_seconds: float | None = None
    error: str | None = None
    agreement: str | None = None
    disagrees: bool = False

    @property
    def seconds(self):
        """The best time. After a timeout it is a lower bound, and after another error None."""
        return min(self.times, default=self.timeout_seconds)


@dataclass
class Comparison:
    label: str
    row_count: int
    timings: list[Timing]  # polars-catenc first

    def find_fastest(self, group):
        timings = [timing for timing in self.timings if timing.group == group]
        return min(timings, key=lambda timing: timing.seconds or float("inf"), default=None)

    def list_failures(self):
        """A disagreement is a failure, and so is an error anywhere but in another library."""
        return [
            f"{self.label}: {timing.group} ({timing.name}) "
            + (timing.error or f"disagrees, expected: {timing.agreement}")
            for timing in self.timings
            if timing.disagrees
            or (
                timing.error
                and timing.group != LIBRARY_GROUP
                and (timing.group == CATENC_GROUP or not timing.timeout_seconds)
            )
        ]


def append_result(file, section_name, comparison, environment):
    record = {"section": section_name, "environment": environment, **asdict(comparison)}
    with file.open("a", encoding="utf-8") as stream:
        print(json.dumps(record), file=stream)


def load_results(file):
    """The comparisons of each section, and the last run's environment. A rerun replaces its case's result."""
    sections, environment = {}, {}
    for line in file.read_text(encoding="utf-8").splitlines():
        record = json.loads(line)
        timings = [Timing(**timing) for timing in record["timings"]]
        comparison, environment = (
            Comparison(record["label"], record["row_count"], timings),
            record["environment"],
        )
        sections.setdefault(record["section"], {})[comparison.label, comparison.row_count] = comparison
    return {name: list(comparisons.values()) for name, comparisons in sections.items()}, environment
