"""Comparisons as Markdown tables."""

from tests.benchmarks.speed.adapter import (
    BASELINE_GROUP,
    CATENC_GROUP,
    DUCKDB_GROUP,
    LIBRARY_GROUP,
    POLARS_GROUP,
)

GROUP_ORDER = (CATENC_GROUP, LIBRARY_GROUP, POLARS_GROUP, DUCKDB_GROUP, BASELINE_GROUP)


def format_number(number):
    return f"{number:,.0f}" if number >= 99.5 else f"{number:.3g}"


def format_ratio(ratio):
    return f"{ratio:,.0f}x" if ratio >= 9.95 else f"{ratio:.1f}x" if ratio >= 2 else f"{ratio:.2f}x"


def format_timing(timing, catenc_timing):
    """The milliseconds, any peak memory and, for a peer, its time as a multiple of `catenc_timing`."""
    if timing.seconds is None:
        return timing.error.partition(":")[0]
    bound = "" if timing.times else "> "
    text = bound + format_number(timing.seconds * 1000)
    if timing is not catenc_timing and catenc_timing.times:
        text += f" ({bound}{format_ratio(timing.seconds / catenc_timing.seconds)})"
    return text + (f", {timing.peak_bytes / 1e6:,.0f} MB" if timing.peak_bytes else "")


def _render_rows(rows, header):
    lines = [
        header,
        ["---", "--:", *["---"] * (len(header) - 2)],
        *([row.get(name, "") for name in header] for row in rows),
    ]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)


def _build_case_cells(comparison):
    catenc_timing = comparison.timings[0]
    return {
        "case": comparison.label,
        "rows": f"{comparison.row_count:,}",
        CATENC_GROUP: format_timing(catenc_timing, catenc_timing),
    }


def render_group_table(comparisons):
    """A column for each group, with its fastest adapter."""
    groups = {timing.group: None for comparison in comparisons for timing in comparison.timings}
    groups = list(dict.fromkeys([*(group for group in GROUP_ORDER if group in groups), *groups]))
    rows = [
        _build_case_cells(comparison)
        | {
            group: (f"{timing.name}: " if timing.name else "") + format_timing(timing, comparison.timings[0])
            for group in groups[1:]
            if (timing := comparison.find_fastest(group))
        }
        for comparison in comparisons
    ]
    return _render_rows(rows, ["case", "rows", *groups])


def render_library_table(comparisons):
    """A column for each library."""
    rows = [
        _build_case_cells(comparison)
        | {
            timing.name: format_timing(timing, comparison.timings[0])
            for timing in comparison.timings
            if timing.group == LIBRARY_GROUP
        }
        for comparison in comparisons
    ]
    return _render_rows(rows, list({name: None for row in rows for name in row}))


def list_round_ratios(comparison, groups):
    """For each round, the fastest time in `groups` as a multiple of polars-catenc's time in that round."""
    peers = [timing for timing in comparison.timings if timing.group in groups]
    return [
        min(times) / catenc_seconds
        for index, catenc_seconds in enumerate(comparison.timings[0].times)
        if (times := [peer.times[index] for peer in peers if index < len(peer.times)])
    ]


def render_round_table(comparisons):
    columns = {LIBRARY_GROUP: [LIBRARY_GROUP], "fastest hand-written code": [POLARS_GROUP, DUCKDB_GROUP]}
    rows = [
        _build_case_cells(comparison)
        | {
            name: ", ".join(map(format_ratio, list_round_ratios(comparison, groups)))
            for name, groups in columns.items()
        }
        for comparison in comparisons
    ]
    return _render_rows(rows, ["case", "rows", *columns])


def describe_comparison(comparison):
    """Every adapter's time in each round, for the log."""
    lines = [f"{comparison.label}, {comparison.row_count:,} rows"]
    for timing in comparison.timings:
        rounds = " ".join(format_number(seconds * 1000) for seconds in timing.times)
        status = timing.error or ("DISAGREES" if timing.disagrees else timing.agreement) or ""
        summary = format_timing(timing, comparison.timings[0])
        lines.append(f"  {timing.group:20} {timing.name:20} {summary:22} [{rounds}] {status}")
    return "\n".join(lines)
