"""The headline chart: a panel for each comparison, and a bar for each library and hand-written peer."""

from tests.benchmarks.speed.adapter import CATENC_GROUP, DUCKDB_GROUP, LIBRARY_GROUP, POLARS_GROUP

COLORS = {CATENC_GROUP: "#0b6bcb", POLARS_GROUP: "#6b7785", DUCKDB_GROUP: "#6b7785", LIBRARY_GROUP: "#b4bcc6"}


def _select_timings(comparison):
    timings = [timing for timing in comparison.timings if timing.group == LIBRARY_GROUP]
    timings += [comparison.find_fastest(group) for group in COLORS if group != LIBRARY_GROUP]
    return sorted(
        (timing for timing in timings if timing and timing.seconds), key=lambda timing: timing.seconds
    )


def _draw_panel(axes, comparison, timings):
    names = [timing.name if timing.group == LIBRARY_GROUP else timing.group for timing in timings]
    seconds = [timing.seconds for timing in timings]
    labels = [
        f"{timing.seconds:.2f} s" if timing.times else f"over {timing.seconds:.0f} s" for timing in timings
    ]
    axes.bar_label(
        axes.barh(names, seconds, color=[COLORS[timing.group] for timing in timings]), labels, padding=3
    )
    axes.set_title(
        f"{comparison.label}, {comparison.row_count:,} rows", loc="left", size=9, weight="bold", pad=2
    )
    axes.set(xticks=[], xlim=(0, 1.18 * max(seconds)), ylim=(len(timings) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def draw_chart(comparisons, file):
    import matplotlib as mpl
    from matplotlib.figure import Figure

    panels = [_select_timings(comparison) for comparison in comparisons]
    heights = [len(timings) for timings in panels]
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed", "font.size": 9}):
        figure = Figure(figsize=(6.5, 0.5 + 0.16 * sum(heights) + 0.3 * len(panels)), layout="constrained")
        figure.suptitle(
            "Seconds to fit and transform (shorter is better; each panel has its own scale)", size=10
        )
        all_axes = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
        for axes, comparison, timings in zip(all_axes, comparisons, panels, strict=True):
            _draw_panel(axes, comparison, timings)
        figure.savefig(file, metadata={"Date": None})
