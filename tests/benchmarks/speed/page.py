"""Rewrites the generated parts of docs/performance.md from stored results."""

import re

from tests.benchmarks.speed import tables

# For example `<!-- table: lazy scan -->`, the generated text, and `<!-- end -->`.
GENERATED_BLOCK = re.compile(
    r"(?P<marker><!-- (?P<kind>\w+):(?P<sections>[\w ]*) -->\n).*?<!-- end -->", re.DOTALL
)


def select_library_comparisons(comparisons):
    """The comparisons that include the slow libraries too."""
    return [
        comparison
        for comparison in comparisons
        if any(timing.name in ("scikit-learn", "category_encoders") for timing in comparison.timings)
    ]


def describe_environment(environment):
    return ", ".join(f"{name} {value}" for name, value in environment.items()) + "."


def update_page(file, results, environment):
    """Raises ValueError, and leaves `file` unchanged, if none of a block's sections has results."""

    def render_block(match):
        names = match["sections"].split()
        comparisons = [comparison for name in names for comparison in results.get(name, [])]
        if names and not comparisons:
            raise ValueError(f"{file} has a table of the sections {names}, which have no stored results")
        render_text = {
            "table": tables.render_group_table,
            "rounds": tables.render_round_table,
            "libraries": lambda comparisons: tables.render_library_table(
                select_library_comparisons(comparisons)
            ),
            "environment": lambda _: describe_environment(environment),
        }[match["kind"]]
        return f"{match['marker']}\n{render_text(comparisons)}\n\n<!-- end -->"

    file.write_text(GENERATED_BLOCK.sub(render_block, file.read_text(encoding="utf-8")), encoding="utf-8")
